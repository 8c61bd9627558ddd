#include "tests/simulation/pipeline.h"

#include <algorithm>

#include "rules/calendar/columns.h"

namespace tablecue::simulation {
namespace {

using std::chrono::hours;
using std::chrono::seconds;
using Condition = TriggerSpec::Condition;

constexpr int first_day_of_month = 28;
constexpr const char* other_zone = "America/New_York";
constexpr hours other_zone_lag{5};

std::shared_ptr<const PartitionSpec> sorted_out(PartitionSpec spec) {
  sort_out_columns(spec.columns);
  for (auto& [table, columns] : spec.tables) sort_out_columns(columns);
  return std::make_shared<const PartitionSpec>(std::move(spec));
}

}  // namespace

std::string name_of_day(Day day) { return fmt::format("2025-12-{}", first_day_of_month + day); }

Day day_named(const std::optional<std::string>& name) {
  if (!name) return no_day;
  for (Day day = 0; day < day_count; ++day) {
    if (name->starts_with(name_of_day(day))) return day;
  }
  throw Violation(fmt::format("nobody has named the partition {}", *name));
}

Window window_of_day(const PartitionSpec& spec, Day day) {
  const WallTime midnight = std::chrono::sys_days(std::chrono::year(2025) / 12 / (first_day_of_month + day));
  const WallTime start = midnight + (spec.time_zone == other_zone ? other_zone_lag : hours(0));
  return {start, start + hours(24)};
}

std::vector<PartitionValues> partitions_of(const TableName& table, Day day, int shift) {
  if (table != hourly_table) return {PartitionValues{{"day", name_of_day(day)}}};
  std::vector<PartitionValues> partitions;
  for (int hour = shift * hours_per_shift; hour < (shift + 1) * hours_per_shift; ++hour) {
    partitions.push_back({{"hour", fmt::format("{}T{:02}", name_of_day(day), hour)}});
  }
  return partitions;
}

bool watches(const JobSpec& job, const TableName& table) {
  return std::ranges::count(job.trigger.entries, table, &TriggerEntry::name) > 0;
}

PipelineConfig::PipelineConfig(Dice& dice, Report& report) : dice_(dice), report_(report) {
  using Tables = std::vector<TableName>;
  const auto sources = [&] {
    return dice_.pick<Tables>({{daily_table}, {daily_table, unnumbered_table}, {daily_table, hourly_table}});
  };
  add_role("left", sources());
  add_role("right", sources());
  const TableName left = roles_[0].output;
  const TableName right = roles_[1].output;
  add_role("middle", dice_.pick<Tables>({{left}, {left, unnumbered_table}}));
  const TableName middle = roles_[2].output;
  add_role("foot", dice_.pick<Tables>({{left, right}, {middle, right}, {middle, daily_table}}));
}

void PipelineConfig::add_role(std::string name, const std::vector<TableName>& inputs) {
  Role role{.job = {.name = name, .depends_on_past = dice_.one_in(3), .upstream_grace = seconds(10)},
            .output = {name + "_output"},
            .is_partitioned = !dice_.one_in(5)};
  for (const TableName& table : inputs) role.job.trigger.entries.push_back({table, {table}});
  if (!watches(role.job, unnumbered_table) && dice_.one_in(6)) role.job.trigger.required = {unnumbered_table};
  role.job.trigger.condition = dice_.pick({Condition::any_updated, Condition::all_updated});
  role.job.run = std::make_shared<const RunSpec>(RunSpec{.max_retries = dice_.pick({0, 0, 1}),
                                                         .retry_interval = seconds(dice_.pick({0, 4})),
                                                         .idempotent = dice_.one_in(3)});
  PartitionSpec& spec = role.partition_by;
  spec.columns = {{"day"}, Period::day};
  spec.tables[hourly_table] = {{"hour"}, Period::hour};
  spec.allow_empty = dice_.one_in(6);
  spec.ignores_late_data = dice_.one_in(8);
  if (dice_.one_in(8)) spec.late_data_within = hours(24) + seconds(100);
  tune(role);
  roles_.push_back(std::move(role));
}

void PipelineConfig::tune(Role& role) {
  JobSpec& job = role.job;
  job.trigger.quiet = seconds(dice_.pick({0, 0, 5, 20}));
  job.trigger.min_interval = seconds(dice_.pick({0, 0, 0, 15}));
  job.trigger.min_time_from = dice_.pick({TriggerSpec::MinTimeFrom::trigger, TriggerSpec::MinTimeFrom::completion});
  job.trigger.max_wait = seconds(dice_.pick({0, 0, 0, 12}));
  job.trigger.paused = dice_.one_in(25);
  job.max_concurrent_runs = dice_.pick<std::size_t>({1, 3});
  job.announce_writes = !dice_.one_in(3);
  job.writes.assign(dice_.one_in(10) ? 0 : 1, {role.output});
  PartitionSpec& spec = role.partition_by;
  spec.complete_after = seconds(spec.allow_empty ? 60 : dice_.pick({0, 0, 60}));
  spec.time_zone = !watches(job, hourly_table) && dice_.one_in(4) ? other_zone : "UTC";
  spec.start = dice_.one_in(6) ? std::optional(window_of_day(spec, 0).start) : std::nullopt;
}

Config PipelineConfig::current() const {
  Config config;
  for (const TableName& name : {daily_table, unnumbered_table, hourly_table}) config.tables.push_back({.name = name});
  for (const Role& role : roles_) {
    config.tables.push_back({.name = role.output});
    if (!role.is_present) continue;
    JobSpec job = role.job;
    if (role.is_partitioned) {
      job.trigger.partition_by = sorted_out(role.partition_by);
    } else {
      job.trigger.condition = Condition::any_updated;  // The first simulation has the other.
    }
    config.jobs.push_back(std::make_shared<const JobSpec>(std::move(job)));
  }
  return config;
}

void PipelineConfig::edit() {
  for (Role& role : roles_) {
    if (!role.is_present) {
      role.is_present = true;
    } else if (dice_.one_in(role.is_partitioned ? 6 : 2)) {
      report_.count(role.is_partitioned ? Fault::partition_by_lost : Fault::partition_by_gained);
      role.is_partitioned = !role.is_partitioned;
    } else if (&role != &roles_.back() && dice_.one_in(10)) {
      report_.count(Fault::job_removed);
      role.is_present = false;
    } else if (dice_.one_in(10)) {
      report_.count(Fault::job_renamed);
      role.job.labels.edit().renamed_from = std::exchange(role.job.name, role.job.name + "+");
    } else if (dice_.one_in(3)) {
      tune(role);
    }
  }
}

void PipelineConfig::unpause_all() {
  for (Role& role : roles_) role.job.trigger.paused = false;
}

}  // namespace tablecue::simulation
