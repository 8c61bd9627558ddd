#pragma once

#include <optional>
#include <vector>

#include "app/config/reader.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

SmtpSpec read_smtp(Reader& reader, const Value& smtp, const std::filesystem::path& folder);

// A job's email_notifications and webhook_notifications, either of which may be absent.
std::vector<Recipient> read_recipients(Reader& reader, const std::optional<Value>& emails,
                                       const std::optional<Value>& webhooks, bool has_smtp);

}  // namespace tablecue::config
