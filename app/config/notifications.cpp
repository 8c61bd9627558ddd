#include "app/config/notifications.h"

#include <algorithm>
#include <memory>

#include <curl/curl.h>
#include <fmt/core.h>

#include "base/text.h"
#include "rules/run/references.h"

namespace tablecue::config {
namespace {

constexpr std::size_t max_address_bytes = 254;  // All that an SMTP path holds.
constexpr std::size_t max_list_items = 100;

// A URL is never shown, since it may carry a password or token.
class Url {
 public:
  // `scheme` with or without an "s" at its end.
  Url(const Value& value, const std::string& scheme) : text_(trimmed(as_text(value))) {
    const std::string lower = ascii_lower(text_);
    if (!lower.starts_with(scheme + "://") && !lower.starts_with(scheme + "s://")) {
      value.refuse(fmt::format("must start with {0}:// or {0}s://", scheme));
    }
    if (text_.find(' ') != std::string::npos || has_control_character(text_)) {
      value.refuse("holds a space or control character. Write a space as %20");
    }
    if (has_reference(text_)) value.refuse("cannot hold a reference");
    if (text_[text_.find("://") + 3] == '/') value.refuse("has no host");
    const CURLUcode result = curl_url_set(parsed_.get(), CURLUPART_URL, text_.c_str(), 0);
    if (result != CURLUE_OK) value.refuse(fmt::format("is not valid: {}", curl_url_strerror(result)));
  }

  const std::string& text() const { return text_; }

  // Decoded; empty if it is absent.
  std::string part(CURLUPart which) const {
    char* text = nullptr;
    curl_url_get(parsed_.get(), which, &text, CURLU_URLDECODE);
    const std::unique_ptr<char, decltype(&curl_free)> owned(text, curl_free);
    return text != nullptr ? text : "";
  }

 private:
  std::string text_;
  std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed_{curl_url(), curl_url_cleanup};
};

bool is_address_part(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char byte) {
    return byte > ' ' && byte < 0x7f && std::string_view("@<>()[],;:\\\"").find(byte) == std::string_view::npos;
  });
}

struct Mailbox {
  std::string name{};
  std::string address{};
};

// "ops@example.com" or "Data team <ops@example.com>".
Mailbox as_mailbox(const Value& value) {
  std::string_view text = trimmed(as_text(value));
  if (has_control_character(text)) value.refuse("holds a line break or another control character");
  if (std::ranges::count(text, '@') > 1) value.refuse_as("Write one address here");
  std::string_view name;
  if (const auto open = text.rfind('<'); open != std::string_view::npos && text.ends_with('>')) {
    name = trimmed(text.substr(0, open));
    if (name.size() > 1 && name.starts_with('"') && name.ends_with('"')) name = name.substr(1, name.size() - 2);
    text = text.substr(open + 1, text.size() - open - 2);
  }
  const auto at = text.find('@');
  if (at == std::string_view::npos || !is_address_part(text.substr(0, at)) || !is_address_part(text.substr(at + 1)) ||
      text.size() > max_address_bytes) {
    value.refuse_as("Write a mail address in ASCII, such as ops@example.com");
  }
  return {std::string(name), fmt::format("{}{}", text.substr(0, at), ascii_lower(text.substr(at)))};
}

std::string as_webhook(Reader& reader, const Value& item) {
  if (item.node.kind == Node::Kind::text) return Url(item, "http").text();
  std::string url;
  const auto refuse_id = [](const Value& id) {
    id.refuse("names a destination in Databricks. Write its address as url");
  };
  reader.read_keys(item,
                   {{"url", [&](const Value& value) { url = Url(value, "http").text(); }, Key::Presence::required},
                    {"id", refuse_id}});
  return url;
}

