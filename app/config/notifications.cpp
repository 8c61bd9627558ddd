#include "app/config/notifications.h"

namespace tablecue::config {

SmtpSpec read_smtp(Reader&, const Value& smtp, const std::filesystem::path&) {
  smtp.refuse("is not supported by this version");
}

std::vector<Recipient> read_recipients(Reader&, const std::optional<Value>& emails,
                                       const std::optional<Value>& webhooks, bool) {
  if (emails || webhooks) (emails ? *emails : *webhooks).refuse("is not supported by this version");
  return {};
}

}  // namespace tablecue::config
