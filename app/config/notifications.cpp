#include "app/config/notifications.h"

#include <algorithm>
#include <array>
#include <memory>

#include <curl/curl.h>
#include <fmt/core.h>

#include "app/config/outbound.h"
#include "app/config/target.h"
#include "base/environment.h"
#include "base/text.h"
#include "rules/definition/secrets.h"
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

Recipient as_webhook(Reader& reader, const Value& item, const Surroundings& around) {
  WebhookSpec webhook{.outbound = around.outbound};
  std::optional<std::string> url;
  bool has_routing_key = false;
  const auto read_url = [&](const Value& value) {
    url.emplace();
    url = Url(value, "http").text();
  };
  const auto read_format = [&](const Value& value) {
    webhook.format =
        static_cast<WebhookSpec::Format>(as_choice(value, {"json", "slack", "teams", "discord", "pagerduty"}));
  };
  const auto read_headers = [&](const Value& value) {
    for (const auto& [name, text] : read_fixed_headers(reader, value))
      webhook.headers[name] = trimmed(text_with_secrets(text, environment_variable));
  };
  const auto read_routing_key = [&](const Value& value) {
    has_routing_key = true;
    if (webhook.format != WebhookSpec::Format::pagerduty) value.refuse("needs format: pagerduty beside it");
    webhook.routing_key = as_credential(value);
  };
  const auto refuse_id = [](const Value& id) {
    id.refuse("names a destination in Databricks. Write its address as url");
  };
  if (item.node.kind == Node::Kind::text) {
    read_url(item);
  } else {
    reader.read_keys(item,
                     {{"url", read_url},
                      {"format", read_format},
                      {"headers", read_headers},
                      {"routing_key", read_routing_key},
                      {"id", refuse_id}},
                     outbound_keys(webhook.outbound, around.folder));
  }
  if (webhook.format == WebhookSpec::Format::pagerduty) {
    if (!has_routing_key) item.refuse("needs routing_key, the integration key of a service in PagerDuty");
    if (!url) url = "https://events.pagerduty.com/v2/enqueue";
  }
  if (!url) item.refuse("needs url");
  webhook.outbound = with_environment(std::move(webhook.outbound));
  return {.is_webhook = true, .address = *url, .webhook = std::make_shared<const WebhookSpec>(std::move(webhook))};
}

bool is_pagerduty(const Recipient& recipient) {
  return recipient.is_webhook && recipient.webhook->format == WebhookSpec::Format::pagerduty;
}

// Unless it is there already. How it is reached does not make it another.
void add_recipient(std::vector<Recipient>& list, const Recipient& recipient) {
  const auto is_same = [&](const Recipient& other) {
    const auto keys = [](const WebhookSpec& spec) { return std::tie(spec.format, spec.headers, spec.routing_key); };
    return other.address == recipient.address &&
           (!other.is_webhook || keys(*other.webhook) == keys(*recipient.webhook));
  };
  if (std::ranges::none_of(list, is_same)) list.push_back(recipient);
}

// Reads email_notifications or webhook_notifications.
void read_lists(Reader& reader, const Value& map, bool is_webhook, const Surroundings& around,
                std::vector<Recipient>& recipients) {
  std::map<Occasion, std::vector<Recipient>> lists;
  bool can_gather = false;
  const auto list_for = [&](Occasion occasion) -> ReadValue {
    return [&, occasion](const Value& list) {
      if (list.node.kind == Node::Kind::null) return;
      // The text is not shown, since a webhook's URL is its secret.
      if (list.node.kind != Node::Kind::list) list.refuse("must be a list, with a `- ` before each recipient");
      if (list.node.size > max_list_items) list.refuse(fmt::format("has more than {} recipients", max_list_items));
      std::vector<Recipient>& listed = lists[occasion];
      reader.read_items(list, [&](const Value& item) {
        const bool could_gather = std::exchange(can_gather, true);  // So that a mistake here causes no second one.
        const Recipient recipient =
            is_webhook ? as_webhook(reader, item, around) : Recipient{.address = as_mailbox(item).address};
        if (is_pagerduty(recipient) && (occasion == Occasion::start || occasion == Occasion::success))
          item.refuse(
              "is PagerDuty, which takes problems only. List it under on_failure: a success then resolves them");
        can_gather = could_gather || !is_pagerduty(recipient);
        add_recipient(listed, recipient);
      });
    };
  };
  Duration gather{};
  const auto read_gather = [&](const Value& value) {
    gather = as_seconds(value);
    if (gather != Duration::zero() && !can_gather)
      value.refuse("has no effect without a recipient. PagerDuty does not count, since it gathers repeats itself");
  };
  reader.read_keys(map, {{"on_start", list_for(Occasion::start)},
                         {"on_success", list_for(Occasion::success)},
                         {"on_failure", list_for(Occasion::failure)},
                         {"on_trigger_error", list_for(Occasion::trigger_error)},
                         {"on_late", list_for(Occasion::late)},
                         {"gather_seconds", read_gather}});
  lists.try_emplace(Occasion::trigger_error, lists[Occasion::failure]);
  lists.try_emplace(Occasion::late, lists[Occasion::failure]);
  // A success resolves the incidents that these two open.
  for (const Occasion occasion : {Occasion::failure, Occasion::late}) {
    for (const Recipient& recipient : lists[occasion]) {
      if (is_pagerduty(recipient)) add_recipient(lists[Occasion::success], recipient);
    }
  }
  for (auto& [occasion, listed] : lists) {
    for (Recipient& recipient : listed) {
      recipient.occasion = occasion;
      if (!is_pagerduty(recipient)) recipient.gather = gather;
      recipients.push_back(std::move(recipient));
    }
  }
}

