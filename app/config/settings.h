#pragma once

// The settings of the daemon as a whole. Each function throws a Mistake.

#include "app/config/reader.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

ListenAddress as_listen_address(const Value& value);
Duration as_retention(const Value& value);
Limits read_limits(Reader& reader, const Value& map);

JournalSpec read_journal(Reader& reader, const Value& map);

// Declares them to the reader's Variables.
void read_variables(Reader& reader, const Value& map);

}  // namespace tablecue::config
