#pragma once

// Dates as people and tables spell them.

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

// A week, a quarter or a year, as its first day: 2026-W03, 2026-Q2, 2026. Where a week or a quarter is `expected`, the
// letter may be left out.
std::optional<SpeltDate> read_long_period(std::string_view text, std::optional<Period> expected);

}  // namespace tablecue
