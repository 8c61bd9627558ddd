#pragma once

#include <optional>
#include <vector>

#include "app/config/reader.h"
#include "app/config/surroundings.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

SmtpSpec read_smtp(Reader& reader, const Value& smtp, const Surroundings& around);

// A job's email_notifications and webhook_notifications, either of which may be absent.
std::vector<Recipient> read_recipients(Reader& reader, const std::optional<Value>& emails,
                                       const std::optional<Value>& webhooks, const Surroundings& around);

// Adds those that no command may inherit.
void add_secrets_of_recipient(const Recipient& recipient, std::vector<std::string>& secrets);

}  // namespace tablecue::config
