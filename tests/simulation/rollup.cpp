#include "tests/simulation/rollup.h"

namespace tablecue::simulation::rollup {
namespace {

using namespace std::chrono_literals;
using std::chrono::sys_days;

constexpr std::array zones{Zone{"UTC", 2025y / 10 / 19, 42, 0h, 0h}, Zone{"Europe/Berlin", 2025y / 10 / 19, 42, 2h, 1h},
                           Zone{"Europe/Berlin", 2025y / 3 / 23, 12, 1h, 2h},
                           Zone{"America/New_York", 2025y / 10 / 26, 43, -4h, -5h},
                           Zone{"Australia/Adelaide", 2025y / 9 / 28, 39, 9h + 30min, 10h + 30min}};

// In each of these zones.
constexpr int skipped_hour = 2;

std::string format_date(sys_days day) { return format_time(day).substr(0, std::size("2025-01-01") - 1); }

// As dates and hours. A repeated local hour is named once.
std::vector<std::pair<std::string, int>> hours_of(const Setup& setup, int day) {
  std::vector<std::pair<std::string, int>> hours;
  if (setup.has_local_hours) {
    const bool is_short = day == day_of_change && setup.zone.after > setup.zone.before;
    const std::string date = setup.date_of(day);
    for (int hour = 0; hour < 24; ++hour) {
      if (!is_short || hour != skipped_hour) hours.emplace_back(date, hour);
    }
    return hours;
  }
  for (WallTime time = setup.start_of(day); time < setup.start_of(day + 1); time += 1h) {
    const sys_days date = std::chrono::floor<std::chrono::days>(time);
    hours.emplace_back(format_date(date), static_cast<int>((time - date) / 1h));
  }
  return hours;
}

}  // namespace

Setup::Setup(Dice& dice)
    : zone(zones.at(dice.below(zones.size()))),
      has_local_hours(dice.one_in(2) || zone.before % 1h != 0min),
      depends_on_past(dice.one_in(4)),
      waits_for_day_end(dice.one_in(3)),
      offsets(dice.pick<std::pair<int, int>>({{-2, 0}, {-1, 0}, {-1, 1}})),
      rolling_start(dice.pick({0, 0, 2})),
      weeks_start_on_sunday(dice.one_in(2)),
      ignores_late_data(dice.one_in(2)) {
  for (std::size_t& count : slots) count = dice.pick<std::size_t>({1, 1, 2, 8});
  if (dice.one_in(2)) readable = dice.pick({clicks, rates});
}

std::string Setup::yaml() const {
  std::string text = "tables:\n  by_region: {}\n  totals: {}\n";
  for (const TableName& table : {clicks, rates})
    text += fmt::format("  {}: {{{}}}\n", table, table == readable ? "location: /lake, poll_seconds: 900" : "");
  text += "jobs:\n";
  const auto add = [&](Stage stage, std::string_view table, std::string_view trigger, const std::string& partition_by,
                       std::string_view more) {
    const std::string read = fmt::format("{{{{job.trigger.table_update.{}.window", table);
    text += fmt::format("  {}:\n    trigger: {{table_update: {{{}, partition_by: {{time_zone: {}, {}}}}}}}\n",
                        job_names.at(stage), trigger, zone.name, partition_by);
    text += "    run: {command: [x, '{{job.partition}} {{job.window.start}} {{job.window.end}} ";
    text += read + ".start}} " + read + ".end}} " + (stage == regional ? "{{job.dimensions.region}}']}\n" : "']}\n");
    text += fmt::format("    max_retries: -1\n    min_retry_interval_millis: 1000\n    max_concurrent_runs: {}\n{}",
                        stage == regional && depends_on_past ? 1 : slots.at(stage), more);
  };
  add(regional, "clicks", "table_names: [clicks, rates], condition: ALL_UPDATED",
      fmt::format("column: day, period: day, by: [region], start: {}{}, "
                  "tables: {{clicks: {{column: [day, hour], period: hour, by: [region], hours_in: {}}}}}",
                  date_of(0), waits_for_day_end ? ", complete_after_seconds: 3600" : "",
                  has_local_hours ? zone.name : "UTC"),
      fmt::format("    writes: [by_region]\n    announce_writes: true\n    depends_on_past: {}\n", depends_on_past));
  add(total, "by_region", "table_names: [by_region]", "column: day, tables: {by_region: {all: {region: [eu, us]}}}",
      "    writes: [totals]\n    announce_writes: true\n");
  add(rolling, "totals", "table_names: [totals]",
      fmt::format("column: day, start: {}, tables: {{totals: {{offsets: [{}, {}]}}}}", date_of(rolling_start),
                  offsets.first, offsets.second),
      "");
  add(weekly, "totals", ignores_late_data ? "table_names: [totals], late_data: ignore" : "table_names: [totals]",
      weeks_start_on_sunday ? "column: day, period: week, week_starts: sunday" : "column: day, period: week", "");
  return text;
}

std::string Setup::date_of(int day) const { return format_date(zone.first_day + std::chrono::days(day)); }

WallTime Setup::start_of(int day) const {
  return zone.first_day + std::chrono::days(day) - (day <= day_of_change ? zone.before : zone.after);
}

std::string Setup::name_of(Stage stage, int region, int day) const {
  if (stage == regional) return fmt::format("region={}/day={}", regions.at(std::size_t(region)), date_of(day));
  if (stage != weekly || weeks_start_on_sunday) return date_of(day);
  return fmt::format("2025-W{}", zone.first_week + ((day + 6) / 7));
}

std::vector<PartitionValues> Setup::partitions_of(const std::vector<Piece>& pieces) const {
  std::vector<PartitionValues> partitions;
  for (const auto& [region, day, shift] : pieces) {
    if (region == no_region) {
      partitions.push_back({{"day", date_of(day)}});
      continue;
    }
    // The first and the last hour come alone, so that a day that is taken to be an hour too short is seen.
    const auto hours = hours_of(*this, day);
    for (std::size_t index = 0; index < hours.size(); ++index) {
      if (shift != (index == 0 ? 0 : index + 1 < hours.size() ? 1 : 2)) continue;
      partitions.push_back({{"region", std::string(regions.at(std::size_t(region)))},
                            {"day", hours[index].first},
                            {"hour", std::to_string(hours[index].second)}});
    }
  }
  return partitions;
}

}  // namespace tablecue::simulation::rollup
