#include "tests/simulation/pipeline_model.h"

#include <algorithm>

#include "storage/records/keys.h"
#include "storage/records/records.h"

namespace tablecue::simulation {
namespace {

bool is_triggered(const Run& run) { return run.cause == Cause::table_update || run.cause == Cause::late_data; }

}  // namespace

void PipelineModel::configure(const Config& config) {
  edited_ = ++order_;
  for (const TableSpec& table : config.tables) tables_[table.name];
  for (const auto& spec : config.jobs) jobs_[spec->name.front()];
  for (auto& [letter, job] : jobs_) {
    const bool was_partitioned = job.partition_by() != nullptr;
    const auto spec = std::ranges::find(config.jobs, letter, [](const auto& item) { return item->name.front(); });
    job.spec = spec == config.jobs.end() ? nullptr : *spec;
    for (Day day = no_day; day < day_count; ++day) {
      auto& changes = job.days[day].changes;
      if (!job.spec || (job.partition_by() != nullptr && day == no_day)) changes.clear();
      if (!was_partitioned || job.partition_by() != nullptr) continue;
      std::erase_if(changes, [](const Change& change) { return change.is_carried(); });
      for (Change& change : changes) change.wakes_whole_job = true;
    }
    review(job);
  }
}

void PipelineModel::on_write(const Batch& batch) {
  ++order_;
  std::vector<Run> runs;
  for (const auto& [key, value] : batch.writes) {
    if (!value) continue;
    const auto kind = static_cast<keys::Kind>(key.front());
    if (kind == keys::Kind::log) {
      const LogRecord record = decode<LogEntry>(*value).record;
      for (const LoggedCommit& logged : record.commits) {
        if (record.source == job_source && logged.verdict == Verdict::change) on_announcement(logged.commit);
        on_commit(keys::table_of(key), logged.commit, record.sequence);
      }
    } else if (kind == keys::Kind::job) {
      const auto record = decode<JobRecord>(*value);
      jobs_.at(record.name.front()).paused = record.paused;
      letters_[record.id] = record.name.front();
    } else if (kind == keys::Kind::backfill_cancel) {
      cancelled_backfills_.emplace(keys::name_of(key));
    } else if (kind == keys::Kind::partition) {
      const auto state = decode<PartitionState>(*value);
      on_partition(jobs_.at(letters_.at(JobId{keys::first_number_of(key)})), day_named(state.partition.name),
                   state.skipped);
    } else if (kind == keys::Kind::backfill) {
      for (const RunKey& run : decode<Backfill>(*value).runs) planned_.insert(run);
    } else if (kind == keys::Kind::run) {
      runs.push_back(decode<Run>(*value));
    }
  }
  // What has ended comes first, since it makes room for what starts.
  std::ranges::sort(runs, {},
                    [](const Run& run) { return std::tuple(run.unfinished(), run.holds_slot(), run.number); });
  for (const Run& run : runs) {
    // An unknown run that this batch tries again blocks none of the others.
    if (run.unfinished() && runs_.contains(run.key)) runs_.at(run.key).run.phase = run.phase;
  }
  for (const Run& run : runs) on_run(run);
  if (!runs.empty()) check_slots(jobs_.at(runs.front().job.front()));
  for (auto& [letter, job] : jobs_) review(job);
}

// A cancel drops, in plain sight, what its backfill has written. The rollup's model knows exactly which changes those
// are.
void PipelineModel::on_partition(JobModel& job, Day day, std::uint32_t skipped) {
  DayOfJob& state = job.days.at(day);
  if (std::exchange(state.skipped, skipped) == skipped || cancelled_backfills_.empty()) return;
  for (Change& change : state.changes) {
    const bool is_from_a_sender =
        change.table == daily_table || change.table == unnumbered_table || change.table == hourly_table;
    change.is_doubtful = change.is_doubtful || !(is_from_a_sender || change.is_carried());
  }
  // Those changes may have been all that told of a missing input.
  for (const RunKey& key : job.open_runs) {
    if (RunModel& known = runs_.at(key); known.day == day) known.awaits_inputs = false;
  }
}

void PipelineModel::on_commit(const TableName& name, const Commit& commit, Sequence record) {
  if (commit.event != Event::commit && name == daily_table) {
    is_daily_out_of_reach_ = commit.event == Event::access_lost;
    daily_health_changed_ = order_;
  }
  if (commit.event == Event::reset) on_new_life(name);
  if (commit.event != Event::commit || !commit.data_change) return;
  TableModel& table = tables_.at(name);
  const bool moves = commit.version ? *commit.version > table.version : table.ids.insert(commit.id).second;
  if (moves) {
    table.version = commit.version.value_or(no_version);
    table.position = record;
    table.changed = order_;
  }
  std::set<Day> changed;
  if (moves && commit.partitions.empty()) changed.insert(no_day);
  for (const PartitionValues& partition : commit.partitions) {
    const std::string& value = *partition.begin()->second;
    DayOfTable& known = table.days[day_named(value)];
    const bool is_newer = commit.version ? *commit.version > known.version : known.ids.insert(commit.id).second;
    if (known.values.insert(value).second || is_newer) changed.insert(day_named(value));
    known.version = std::max(known.version, commit.version.value_or(no_version));
  }
  const auto announcer = runs_.find({commit.id});
  for (auto& [letter, job] : jobs_) {
    if (!job.spec || !watches(*job.spec, name)) continue;
    for (const Day day : changed) {
      const bool is_partitioned = job.partition_by() != nullptr;
      if (is_partitioned && day == no_day) continue;
      job.days[day].changes.push_back({name, record, table.position, clock_.now(), order_, moves});
      if (announcer != runs_.end()) job.days[is_partitioned ? day : no_day].prompted_by = announcer->second.since;
    }
  }
}

void PipelineModel::on_announcement(const Commit& commit) {
  const auto found = runs_.find({commit.id});
  REQUIRE(found != runs_.end() && found->second.run.state() == RunState::succeeded,
          "run {} was announced, but has not succeeded", commit.id);
  RunModel& known = found->second;
  REQUIRE(!std::exchange(known.is_announced, true), "run {} was announced twice", commit.id);
  const Day day = commit.partitions.empty() ? no_day : day_named(commit.partitions.front().at("day"));
  REQUIRE(day == known.day || (day == no_day && known.created < edited_), "run {} announced another day", commit.id);
  report_.count(Fault::write_announced);
}

void PipelineModel::on_new_life(const TableName& name) {
  edited_ = order_;
  tables_.at(name) = {};
  for (auto& [letter, job] : jobs_) {
    for (auto& [day, state] : job.days) {
      for (Change& change : state.changes) {
        if (change.table != name) continue;
        // It demands no run now, but one that was in time may still keep later ones from being skipped.
        change.is_doubtful = true;
        change.position = {};
      }
    }
  }
}

void PipelineModel::on_run(const Run& run) {
  JobModel& job = jobs_.at(run.job.front());
  const auto [found, is_new] = runs_.try_emplace(run.key, RunModel{run, day_named(run.partition), order_});
  RunModel& known = found->second;
  const Run before = std::exchange(known.run, run);
  if (is_new) {
    on_new_run(job, known);
  } else {
    REQUIRE(before.number == run.number, "the key {} was given to two runs", run.key);
    REQUIRE(!before.closed(), "run {} changed after it was closed", run.key);
  }
  if (run.admitted_at && known.admitted == 0) on_admitted(job, known);
  if (!run.unfinished() && run.state() != before.state()) on_ended(job, known);
  if (run.closed()) job.open_runs.erase(run.key);
}

void PipelineModel::on_new_run(JobModel& job, RunModel& made) {
  const Run& run = made.run;
  ++report_.runs;
  job.open_runs.insert(run.key);
  REQUIRE(job.spec && run.partition.has_value() == (job.partition_by() != nullptr),
          "run {} does not fit its job's definition", run.key);
  if (is_triggered(run)) check_firing(job, made);
  if (run.partition) {
    job.first = std::min(job.first, made.day);
    const auto is_read = [&](const Change& change) { return change.order <= rested_ && !change.is_doubtful; };
    made.awaits_inputs = !run.ignores_missing && std::ranges::any_of(job.days[made.day].changes, is_read);
    if (run.phase == Phase::held) report_.count(Fault::backfill_held);
    if (run.phase != Phase::held && is_complete(job, made.day)) made.since = order_;
    return;
  }
  made.since = std::exchange(job.days[no_day].ready_since, std::nullopt).value_or(order_);
  for (auto& [day, state] : job.days) take_changes(state, run);
}

void PipelineModel::on_admitted(JobModel& job, RunModel& admitted) {
  const Run& run = admitted.run;
  admitted.admitted = order_;
  admitted.must_announce = job.announces();
  if (!run.partition) return;
  check_admission(job, admitted);
  DayOfJob& state = job.days[admitted.day];
  state.revision = run.revision;
  state.run = run.key;
  if (job.partition_by() == nullptr) return;
  if (run.cause == Cause::late_data) report_.count(Fault::late_data_ran);
  state.last_fired = clock_.now().instant;
  admitted.took_changes = run.cause == Cause::backfill && !state.changes.empty();
  admitted.since = std::min(admitted.since.value_or(order_), std::exchange(state.ready_since, {}).value_or(order_));
  take_changes(state, run);
}

void PipelineModel::on_ended(JobModel& job, RunModel& ended) {
  const Run& run = ended.run;
  if (run.state() == RunState::cancelled && std::exchange(ended.took_changes, false)) {
    job.days[ended.day].changes.push_back({.is_doubtful = true});  // They run again, if they were ready.
  }
  if (run.state() != RunState::succeeded) {
    ended.since.reset();
    ended.must_announce = false;  // A retry goes by the definition of its own time.
    return;
  }
  ended.must_announce = ended.must_announce || job.announces();
  if (!run.partition) return;
  DayOfJob& state = job.days[ended.day];
  if (state.revision == 0) {  // A restore made it unknown before its turn, and the operator has vouched for it.
    state.revision = 1;
    state.run = run.key;
    if (job.partition_by() != nullptr && job.partition_by()->allow_empty) {
      state.changes.push_back({.is_doubtful = true});
    }
  }
  const Day next = ended.day + 1;
  if (job.partition_by() == nullptr || !job.spec->depends_on_past || state.run != run.key) return;
  if (next == day_count || job.days[next].revision == 0) return;
  report_.count(Fault::correction_carried_forward);
  job.days[next].changes.push_back({.time = clock_.now(), .order = order_});
  job.days[next].prompted_by = ended.since;
}

void PipelineModel::take_changes(DayOfJob& state, const Run& run) const {
  const auto reach = [&](const Change& change) { return run.tables.at(change.table).to.sequence; };
  std::erase_if(state.changes, [&](const Change& change) {
    if (change.is_carried()) return true;
    REQUIRE(change.order > rested_ || change.position <= reach(change), "run {} stops short of a change to {}", run.key,
            change.table);
    return change.order <= rested_ || change.record <= reach(change);
  });
  for (Change& change : state.changes) change.is_doubtful = change.is_doubtful || change.position <= reach(change);
}

void PipelineModel::review(JobModel& job) {
  if (job.is_paused() || is_in_error(job)) job.disturbed = order_;
  for (const RunKey& key : job.open_runs) {
    RunModel& known = runs_.at(key);
    if (blocks(job, known.run)) job.disturbed = order_;
    if (known.admitted == 0 && known.day != no_day && (known.run.phase == Phase::held || !has_past(job, known.day)))
      known.since.reset();
  }
  job.earliest_first = std::min(job.earliest_first, job.first);
  for (auto& [day, state] : job.days) {
    if (job.partition_by() != nullptr && !state.changes.empty()) job.earliest_first = std::min(job.earliest_first, day);
    // A change that is in time takes later ones with it.
    const auto is_skipped = [&, day = day](const Change& change) {
      return change.is_doubtful || is_too_late(job, day, change);
    };
    if (std::ranges::all_of(state.changes, is_skipped)) {
      for (Change& change : state.changes) change.is_doubtful = true;
    }
    const Order since = std::exchange(state.prompted_by, std::nullopt).value_or(order_);
    const bool is_coming = is_ready(job, day, false) && has_past(job, day);
    state.ready_since = is_coming ? std::optional(state.ready_since.value_or(since)) : std::nullopt;
  }
}

void PipelineModel::on_rest() {
  rested_ = order_;
  for (const RunKey& key : std::exchange(planned_, {}))
    REQUIRE(runs_.contains(key), "a backfill lacks its run {}", key);
  for (auto& [letter, job] : jobs_) {
    if (job.partition_by() == nullptr) continue;
    for (auto& [day, state] : job.days) {
      if (state.changes.empty()) continue;
      if (!std::ranges::all_of(state.changes, &Change::is_doubtful)) job.first = std::min(job.first, day);
      const auto is_skipped = [&, &job = job, day = day](const Change& change) {
        return is_too_late(job, day, change);
      };
      if (!std::ranges::all_of(state.changes, is_skipped)) continue;
      report_.count(Fault::late_data_skipped);
      state.changes.clear();
    }
  }
}

void PipelineModel::on_sweep() {
  swept_ = order_;
  answers_.clear();
}

void PipelineModel::on_start(const Attempt& attempt) {
  const auto found = runs_.find(attempt.id.key);
  REQUIRE(found != runs_.end() && found->second.admitted > 0, "run {} started before it was stored", attempt.id.key);
  REQUIRE(found->second.started.insert(attempt.id.attempt).second, "attempt {} of run {} started twice",
          attempt.id.attempt, attempt.id.key);
}

void PipelineModel::on_forced(char job, const ForceRequest& request, const Forced& forced) {
  std::vector<RunKey> keys;
  for (const Run& run : *forced.runs) {
    REQUIRE(runs_.contains(run.key), "the forced run {} was acknowledged, but is not on the disk", run.key);
    keys.push_back(run.key);
  }
  if (!request.partitions) return;
  const auto& [from, to] = *request.partitions;
  const bool may_be_partly_swept = !keys.empty() && runs_.at(keys.front()).created <= swept_;
  REQUIRE(may_be_partly_swept || std::ssize(keys) == day_named(to) - day_named(from) + 1, "{} to {} made {} runs", from,
          to, keys.size());
  const std::string text = fmt::format("{} {} {} {} {}", job, from, to, request.ignores_missing,
                                       request.named_by_token ? request.token : "");
  const std::vector<RunKey> before = std::exchange(answers_[text], keys);
  const std::string id_before = std::exchange(ids_[text], forced.id);
  if (before == keys) return report_.count(Fault::backfill_repeated);
  // A run that it shared may go on for the other backfill.
  if (!request.named_by_token && cancelled_backfills_.contains(id_before)) return;
  for (const RunKey& key : before) {
    const Run& run = runs_.at(key).run;
    REQUIRE(!request.named_by_token && (!run.unfinished() || run.cancel_requested || run.attempt > 1),
            "a backfill from {} to {} was asked for again, and did not give run {}", from, to, key);
  }
}

std::vector<Run> PipelineModel::open_runs() const {
  std::vector<Run> open;
  for (const auto& [letter, job] : jobs_) {
    for (const RunKey& key : job.open_runs) open.push_back(runs_.at(key).run);
  }
  return open;
}

}  // namespace tablecue::simulation
