#pragma once

#include "storage/records/journal.h"

namespace tablecue::format_1 {

// The records of the present format that stand for one of format 1; null if it is no such record. One keeps the key.
std::optional<Batch> convert(std::string_view key, std::string_view value);

}  // namespace tablecue::format_1
