#include "tests/simulation/timetable_model.h"

#include <algorithm>

#include "rules/trigger/alert.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"

namespace tablecue::simulation {
namespace {

using std::chrono::hours;
using CatchUp = TriggerSpec::CatchUp;

const TableName table_a{"a"};
const TableName table_b{"b"};

WallTime last_multiple(WallTime time, Duration period) { return time - time.time_since_epoch() % period; }

bool is_done(const Run& run) { return run.phase == Phase::succeeded || run.phase == Phase::skipped; }

}  // namespace

TimetableModel::TimetableModel(const Timetables& timetables, Report& report, const testing::World& world)
    : timetables_(timetables), report_(report), world_(world), began_(world.wall()), latest_(began_) {
  for (const auto& [name, slots] : timetables.max_concurrent_runs) jobs_[name].ticked = began_;
  // The hour before the start has its tick after it.
  jobs_.at("hourly").ticked -= hours(1);
  stretch_.start = began_;
}

void TimetableModel::on_write(const Batch& batch) {
  latest_ = std::max(latest_, world_.wall());
  std::vector<Run> runs;
  for (const auto& [key, value] : batch.writes) {
    if (!value) continue;
    const auto kind = static_cast<keys::Kind>(key.front());
    if (kind == keys::Kind::log) {
      for (const LoggedCommit& logged : decode<LogEntry>(*value).record.commits)
        versions_[keys::table_of(key)] = *logged.commit.version;
    } else if (kind == keys::Kind::job) {
      const auto record = decode<JobRecord>(*value);
      jobs_.at(record.name).paused = record.paused;
    } else if (kind == keys::Kind::alert) {
      stretch_.alerts += decode<Alert>(*value).kind == Alert::Kind::deadline_missed ? 1 : 0;
    } else if (kind == keys::Kind::run) {
      runs.push_back(decode<Run>(*value));
    }
  }
  std::ranges::sort(runs, {}, &Run::number);
  for (Run& stored : runs) {
    REQUIRE(!runs_.contains(stored.key) || runs_.at(stored.key).number == stored.number, "{} was made twice",
            stored.key);
    const auto [entry, is_new] = runs_.insert_or_assign(stored.key, std::move(stored));
    const Run& run = entry->second;
    if (run.state() == RunState::failed) ever_failed_.insert(run.key);
    if (is_new) on_new_run(jobs_.at(run.job), run);
    const bool is_in_time = world_.wall() < stretch_.start + Timetables::deadline_period;
    if (run.phase == Phase::succeeded && is_in_time && stretch_.runs.contains(run.key)) stretch_.has_succeeded = true;
  }
}

void TimetableModel::on_new_run(JobModel& job, const Run& run) {
  ++report_.runs;
  const bool is_skipped = run.phase == Phase::skipped;
  if (is_skipped) report_.count(run.cause == Cause::manual ? Fault::work_skipped : Fault::ticks_dropped);
  if (run.job == "ticker") check_window(job, run, Timetables::ticker_period);
  if (run.job == "hourly") check_partition(job, run);
  if (run.job == "due") check_due_run(job, run);
  if (run.job == "both") {
    REQUIRE(
        is_skipped || (run.scheduled_at > job.ticked && run.tables.at(table_a).to.version > job.version_of(table_a)),
        "{} of both lacks a tick or a change", run.key);
    check_window(job, run, Timetables::both_period);
  }
  if (run.job == "publish") {
    const Version version = run.tables.at(table_a).to.version;
    REQUIRE(version <= passed(), "{} publishes version {}, but only {} has passed", run.key, version, passed());
    if (version < versions_.at(table_a)) report_.count(Fault::gate_held);
  }
  check_ranges(job, run);
  job.runs.push_back(&run);
}

void TimetableModel::check_ranges(JobModel& job, const Run& run) {
  for (const auto& [table, range] : run.tables) {
    const auto failed_there = [&, &table = table, from = range.from.version](const Run* earlier) {
      return ever_failed_.contains(earlier->key) && earlier->tables.at(table).from.version == from;
    };
    REQUIRE(range.from.version == job.version_of(table) || std::ranges::any_of(job.runs, failed_there),
            "{} of {} starts at version {} of {}, but the run before ended at {}", run.key, run.job, range.from.version,
            table, job.version_of(table));
    job.versions[table] = range.to.version;
  }
}

void TimetableModel::check_window(JobModel& job, const Run& run, Duration period) {
  const bool is_skipped = run.phase == Phase::skipped;
  if (is_skipped && !run.window) return;
  const auto [start, end] = *run.window;
  const bool merges = run.job != "ticker" || timetables_.catch_up == CatchUp::merge;
  const auto failed_there = [&, start = start](const Run* earlier) {
    return ever_failed_.contains(earlier->key) && earlier->window->start == start;
  };
  REQUIRE(start == job.ticked || (merges && std::ranges::any_of(job.runs, failed_there)),
          "the window of {} starts at {}, but the one before ended at {}", run.key, format_time(start),
          format_time(job.ticked));
  REQUIRE(end == last_multiple(end, period) && end <= latest_ && run.scheduled_at == end,
          "the window of {} ends at {}, which is no tick that has been", run.key, format_time(end));
  REQUIRE(is_skipped || end > job.ticked, "{} repeats the tick at {}", run.key, format_time(end));
  REQUIRE(is_skipped || merges || end - start == period, "{} has more than one tick", run.key);
  if (!is_skipped && end - job.ticked > period) report_.count(Fault::ticks_merged);
  if (!is_skipped && !merges && end + period <= latest_) report_.count(Fault::tick_caught_up);
  if (start < job.ticked) report_.count(Fault::tick_folded);
  job.ticked = std::max(job.ticked, end);
}

void TimetableModel::check_partition(JobModel& job, const Run& run) {
  // A skip may pass over a failure.
  if (run.phase == Phase::skipped && run.window->end <= job.ticked) return;
  REQUIRE(*run.window == (Window{job.ticked, job.ticked + hours(1)}), "partition {} runs, but the next begins at {}",
          *run.partition, format_time(job.ticked));
  job.ticked += hours(1);
  REQUIRE(job.ticked + Timetables::hourly_delay <= latest_, "partition {} runs before its tick", *run.partition);
}

void TimetableModel::check_due_run(const JobModel& job, const Run& run) {
  std::vector<TableName> absent;
  for (const TableName& table : {table_a, table_b}) {
    if (run.tables.at(table).to.version == job.version_of(table)) absent.push_back(table);
  }
  REQUIRE(run.absent_tables == absent, "{} is told of {} missing tables, not {}", run.key, run.absent_tables.size(),
          absent.size());
  const bool is_past_deadline = world_.wall() >= stretch_.start + Timetables::deadline_period;
  if (!run.due_at) {
    REQUIRE(absent.empty(), "{} runs without its tables, and with no deadline", run.key);
    is_past_deadline ? runs_since_deadline_.push_back(run.key) : void(stretch_.runs.insert(run.key));
    return;
  }
  report_.count(Fault::deadline_ran);
  REQUIRE(*run.due_at <= latest_, "{} runs before its deadline", run.key);
  REQUIRE(std::ranges::none_of(job.runs, [&](const Run* earlier) { return earlier->due_at >= run.due_at; }),
          "the deadline of {} starts a second run", format_time(*run.due_at));
  owes_deadline_run_ = false;
  if (is_past_deadline) runs_since_deadline_.push_back(run.key);
}

void TimetableModel::on_start(const Attempt& attempt) {
  REQUIRE(started_.insert(attempt.id).second, "{} started twice", attempt.id.key);
  if (!timetables_.priorities.contains(attempt.job)) return;
  REQUIRE(!is_closed(), "{} starts in a closed pool", attempt.id.key);
  REQUIRE(running_in_pool() <= timetables_.slots, "{} starts in a full pool", attempt.id.key);
}

void TimetableModel::on_rest() {
  latest_ = std::max(latest_, world_.wall());
  check_deadline();
  check_pool();
  check_nothing_is_due();
}

void TimetableModel::check_deadline() {
  const WallTime deadline = last_multiple(world_.wall(), Timetables::deadline_period);
  if (deadline <= stretch_.start) {
    REQUIRE(stretch_.alerts == 0, "an alert comes before its deadline, or twice");
    return;
  }
  const auto count = static_cast<std::size_t>((deadline - stretch_.start) / Timetables::deadline_period);
  std::set<RunKey> candidates = stretch_.doubtful_runs;
  candidates.insert(stretch_.runs.begin(), stretch_.runs.end());
  Stretch next{.start = deadline};
  for (const RunKey& key : runs_since_deadline_) {
    if (!runs_.at(key).due_at) next.doubtful_runs.insert(key);
  }
  const bool may_be_met =
      std::ranges::any_of(candidates, [&](const RunKey& key) { return runs_.at(key).phase == Phase::succeeded; });
  REQUIRE(stretch_.alerts <= (stretch_.has_succeeded ? count - 1 : count), "the deadline of {} has too many alerts",
          format_time(deadline));
  REQUIRE(stretch_.alerts > 0 || (may_be_met && count == 1), "the deadline of {} is missed in silence",
          format_time(deadline));
  report_.count(stretch_.alerts > 0 ? Fault::deadline_missed : Fault::deadline_met);
  if (candidates.empty() && runs_since_deadline_.empty()) owes_deadline_run_ = true;
  runs_since_deadline_.clear();
  stretch_ = std::move(next);
}

// Two may have got their slots together, and the crash have lost word of the one with the higher priority.
void TimetableModel::on_crash() {
  std::erase_if(waiting_, [&](const auto& item) { return runs_.at(item.first.key).phase != Phase::awaiting_permit; });
}

void TimetableModel::check_pool() {
  ++rests_;
  std::map<AttemptId, std::size_t> waiting;
  for (const auto& [name, priority] : timetables_.priorities) {
    for (const Run* const run : jobs_.at(name).runs) {
      const AttemptId id = run->attempt_id();
      if (run->phase == Phase::awaiting_permit) waiting[id] = waiting_.contains(id) ? waiting_.at(id) : rests_;
    }
  }
  if (!waiting.empty()) report_.count(is_closed() ? Fault::pool_closed : Fault::pool_full);
  // That the clock was set back out of a closure is seen within a minute.
  if (world_.wall() < std::exchange(wall_at_rest_, world_.wall())) set_back_at_ = world_.monotonic;
  const bool may_seem_closed =
      is_closed() || (set_back_at_ && world_.monotonic < *set_back_at_ + std::chrono::minutes(1));
  REQUIRE(waiting.empty() || may_seem_closed || running_in_pool() >= timetables_.slots,
          "{} waits in a pool that has room", waiting.begin()->first.key);
  const auto priority_of = [&](const AttemptId& id) { return timetables_.priorities.at(runs_.at(id.key).job); };
  for (const auto& [first, since] : waiting_) {
    if (!started_.contains(first)) continue;
    for (const auto& [other, other_since] : waiting) {
      if (other_since == rests_) continue;
      REQUIRE(priority_of(first) >= priority_of(other), "{} starts before {}, whose priority is higher", first.key,
              other.key);
      if (since > other_since && priority_of(first) > priority_of(other)) report_.count(Fault::priority_overtook);
    }
  }
  waiting_ = std::move(waiting);
}

void TimetableModel::check_nothing_is_due() const {
  const auto has_tick = [&](const std::string& job, Duration wait) {
    return is_free(job) && jobs_.at(job).ticked + wait <= world_.wall();
  };
  REQUIRE(!has_tick("ticker", Timetables::ticker_period), "ticker lets a tick wait");
  REQUIRE(!has_tick("hourly", hours(1) + Timetables::hourly_delay), "hourly lets a tick wait");
  REQUIRE(!has_tick("both", Timetables::both_period) || !has_change("both", table_a), "both lets its work wait");
  REQUIRE(!is_free("due") || !owes_deadline_run_, "due has not run at its deadline");
  REQUIRE(!is_free("due") || !has_change("due", table_a) || !has_change("due", table_b),
          "due waits though it is ready");
}

void TimetableModel::check_all_done() const {
  for (const auto& [name, period] :
       {std::pair("ticker", Timetables::ticker_period), {"both", Timetables::both_period}}) {
    const JobModel& job = jobs_.at(name);
    // There, a failure stays one.
    const bool keeps_failures = name == std::string_view("ticker") && timetables_.catch_up != CatchUp::merge;
    std::set<WallTime> done;
    for (const Run* const run : job.runs) {
      if (!run->window || !(is_done(*run) || run->unfinished() || keeps_failures)) continue;
      for (WallTime tick = run->window->end; tick > run->window->start; tick -= period) done.insert(tick);
    }
    REQUIRE(std::ssize(done) == (job.ticked - began_) / period, "{} has left a tick undone", name);
  }
  REQUIRE(!has_change("publish", table_a), "publish never gets what has passed");
}

std::vector<RunKey> TimetableModel::failed_runs() const {
  std::vector<RunKey> keys;
  std::ranges::copy_if(ever_failed_, std::back_inserter(keys),
                       [&](const RunKey& key) { return runs_.at(key).uncovered(); });
  return keys;
}

bool TimetableModel::is_free(const std::string& job) const {
  const auto busy = std::ranges::count_if(jobs_.at(job).runs, &Run::unfinished);
  return !jobs_.at(job).paused && std::cmp_less(busy, timetables_.max_concurrent_runs.at(job));
}

bool TimetableModel::has_change(const std::string& job, const TableName& table) const {
  return versions_.contains(table) && versions_.at(table) > jobs_.at(job).version_of(table);
}

bool TimetableModel::is_closed() const {
  return world_.wall() - last_multiple(world_.wall(), Timetables::closure_period) < Timetables::closure_length;
}

std::size_t TimetableModel::running_in_pool() const {
  return static_cast<std::size_t>(std::ranges::count_if(
      world_.machine.running(), [&](const auto* work) { return timetables_.priorities.contains(work->attempt.job); }));
}

Version TimetableModel::passed() const {
  std::vector<const Run*> done;
  std::ranges::copy_if(jobs_.at("check").runs, std::back_inserter(done), [](const Run* run) { return is_done(*run); });
  std::ranges::sort(done, {}, [](const Run* run) { return run->tables.at(table_a).from.version; });
  Version reached = no_version;
  Version passed = no_version;
  for (const Run* const run : done) {
    const Range& range = run->tables.at(table_a);
    if (range.from.version > reached) break;
    reached = std::max(reached, range.to.version);
    if (run->phase == Phase::succeeded) passed = std::max(passed, range.to.version);
  }
  return passed;
}

}  // namespace tablecue::simulation
