#include <algorithm>

#include "tests/simulation/pipeline_model.h"

namespace tablecue::simulation {
namespace {

std::string named(const Run& run) {
  return fmt::format("run {} of {} for {}", run.key, run.job, run.partition.value_or("all"));
}

bool is_under_way(const Run& run) { return run.unfinished() && run.admitted_at; }

}  // namespace

// What holds of a day -------------------------------------------------------------------------------------------------

std::vector<PipelineModel::Change> PipelineModel::changes_of(const JobModel& job, Day day) {
  if (day != no_day) return job.days.at(day).changes;
  std::vector<Change> all;
  for (const auto& [other, state] : job.days) {
    std::ranges::copy_if(state.changes, std::back_inserter(all), &Change::wakes_whole_job);
  }
  return all;
}

bool PipelineModel::has_day(const TableName& table, Day day) const {
  const auto& days = tables_.at(table).days;
  return days.contains(day) && days.at(day).values.size() == (table == hourly_table ? 24U : 1U);
}

// Enough for a first run.
bool PipelineModel::has_inputs(const JobModel& job, Day day) const {
  if (job.partition_by()->allow_empty || job.days.at(day).revision > 0) return true;
  const TriggerSpec& spec = job.spec->trigger;
  if (!spec.required.empty() && !has_day(spec.required.front(), day)) return false;
  const auto in = std::ranges::count_if(spec.entries, [&](const auto& entry) { return has_day(entry.name, day); });
  return spec.condition == TriggerSpec::Condition::all_updated ? in == std::ssize(spec.entries) : in > 0;
}

bool PipelineModel::is_complete(const JobModel& job, Day day) const {
  const PartitionSpec& spec = *job.partition_by();
  return spec.complete_after == Duration::zero() ||
         window_of_day(spec, day).end + spec.complete_after <= clock_.now().wall;
}

bool PipelineModel::is_ready(const JobModel& job, Day day, bool counts_doubtful) const {
  if (!job.spec || (day == no_day) != (job.partition_by() == nullptr)) return false;
  const auto counts = [&](const Change& change) {
    if (change.is_doubtful && !counts_doubtful) return false;
    return day == no_day || change.is_carried() || job.partition_by()->allow_empty || has_day(change.table, day);
  };
  if (day == no_day) return std::ranges::any_of(changes_of(job, day), counts);
  return std::ranges::any_of(job.days.at(day).changes, counts) && has_inputs(job, day) && is_complete(job, day);
}

// Whether no day that has never run can stand before it.
bool PipelineModel::has_past(const JobModel& job, Day day) {
  if (job.partition_by() == nullptr || !job.spec->depends_on_past) return true;
  for (Day before = job.partition_by()->start ? 0 : job.earliest_first; before < day; ++before) {
    if (job.days.at(before).revision == 0) return false;
  }
  return true;
}

bool PipelineModel::is_too_late(const JobModel& job, Day day, const Change& change) const {
  const PartitionSpec* const spec = job.partition_by();
  const auto& last = job.days.at(day).run;
  if (spec == nullptr || change.is_carried() || !last || runs_.at(*last).run.state() != RunState::succeeded)
    return false;
  const bool is_past_limit = spec->late_data_within != Duration::zero() &&
                             change.time.wall > window_of_day(*spec, day).end + spec->late_data_within;
  // A backfill that is in line will take it.
  const auto is_in_line = [&](const RunKey& key) {
    const RunModel& other = runs_.at(key);
    return other.day == day && other.run.unfinished() && !other.run.backfill.empty();
  };
  return (spec->ignores_late_data || is_past_limit) && std::ranges::none_of(job.open_runs, is_in_line);
}

bool PipelineModel::is_in_error(const JobModel& job) const {
  return is_daily_out_of_reach_ && job.spec && watches(*job.spec, daily_table);
}

bool PipelineModel::blocks(const JobModel& job, const Run& run) {
  if (run.unfinished() || run.closed()) return false;
  return run.state() == RunState::unknown || (job.spec && job.spec->depends_on_past && !run.resolved);
}

// No run too many, and none too early ---------------------------------------------------------------------------------

void PipelineModel::check_firing(const JobModel& job, const RunModel& fired) const {
  const Run& run = fired.run;
  REQUIRE(!job.is_paused(), "{} fired while its job was paused", named(run));
  REQUIRE(!is_in_error(job) || daily_health_changed_ > rested_, "{} fired while a table was out of reach", named(run));
  const DayOfJob& state = job.days.at(fired.day);
  if (run.partition) {
    REQUIRE((run.cause == Cause::late_data) == (state.revision > 0), "{} has the wrong cause", named(run));
    // The day after may need it.
    if (job.partition_by()->allow_empty && job.spec->depends_on_past && state.revision == 0) return;
  }
  const std::vector<Change> changes = changes_of(job, fired.day);
  REQUIRE(!changes.empty(), "{} fired without a change", named(run));
  REQUIRE(is_ready(job, fired.day, true), "{} fired before its inputs were complete", named(run));
  REQUIRE(!std::ranges::all_of(changes, [&](const Change& change) { return is_too_late(job, fired.day, change); }),
          "{} fired for late data that is to be skipped", named(run));
  const Change& oldest = *std::ranges::min_element(changes, {}, &Change::order);
  if (run.partition) check_timers(job, fired, oldest);
  check_upstream(job, fired, oldest);
}

void PipelineModel::check_timers(const JobModel& job, const RunModel& fired, const Change& oldest) const {
  const TriggerSpec& spec = job.spec->trigger;
  const DayOfJob& state = job.days.at(fired.day);
  const Instant now = clock_.now().instant;
  const bool has_waited_enough = spec.max_wait != Duration::zero() && oldest.time.instant + spec.max_wait <= now;
  for (const Change& change : state.changes) {
    if (change.is_doubtful || change.is_carried()) continue;
    if (change.order > rested_ && change.record > fired.run.tables.at(change.table).to.sequence) continue;
    REQUIRE(has_waited_enough || change.time.instant + spec.quiet <= now, "{} fired within its quiet period",
            named(fired.run));
    REQUIRE(!state.last_fired || *state.last_fired + spec.min_interval <= now ||
                spec.min_time_from == TriggerSpec::MinTimeFrom::completion,
            "{} fired within its minimum interval", named(fired.run));
  }
}

void PipelineModel::check_admission(const JobModel& job, const RunModel& admitted) const {
  const Run& run = admitted.run;
  const std::uint32_t revision = job.days.at(admitted.day).revision;
  REQUIRE(run.revision == revision + 1, "{} has revision {} after {}", named(run), run.revision, revision);
  if (job.partition_by() == nullptr) return;
  REQUIRE(run.window == window_of_day(*job.partition_by(), admitted.day), "{} has the wrong window", named(run));
  REQUIRE(run.ignores_missing || is_complete(job, admitted.day), "{} started before complete_after", named(run));
  REQUIRE(
      !(admitted.awaits_inputs && !run.ignores_missing) || admitted.created < edited_ || has_inputs(job, admitted.day),
      "{} started while inputs were known to be missing", named(run));
  for (const RunKey& key : job.open_runs) {
    const RunModel& other = runs_.at(key);
    const bool is_in_the_way = other.run.state() == RunState::unknown || other.day < admitted.day;
    REQUIRE(!is_in_the_way || !blocks(job, other.run), "{} started though {} blocks it", named(run), named(other.run));
  }
  if (job.spec->depends_on_past) check_past(job, admitted);
}

void PipelineModel::check_past(const JobModel& job, const RunModel& admitted) const {
  const Run& run = admitted.run;
  const Day first = job.partition_by()->start ? 0 : job.first;
  REQUIRE(
      admitted.day <= first || run.revision > 1 || run.ignores_missing || job.days.at(admitted.day - 1).revision > 0,
      "{} started before the day before it", named(run));
  if (job.is_paused()) return;
  for (Day day = 0; day < admitted.day; ++day) {
    const auto is_carried = [](const Change& change) { return change.is_carried() && !change.is_doubtful; };
    REQUIRE(std::ranges::none_of(job.days.at(day).changes, is_carried) || !is_complete(job, day),
            "{} started before a correction had reached {}", named(run), name_of_day(day));
  }
}

void PipelineModel::check_slots(const JobModel& job) const {
  std::size_t taken = 0;
  bool has_grown = false;
  std::set<Day> days;
  for (const RunKey& key : job.open_runs) {
    const RunModel& known = runs_.at(key);
    if (!is_under_way(known.run)) continue;
    REQUIRE(known.day == no_day || days.insert(known.day).second, "{} overlaps another of its day", named(known.run));
    taken += known.run.holds_slot() ? 1 : 0;
    has_grown = has_grown || known.admitted == order_;
  }
  // An edit may lower the limit under runs that have started.
  const std::size_t limit = job.spec && !job.spec->depends_on_past ? job.spec->max_concurrent_runs : 1;
  REQUIRE(!has_grown || taken <= limit, "a job has {} runs in {} slots", taken, limit);
}

// Chains --------------------------------------------------------------------------------------------------------------

std::vector<const PipelineModel::JobModel*> PipelineModel::upstream_of(const JobModel& job) const {
  std::vector<const JobModel*> found;
  for (const auto& [letter, other] : jobs_) {
    if (!other.spec || other.spec->writes.empty() || !watches(*job.spec, other.spec->writes.front().name)) continue;
    found.push_back(&other);
    std::ranges::copy(upstream_of(other), std::back_inserter(found));
  }
  return found;
}

// The job became ready no earlier than its oldest change, so it must have awaited the work that is older still.
void PipelineModel::check_upstream(const JobModel& job, const RunModel& fired, const Change& oldest) const {
  const Duration max_wait = job.spec->trigger.max_wait;
  if (max_wait != Duration::zero() && oldest.time.instant + max_wait <= clock_.now().instant) return;
  const auto upstream = upstream_of(job);
  const auto is_disturbed = [&](const JobModel* other) { return other->disturbed >= oldest.order; };
  if (upstream.empty() || oldest.order <= edited_ || std::ranges::any_of(upstream, is_disturbed)) return;
  for (const JobModel* other : upstream) check_drained(*other, fired, oldest.order, job.spec->upstream_grace);
  report_.count(Fault::upstream_drained);
}

void PipelineModel::check_drained(const JobModel& upstream, const RunModel& fired, Order since, Duration grace) const {
  const auto is_awaited = [&](Day day, std::optional<Order> work_since) {
    return work_since > edited_ && work_since <= since && (day == fired.day || day == no_day || fired.day == no_day);
  };
  for (const auto& [day, state] : upstream.days) {
    REQUIRE(!is_awaited(day, state.ready_since), "{} did not await what is pending in {} for day {}", named(fired.run),
            upstream.spec->name, day);
  }
  const Order written = tables_.at(upstream.spec->writes.front().name).changed;
  for (const auto& [key, known] : runs_) {
    const Run& run = known.run;
    if (run.job.front() != upstream.spec->name.front() || !is_awaited(known.day, known.since)) continue;
    REQUIRE(!run.unfinished(), "{} did not await {}", named(fired.run), named(run));
    const bool is_seen = known.must_announce
                             ? known.is_announced
                             : written > known.admitted || run.ended_at->instant + grace <= clock_.now().instant;
    REQUIRE(is_seen, "{} did not await the writes of {}", named(fired.run), named(run));
  }
}

// No run too few ------------------------------------------------------------------------------------------------------

void PipelineModel::check_settled() const {
  for (const auto& [letter, job] : jobs_) {
    const auto is_free = [&, &job = job](Day day) { return has_past(job, day) || job.partition_by()->allow_empty; };
    for (const auto& [day, state] : job.days) {
      REQUIRE(!is_ready(job, day, false) || !is_free(day), "job {} never ran a change to day {}", letter, day);
    }
    for (const RunKey& key : job.open_runs) {
      const RunModel& known = runs_.at(key);
      if (!known.run.unfinished()) continue;
      REQUIRE(job.partition_by() != nullptr && known.day != no_day && known.admitted == 0, "{} is stuck",
              named(known.run));
      const bool has_data = known.run.ignores_missing || (has_inputs(job, known.day) && is_complete(job, known.day));
      REQUIRE(!has_data || !is_free(known.day), "{} waits for nothing", named(known.run));
    }
  }
  for (const auto& [key, known] : runs_) {
    if (known.run.state() != RunState::succeeded) continue;
    REQUIRE(!known.must_announce || known.is_announced, "{} was never announced", named(known.run));
    REQUIRE(known.run.resolved || !known.started.empty(), "{} succeeded without starting", named(known.run));
  }
}

void PipelineModel::check_nothing_waits() const {
  for (const auto& [letter, job] : jobs_) {
    for (const RunKey& key : job.open_runs) {
      REQUIRE(!runs_.at(key).run.unfinished(), "{} waits for ever", named(runs_.at(key).run));
    }
    if (job.partition_by() == nullptr) continue;
    for (Day day = 0; day < day_count; ++day) {
      const DayOfJob& state = job.days.at(day);
      REQUIRE(state.revision > 0 && std::ranges::all_of(state.changes, &Change::is_doubtful),
              "day {} of job {} waits for ever", day, letter);
    }
  }
}

}  // namespace tablecue::simulation