// Checks that the keys of a login fit together, and fills in those that may be left out.
void complete_login(SmtpSpec& smtp, const Value& map) {
  TextMap& settings = smtp.settings;
  const auto has = [&](const char* key) { return settings.contains(key); };
  const bool has_client =
      std::ranges::any_of(std::array{"tenant_id", "client_id", "client_secret", "token_url", "scope"}, has);
  if (int{has("password")} + int{has("token_file")} + int{has_client} > 1)
    map.refuse("takes one login only: password, token_file, or client_id with client_secret");
  if (!has_client && !has("token_file")) {
    if (has("username") != has("password")) map.refuse("needs both username and password, or neither");
    return;
  }
  settings.try_emplace("username", smtp.from);
  if (!has_client) return;
  if (!has("client_id") || !has("client_secret") || (!has("tenant_id") && !has("token_url")))
    map.refuse("needs client_id, client_secret, and tenant_id or token_url, to ask for an OAuth token");
  settings.try_emplace("scope", "https://outlook.office365.com/.default");
  if (has("token_url")) return;
  settings["token_url"] =
      fmt::format("https://login.microsoftonline.com/{}/oauth2/v2.0/token", percent_encode(settings.at("tenant_id")));
}

}  // namespace

SmtpSpec read_smtp(Reader& reader, const Value& map, const Surroundings& around) {
  // If the URL is refused, jobs should not also be told that there is no server.
  SmtpSpec smtp{.url = "smtp://", .outbound = around.outbound};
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
  const auto read_oauth = [&](const Value& value) {
    std::string& setting = settings[value.label];
    setting = value.label == "token_file"  ? as_path(value, around.folder)
              : value.label == "token_url" ? as_address(value)
                                           : as_credential(value);
  };
  const auto has_login = [&] {
    return settings.contains("username") || settings.contains("client_secret") || settings.contains("token_file");
  };
  const auto read_starttls = [&](const Value& value) {
    const bool is_required = as_choice(value, {"required", "if_offered", "never"}) == 0;
    if (!is_required && has_login()) {
      value.refuse_as("With a login it must be required, so that the password never travels in clear text");
    }
    settings["starttls"] = ascii_lower(trimmed(value.text));
  };
  // The defaults under `outbound` are for every server, so only a file that is named here says that this one has TLS.
  bool names_certificate = false;
  std::vector<Key> outbound = outbound_keys(smtp.outbound, around.folder);
  for (Key& key : outbound) {
    if (key.name != "ca_file" && key.name != "client_certificate") continue;
    key.read = [&, read = key.read](const Value& value) {
      read(value);
      const std::string& file = value.label == "ca_file" ? smtp.outbound.ca_file : smtp.outbound.client_certificate;
      if (file.empty()) return;
      names_certificate = true;
      std::error_code error;
      if (!reader.variables().is_offline() && !std::filesystem::is_regular_file(file, error))
        value.refuse_as("There is no such file");
    };
  }
  reader.read_keys(map,
                   {{"url", read_url, Key::Presence::required},
                    {"from", read_from, Key::Presence::required},
                    {"username", read_login},
                    {"password", read_login},
                    {"tenant_id", read_oauth},
                    {"client_id", read_oauth},
                    {"client_secret", read_oauth},
                    {"token_url", read_oauth},
                    {"scope", read_oauth},
                    {"token_file", read_oauth},
                    {"starttls", read_starttls}},
                   outbound);
  reader.mistakes().attempt([&] { complete_login(smtp, map); });
  settings.try_emplace("starttls", has_login() || names_certificate ? "required" : "if_offered");
  smtp.outbound = with_environment(std::move(smtp.outbound));
  return smtp;
}

std::vector<Recipient> read_recipients(Reader& reader, const std::optional<Value>& emails,
                                       const std::optional<Value>& webhooks, const Surroundings& around) {
  std::vector<Recipient> recipients;
  if (emails) {
    reader.mistakes().attempt([&] {
      read_lists(reader, *emails, false, around, recipients);
      if (!recipients.empty() && !around.has_smtp)
        emails->refuse("needs a mail server. Add smtp: {url, from} to the main file");
    });
  }
  if (webhooks) read_lists(reader, *webhooks, true, around, recipients);
  return recipients;
}

void add_secrets_of_recipient(const Recipient& recipient, std::vector<std::string>& secrets) {
  if (!recipient.is_webhook) return;
  const WebhookSpec& webhook = *recipient.webhook;
  secrets.insert(secrets.end(), {recipient.address, webhook.routing_key});
  if (webhook.outbound.proxy.find('@') != std::string::npos) secrets.push_back(webhook.outbound.proxy);
  // The value of another header, such as "prod", may well be that of a variable that commands need.
  for (const auto& [name, value] : webhook.headers) {
    const auto has_word = [lower = ascii_lower(name)](const char* word) { return lower.find(word) != lower.npos; };
    if (std::ranges::any_of(std::array{"auth", "key", "token", "secret", "password"}, has_word))
      secrets.insert(secrets.end(), {value, value.substr(value.rfind(' ') + 1)});
  }
}

}  // namespace tablecue::config