// Reads email_notifications or webhook_notifications.
void read_lists(Reader& reader, const Value& map, bool is_webhook, std::vector<Recipient>& recipients) {
  std::map<Occasion, std::vector<std::string>> lists;
  const auto list_for = [&](Occasion occasion) -> ReadValue {
    return [&, occasion](const Value& list) {
      if (list.node.kind == Node::Kind::null) return;
      // The text is not shown, since a webhook's URL is its secret.
      if (list.node.kind != Node::Kind::list) list.refuse("must be a list, with a `- ` before each recipient");
      if (list.node.size > max_list_items) list.refuse(fmt::format("has more than {} recipients", max_list_items));
      std::vector<std::string>& addresses = lists[occasion];
      reader.read_items(list, [&](const Value& item) {
        std::string address = is_webhook ? as_webhook(reader, item) : as_mailbox(item).address;
        if (std::ranges::count(addresses, address) == 0) addresses.push_back(std::move(address));
      });
    };
  };
  reader.read_keys(map, {{"on_start", list_for(Occasion::start)},
                         {"on_success", list_for(Occasion::success)},
                         {"on_failure", list_for(Occasion::failure)},
                         {"on_trigger_error", list_for(Occasion::trigger_error)},
                         {"on_late", list_for(Occasion::late)}});
  lists.try_emplace(Occasion::trigger_error, lists[Occasion::failure]);
  lists.try_emplace(Occasion::late, lists[Occasion::failure]);
  for (const auto& [occasion, addresses] : lists) {
    for (const std::string& address : addresses) recipients.push_back({occasion, is_webhook, address});
  }
}

}  // namespace

SmtpSpec read_smtp(Reader& reader, const Value& map, const std::filesystem::path& folder) {
  SmtpSpec smtp{.url = "smtp://"};  // If the URL is refused, jobs should not also be told that there is no server.
  TextMap& settings = smtp.settings;
  const auto read_url = [&](const Value& value) {
    const Url url(value, "smtp");
    smtp.url = url.text();
    for (const auto& [key, part] : {std::pair{"username", CURLUPART_USER}, {"password", CURLUPART_PASSWORD}}) {
      if (const std::string text = url.part(part); !text.empty()) settings[key] = text;
    }
  };
  const auto read_from = [&](const Value& value) {
    const Mailbox from = as_mailbox(value);
    smtp.from = from.address;
    if (!from.name.empty()) settings["from_name"] = from.name;
  };
  const auto read_login = [&](const Value& value) {
    if (as_text(value).empty()) value.refuse("is empty");
    if (has_control_character(value.text)) value.refuse("holds a line break or another control character");
    if (!settings.try_emplace(value.label, value.text).second) value.refuse("is given in url too");
  };
  const auto read_ca_file = [&](const Value& value) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(settings["ca_file"] = as_path(value, folder), error)) {
      value.refuse_as("There is no such file");
    }
  };
  const auto read_starttls = [&](const Value& value) {
    const bool is_required = as_choice(value, {"required", "if_offered", "never"}) == 0;
    if (!is_required && settings.contains("username")) {
      value.refuse_as("With a login it must be required, so that the password never travels in clear text");
    }
    settings["starttls"] = ascii_lower(trimmed(value.text));
  };
  reader.read_keys(map, {{"url", read_url, Key::Presence::required},
                         {"from", read_from, Key::Presence::required},
                         {"username", read_login},
                         {"password", read_login},
                         {"ca_file", read_ca_file},
                         {"starttls", read_starttls}});
  if (settings.contains("username") != settings.contains("password")) {
    reader.mistakes().add(map.node.place, "smtp needs both username and password, or neither");
  }
  const bool expects_tls = settings.contains("username") || settings.contains("ca_file");
  settings.try_emplace("starttls", expects_tls ? "required" : "if_offered");
  return smtp;
}

std::vector<Recipient> read_recipients(Reader& reader, const std::optional<Value>& emails,
                                       const std::optional<Value>& webhooks, bool has_smtp) {
  std::vector<Recipient> recipients;
  if (emails) {
    reader.mistakes().attempt([&] {
      read_lists(reader, *emails, false, recipients);
      if (!recipients.empty() && !has_smtp)
        emails->refuse("needs a mail server. Add smtp: {url, from} to the main file");
    });
  }
  if (webhooks) read_lists(reader, *webhooks, true, recipients);
  return recipients;
}

}  // namespace tablecue::config
