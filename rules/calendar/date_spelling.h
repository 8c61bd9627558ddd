#pragma once

// Hours, days and months as people and tables spell them.

#include <optional>
#include <string_view>

#include "rules/definition/spec.h"

namespace tablecue {

struct SpeltDate {
  Period period{};
  int year{};
  int month{};
  int day{1};
  int hour{};
  std::optional<int> minute{};
  std::optional<int> offset_minutes{};
};

// Null for text that is no date. Text that looks like one but is impossible or ambiguous is a Refusal.
// Six digits are a month, and ten an hour, only where that is `expected`.
std::optional<SpeltDate> read_date(std::string_view text, std::optional<Period> expected);

}  // namespace tablecue
