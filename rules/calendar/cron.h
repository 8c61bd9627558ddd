#pragma once

// A cron expression, as a set of local times. schedule.h knows the zones.

#include <bitset>
#include <optional>
#include <set>
#include <string_view>

namespace tablecue {

struct Cron {
  // Quartz has a field of seconds in front and may have one of years behind, and its Sunday is 1.
  enum class Dialect { unix_cron, quartz };

  std::bitset<60> seconds{};
  std::bitset<60> minutes{};
  std::bitset<24> hours{};
  std::bitset<13> months{};
  std::set<int> years{};  // Empty for all.

  // A day fits if either of the two fields does. One that is * or ? is left empty; if both are, every day fits.
  std::bitset<32> days{};
  std::bitset<31> days_before_last{};  // L and L-3.
  std::bitset<32> nearest_workdays{};  // 15W, and LW as 0.
  std::bitset<7> weekdays{};           // From Sunday.
  std::bitset<42> nth_weekdays{};      // At 7 * N + weekday: FRI#2, and FRIL with N = 0.

  bool has_day(int year, int month, int day) const;

  bool operator==(const Cron&) const = default;
};

// Throws a Refusal that names the field which is wrong.
Cron parse_cron(std::string_view text, Cron::Dialect dialect);

}  // namespace tablecue
