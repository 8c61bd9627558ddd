#pragma once

// What a repair knows of each kind of key.

#include <string>
#include <string_view>

namespace tablecue {

// Whether the daemon can read this key and value.
bool is_readable_record(std::string_view key, std::string_view value);

// The records that can lie from one key to another, in an operator's words, such as `commits (of table "a"), runs`.
std::string describe_records(std::string_view from, std::string_view to);

}  // namespace tablecue
