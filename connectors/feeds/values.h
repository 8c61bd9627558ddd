#pragma once

// Single values of a commit, read from text. A Refusal from here says what is expected, and reads on from the name of
// the field and the value found.

#include <string_view>

#include "base/names.h"
#include "base/time.h"

namespace tablecue {

// Decimal digits, with or without a fraction and an exponent, that make a whole number exactly.
Version parse_version(std::string_view text);

// RFC 3339, or milliseconds since 1970, within the years 0 to 9999.
WallTime parse_timestamp(std::string_view text);

// True only for an operation that surely changes no data.
bool is_maintenance(std::string_view operation);

}  // namespace tablecue
