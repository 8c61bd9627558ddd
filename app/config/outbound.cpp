#include "app/config/outbound.h"

#include <fmt/format.h>

#include "app/config/target.h"
#include "base/environment.h"
#include "base/text.h"
#include "rules/definition/secrets.h"

namespace tablecue::config {
namespace {

bool turns_off(const Value& value) {
  return trimmed(as_text(value)).empty() || ascii_lower(trimmed(value.text)) == "none";
}

std::string as_proxy(const Value& value) {
  if (turns_off(value)) return "";
  const std::string text(trimmed(value.text));
  const std::string scheme = ascii_lower(text.substr(0, text.find("://")));
  if (scheme != "http" && scheme != "https" && scheme != "socks5" && scheme != "socks5h")
    value.refuse("must start with http://, https://, socks5:// or socks5h://, or be none");
  check_url_syntax(value, "http" + text.substr(scheme.size()));
  return value.stored(text);
}

}  // namespace

std::vector<Key> outbound_keys(Outbound& outbound, const std::filesystem::path& folder) {
  const auto as_file = [&folder](const Value& value) { return turns_off(value) ? "" : as_path(value, folder); };
  const auto has_own_certificate = std::make_shared<bool>();
  return {{"proxy",
           [&](const Value& value) {
             outbound.proxy = as_proxy(value);
             outbound.no_proxy.clear();  // Its own proxy is meant for its own host.
           }},
          {"ca_file", [&, as_file](const Value& value) { outbound.ca_file = as_file(value); }},
          {"client_certificate",
           [&, as_file, has_own_certificate](const Value& value) {
             *has_own_certificate = true;
             outbound.client_certificate = as_file(value);
             outbound.client_key.clear();
           }},
          {"client_key", [&, as_file, has_own_certificate](const Value& value) {
             if (!*has_own_certificate) value.refuse("needs client_certificate beside it");
             outbound.client_key = as_file(value);
           }}};
}

Outbound read_outbound(Reader& reader, const Value& map, const std::filesystem::path& folder) {
  Outbound outbound;
  std::vector<std::string> hosts;
  const auto add_hosts = [&](const Value& value) {
    if (has_control_character(trimmed(as_text(value)))) value.refuse("holds a control character");
    for (std::string_view rest = value.text; !rest.empty();) {
      const std::string_view item = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(rest.size(), item.size() + 1));
      const std::string_view host = trimmed(item).substr(trimmed(item).starts_with("*.") ? 1 : 0);
      if (host.find("://") != std::string_view::npos || std::ranges::count(host, ':') == 1)
        value.refuse_as("Write hosts, domains or networks, with no scheme or port");
      if (!host.empty()) hosts.emplace_back(host);
    }
  };
  std::vector<Key> keys = outbound_keys(outbound, folder);
  keys.push_back({"no_proxy", [&](const Value& value) {
                    value.node.kind == Node::Kind::text ? add_hosts(value) : reader.read_items(value, add_hosts);
                  }});
  reader.read_keys(map, {}, keys);
  outbound.no_proxy = std::ranges::count(hosts, "*") > 0 ? "*" : fmt::to_string(fmt::join(hosts, ","));
  return outbound;
}

Outbound with_environment(Outbound outbound) {
  outbound.proxy = std::string(trimmed(text_with_secrets(outbound.proxy, environment_variable)));
  return outbound;
}

std::string as_address(const Value& value) {
  std::string text(trimmed(as_text(value)));
  text.erase(text.find_last_not_of('/') + 1);
  const std::string lower = ascii_lower(text);
  if (!lower.starts_with("http://") && !lower.starts_with("https://"))
    value.refuse("must start with http:// or https://");
  if (text.find_first_of("@?# ") != std::string::npos || has_control_character(text)) {
    value.refuse("must hold no user, password, query or space");
  }
  check_url_syntax(value, text);
  return text;
}

}  // namespace tablecue::config
