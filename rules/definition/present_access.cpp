#include "rules/definition/present_access.h"

namespace tablecue {
namespace {

// What follows the host may hold a run's own values.
std::string_view up_to_path(std::string_view url) {
  const std::size_t scheme_end = url.find("://");
  return scheme_end == std::string_view::npos ? url : url.substr(0, url.find_first_of("/?#", scheme_end + 3));
}

}  // namespace

void take_present_access(Target& target, const Target& present) {
  if (target.index() != present.index()) return;
  if (auto* const http = std::get_if<HttpTarget>(&target)) {
    const auto& now = std::get<HttpTarget>(present);
    if (up_to_path(now.url) == up_to_path(http->url)) http->outbound = now.outbound;
  } else if (auto* const engine = std::get_if<EngineTarget>(&target)) {
    const auto& now = std::get<EngineTarget>(present);
    if (now.kind != engine->kind || now.url != engine->url) return;
    for (const char* const key : {"token", "token_file", "username", "password", "client_id", "client_secret",
                                  "account_id", "proxy", "no_proxy", "ca_file", "client_certificate", "client_key"}) {
      engine->settings.erase(key);
      if (now.settings.contains(key)) engine->settings[key] = now.settings.at(key);
    }
  }
}

}  // namespace tablecue
