#include "tests/simulation/model.h"

#include <algorithm>

#include "storage/records/keys.h"
#include "storage/records/records.h"
#include "tests/simulation/sender.h"

namespace tablecue::simulation {
namespace {

bool has_failed(const Run& run) { return run.state() == RunState::failed || run.state() == RunState::cancelled; }

}  // namespace

void Model::restart(WallTime wall) {
  if (last_write_) now_ = last_write_->first + std::max(Duration::zero(), wall - last_write_->second);
}

void Model::configure(const Config& config) {
  for (const TableSpec& table : config.tables) tables_[table.name];
  for (auto& [letter, job] : jobs_) job.spec = nullptr;
  for (const auto& spec : config.jobs) job_named(spec->name).spec = spec;

  for (auto& [letter, job] : jobs_) {
    std::set<TableName> watched;
    if (job.spec) {
      for (const TriggerEntry& entry : job.spec->trigger.entries)
        watched.insert(entry.tables.begin(), entry.tables.end());
    }
    for (const auto& [name, table] : tables_) {
      Watch& watch = job.watches[name];
      if (!watch.active && watch.joined_at) watch.joined_at = table.data.size();  // It heard of nothing meanwhile.
      watch.active = watched.contains(name);
      if (!watch.active) watch.pending.clear();
      if (!watch.active || watch.done) continue;
      const bool from_now = job.spec->trigger.start_from == TriggerSpec::StartFrom::now;
      watch.done = from_now ? table.position : Place{table.position.first, -1};
      if (from_now) watch.joined_at = table.data.size();
    }
    const auto latest = last_change(job);
    if (!latest) job.earliest_ready = job.latest_ready = std::nullopt;
    if (latest && !job.latest_ready && holds_at(job, *latest)) job.latest_ready = latest;
    if (const auto first = first_ready(job)) job.earliest_ready = std::min(*first, job.earliest_ready.value_or(*first));
  }
}

void Model::on_write(const Batch& batch, WallTime wall) {
  last_write_ = {now_, wall};
  std::vector<Run> runs;
  for (const auto& [key, value] : batch.writes) {
    if (!value) continue;
    const auto kind = static_cast<keys::Kind>(key.front());
    if (kind == keys::Kind::log) {
      const TableName table = keys::table_of(key);
      for (const LoggedCommit& logged : decode<LogEntry>(*value).record.commits) on_commit(table, logged.commit);
    } else if (kind == keys::Kind::job) {
      const auto record = decode<JobRecord>(*value);
      job_named(record.name).paused = record.paused;
    } else if (kind == keys::Kind::run) {
      runs.push_back(decode<Run>(*value));
    }
  }
  // Old runs first, but for those that a new run covers: it is judged against what was owed before it.
  std::ranges::sort(runs, {}, [](const Run& run) { return std::pair(run.covered_by.has_value(), run.number); });
  for (const Run& run : runs) {
    if (!run.covered_by || !runs_.contains(run.key)) continue;
    Run uncovered = run;
    uncovered.covered_by.reset();
    on_run(std::move(uncovered));
  }
  for (Run& run : runs) on_run(std::move(run));
}

void Model::on_commit(const TableName& name, const Commit& commit) {
  TableModel& table = tables_.at(name);
  const Truth truth = truth_of(commit);
  REQUIRE(truth.life >= table.position.first, "a notice from an ended life of {} was accepted", name);
  if (truth.life > table.position.first) {
    table.position = {truth.life, -1};
    table.health = Event::access_restored;
    for (auto& [letter, job] : jobs_) job.watches[name].pending.clear();
  }
  if (commit.event != Event::commit) {
    if (table.health == Event::access_restored) table.last_ok = now_;
    if (commit.event != Event::access_lost || table.health != Event::drop) table.health = commit.event;
    return;
  }
  if (!commit.version) table.ids.try_emplace(commit.id, table.ids.size());
  const Place place{truth.life, commit.version ? commit.version->value : table.ids.at(commit.id)};
  REQUIRE(table.received.insert(place).second, "{} took commit {} twice", name, place.second);
  if (!commit.data_change) return;
  const Arrival arrival{place, now_, truth.request, place > table.position};
  table.data.push_back(arrival);
  if (!arrival.is_change) return;
  table.position = place;
  for (auto& [letter, job] : jobs_) {
    Watch& watch = job.watches[name];
    if (!watch.active) continue;
    REQUIRE(!job.consumed_requests.contains(truth.request), "job {} fired in the middle of a request", letter);
    watch.pending.push_back(arrival);
    if (!holds_at(job, now_)) continue;
    job.earliest_ready = job.earliest_ready.value_or(now_);
    job.latest_ready = job.latest_ready.value_or(now_);
  }
}

void Model::on_acknowledged(const std::vector<Notice>& request) {
  for (const Notice& notice : request) {
    const Commit& commit = notice.commit;
    const TableModel& table = tables_.at(notice.table);
    const std::uint32_t life = truth_of(commit).life;
    if (commit.event != Event::commit || (notice.log_file && notice.log_file->removed) || life < table.position.first)
      continue;
    ++report_.commits_acknowledged;
    REQUIRE(commit.version ? table.received.contains({life, commit.version->value}) : table.ids.contains(commit.id),
            "a commit to {} was acknowledged, but is not on the disk", notice.table);
  }
}

void Model::on_run(Run run) {
  JobModel& job = job_named(run.job);
  if (!runs_.contains(run.key)) on_new_run(job, run);
  RunModel& known = runs_[run.key];
  const Run& before = known.run;
  if (before.number != Sequence{}) {
    REQUIRE(before.number == run.number, "the key {} was given to two runs", run.key);
    REQUIRE(!before.closed(), "run {} changed after it was closed", run.key);
    if (before.unfinished() && !run.unfinished()) job.last_ended = now_;
    if (run.phase == Phase::awaiting_permit) report_.count(Fault::permit_awaited);
    if (run.attempt > before.attempt) report_.count(Fault::attempt_retried);
    if (run.state() != before.state() && run.state() == RunState::unknown) report_.count(Fault::run_unknown);
    if (run.state() != before.state() && run.state() == RunState::cancelled) report_.count(Fault::run_cancelled);
    if (run.covered_by) report_.count(Fault::run_folded);
    if (run.retry_at && !before.retry_at)
      known.retry_due = now_ + (job.spec ? *job.spec->run : *run.spec).retry_interval;
    if (!run.unfinished()) known.retry_due.reset();
  }
  REQUIRE(run.state() != RunState::succeeded || truly_succeeded_.contains(run.key), "run {} never succeeded", run.key);
  known.run = std::move(run);
}

void Model::on_new_run(JobModel& job, const Run& run) {
  ++report_.runs;
  JobModel consumed = job;
  for (const auto& [name, range] : run.tables) {
    REQUIRE(job.watches[name].active, "run {} names {}, which its job does not watch", run.key, name);
    check_start_of_range(job, name, run);
    const Place to = place_of(name, range.to);
    Watch& watch = job.watches[name];
    std::erase_if(consumed.watches[name].pending, [&](const Arrival& change) { return change.place > to; });
    std::erase_if(watch.pending, [&](const Arrival& change) { return change.place <= to; });
    REQUIRE(range.updated || consumed.watches[name].pending.empty(), "run {} hides a change to {}", run.key, name);
    for (const Arrival& change : consumed.watches[name].pending) job.consumed_requests.insert(change.request);
    if (to.second >= 0 || run.full) {
      const Place from = place_of(name, range.from);
      if (!watch.owed_from || watch.owed_from->first != to.first) watch.owed_from = from;
      watch.joined_at.reset();
    }
    watch.done = to;
  }
  for (const auto& [name, watch] : job.watches) {
    for (const Arrival& left : watch.pending) {
      REQUIRE(left.time == now_, "run {} leaves out an earlier change to {}", run.key, name);
      REQUIRE(!job.consumed_requests.contains(left.request), "run {} covers half of a request", run.key);
    }
  }
  if (run.cause == Cause::table_update) {
    check_firing(job, consumed);
    job.last_fired = now_;
  } else {
    report_.count(Fault::run_forced);
  }
  job.earliest_ready = job.latest_ready = first_ready(job);
  job.runs.push_back(run.key);
}

void Model::check_start_of_range(const JobModel& job, const TableName& table, const Run& run) const {
  const Watch& watch = job.watches.at(table);
  const Range& range = run.tables.at(table);
  const Place from = place_of(table, range.from);
  const Place to = place_of(table, range.to);
  REQUIRE(from <= to && to >= *watch.done, "run {} goes backwards in {}", run.key, table);
  if (run.full || to.first != watch.done->first) {
    REQUIRE(from.second == -1, "run {} does not read {} from its start", run.key, table);
    return;
  }
  Place highest = *watch.done;
  Place lowest = *watch.done;
  if (watch.joined_at && range.to.id.empty() && !tables_.at(table).data.empty()) {
    // The range starts before every commit that the trigger can have heard of.
    highest = to;
    const auto& data = tables_.at(table).data;
    for (auto arrival = data.begin() + static_cast<std::ptrdiff_t>(*watch.joined_at); arrival != data.end();
         ++arrival) {
      const bool is_pending = !watch.pending.empty() && arrival->time >= watch.pending.front().time;
      if (arrival->place <= lowest || !is_pending || (!arrival->is_change && arrival->time == now_)) continue;
      if (arrival->is_change && arrival->place < watch.pending.front().place) continue;
      highest = std::min(highest, Place{to.first, arrival->place.second - 1});
    }
  }
  for (const RunKey& key : job.runs) {
    const Run& earlier = runs_.at(key).run;
    const auto missed = earlier.tables.find(table);
    if (!has_failed(earlier) || missed == earlier.tables.end() || missed->second.to.life != range.to.life) continue;
    const bool is_covered = earlier.covered_by && runs_.at(*earlier.covered_by).run.tables.contains(table);
    if (!is_covered) lowest = std::min(lowest, place_of(table, missed->second.from));
  }
  REQUIRE(from <= highest, "run {} leaves a gap in {}: it starts after {}", run.key, table, from.second);
  REQUIRE(from >= lowest, "run {} does work in {} again: it starts after {}", run.key, table, from.second);
}

void Model::check_firing(const JobModel& job, const JobModel& consumed) const {
  const std::string in_the_way = obstacle(job, true);
  REQUIRE(in_the_way.empty(), "job {} fired although {}", job.spec->name, in_the_way);
  const auto time = due(consumed, job.earliest_ready);
  REQUIRE(time, "job {} fired although its condition does not hold", job.spec->name);
  REQUIRE(*time <= now_, "job {} fired {} early", job.spec->name, format_duration(*time - now_));
}

void Model::on_start(const Attempt& attempt) {
  const auto found = runs_.find(attempt.id.key);
  REQUIRE(found != runs_.end() && found->second.run.attempt >= attempt.id.attempt, "{} started before it was durable",
          attempt.id.key);
  RunModel& run = found->second;
  REQUIRE(!run.retry_due || *run.retry_due <= now_ || run.run.attempt > attempt.id.attempt, "{} was retried early",
          attempt.id.key);
  const bool is_request = std::holds_alternative<HttpTarget>(attempt.target);
  if (!run.started.insert(attempt.id.attempt).second) {
    REQUIRE(is_request, "{} started twice", attempt.id.key);
    REQUIRE(attempt.is_resumed, "{} was resent, and its target is not told that it may have it", attempt.id.key);
    report_.count(Fault::request_resent);
  }
  if (!is_request) return;
  // An edit between two attempts may change whether a callback is awaited, which is a matter of the headers.
  const std::string headers = attempt.idempotency_key + attempt.callback_token;
  REQUIRE(headers == run.keys.try_emplace(attempt.id.attempt, headers).first->second, "{} was resent with another key",
          attempt.id.key);
  REQUIRE(attempt.document == run.requests.try_emplace(attempt.idempotency_key, attempt.document).first->second,
          "{} was resent with another body", attempt.id.key);
}

void Model::check_at_rest(const std::vector<AttemptId>& running, bool commands_at_limit) {
  for (auto& [name, table] : tables_) table.last_ok.reset();
  for (auto& [letter, job] : jobs_) {
    if (!last_change(job)) job.earliest_ready = job.latest_ready = std::nullopt;
    if (const auto time = due(job, job.latest_ready); time && obstacle(job, false).empty()) {
      REQUIRE(*time > now_, "job {} is due, and has not fired", letter);
    }
    bool is_moving = commands_at_limit || is_blocked(job) || unfinished(job) == 0;
    for (const RunKey& key : job.runs) {
      const RunModel& known = runs_.at(key);
      if (!known.run.unfinished()) continue;
      const bool is_running = std::ranges::count(running, known.run.attempt_id()) > 0;
      REQUIRE(is_running == (known.run.state() == RunState::running), "the state of run {} is untrue", key);
      is_moving = is_moving || is_running || known.retry_due > now_;
    }
    REQUIRE(is_moving, "a run of job {} is queued for no reason", letter);
  }
}

void Model::check_all_processed() const {
  for (const auto& [letter, job] : jobs_) {
    for (const auto& [name, watch] : job.watches) {
      if (!watch.active) continue;
      const TableModel& table = tables_.at(name);
      std::vector<std::pair<Place, Place>> ranges;
      for (const RunKey& key : job.runs) {
        const Run& run = runs_.at(key).run;
        const auto range = run.tables.find(name);
        if (run.state() != RunState::succeeded || range == run.tables.end()) continue;
        ranges.emplace_back(place_of(name, range->second.from), place_of(name, range->second.to));
      }
      REQUIRE(watch.owed_from && watch.owed_from->first == table.position.first, "job {} never ran on {}", letter,
              name);
      for (const Arrival& arrival : table.data) {
        const auto holds_it = [&](const auto& range) {
          return range.first < arrival.place && arrival.place <= range.second;
        };
        REQUIRE(arrival.place <= *watch.owed_from || std::ranges::any_of(ranges, holds_it),
                "job {} never processed version {} of {}", letter, arrival.place.second, name);
      }
    }
  }
}

std::optional<Duration> Model::next_deadline() const {
  std::optional<Duration> next;
  const auto consider = [&](std::optional<Duration> time) {
    if (time > now_) next = std::min(*time, next.value_or(*time));
  };
  for (const auto& [letter, job] : jobs_) consider(due(job, job.latest_ready));
  for (const auto& [key, run] : runs_) consider(run.retry_due);
  return next;
}

Version Model::highest_version(const TableName& name) const {
  const TableModel& table = tables_.at(name);
  return table.received.empty() ? no_version : Version{table.received.rbegin()->second};
}

std::vector<Run> Model::runs_in_need() const {
  std::vector<Run> runs;
  for (const auto& [key, known] : runs_) {
    if (!known.run.closed()) runs.push_back(known.run);
  }
  return runs;
}

bool Model::holds_at(const JobModel& job, Duration time) {
  const TriggerSpec& spec = job.spec->trigger;
  const bool needs_all = spec.condition == TriggerSpec::Condition::all_updated;
  const auto counts = [&](const Arrival& change) {
    return change.time <= time &&
           (!needs_all || spec.expire_after == Duration::zero() || time - change.time <= spec.expire_after);
  };
  const auto has_changed = [&](const TriggerEntry& entry) {
    return std::ranges::any_of(entry.tables, [&](const TableName& table) {
      return std::ranges::any_of(job.watches.at(table).pending, counts);
    });
  };
  return needs_all ? std::ranges::all_of(spec.entries, has_changed) : std::ranges::any_of(spec.entries, has_changed);
}

std::optional<Duration> Model::first_ready(const JobModel& job) {
  std::optional<Duration> first;
  for (const auto& [name, watch] : job.watches) {
    for (const Arrival& change : watch.pending) {
      if ((!first || change.time < *first) && holds_at(job, change.time)) first = change.time;
    }
  }
  return first;
}

std::optional<Duration> Model::last_change(const JobModel& job) {
  std::optional<Duration> last;
  for (const auto& [name, watch] : job.watches) {
    if (!watch.pending.empty()) last = std::max(last, std::optional(watch.pending.back().time));
  }
  return last;
}

std::optional<Duration> Model::due(const JobModel& job, std::optional<Duration> ready) const {
  const auto changed = last_change(job);
  if (!job.spec || !ready || !changed) return std::nullopt;
  const TriggerSpec& spec = job.spec->trigger;
  const Duration never = Duration::max();
  const Duration settled =
      std::min(*changed + spec.quiet, spec.max_wait > Duration::zero() ? *ready + spec.max_wait : never);
  const bool from_end = spec.min_time_from == TriggerSpec::MinTimeFrom::completion;
  if (from_end && spec.min_interval > Duration::zero() && unfinished(job) > 0) return std::nullopt;
  const auto since = from_end ? job.last_ended : job.last_fired;
  return since ? std::max(settled, *since + spec.min_interval) : settled;
}

std::string Model::obstacle(const JobModel& job, bool forgive_this_instant) const {
  if (job.paused || job.spec->trigger.paused) return "it is paused";
  if (is_blocked(job)) return "it is blocked";
  if (unfinished(job) >= (job.spec->depends_on_past ? 1 : job.spec->max_concurrent_runs)) return "it has no free slot";
  for (const auto& [name, table] : tables_) {
    const bool is_required = std::ranges::count(job.spec->trigger.required, name) > 0;
    const bool just_failed = forgive_this_instant && table.last_ok == now_;
    if (is_required && table.position.second < 0) return "a required table is empty";
    if ((is_required || job.watches.at(name).active) && table.health != Event::access_restored && !just_failed) {
      return "a table is out of service";
    }
  }
  return "";
}

std::size_t Model::unfinished(const JobModel& job) const {
  return std::ranges::count_if(job.runs, [&](const RunKey& key) { return runs_.at(key).run.unfinished(); });
}

bool Model::is_blocked(const JobModel& job) const {
  return std::ranges::any_of(job.runs, [&](const RunKey& key) {
    const Run& run = runs_.at(key).run;
    return run.state() == RunState::unknown ||
           (job.spec && job.spec->depends_on_past && has_failed(run) && !run.resolved && !run.covered_by);
  });
}

Model::Place Model::place_of(const TableName& table, const Position& position) const {
  return {position.life.value, position.id.empty() ? position.version.value : tables_.at(table).ids.at(position.id)};
}

Model::JobModel& Model::job_named(const std::string& name) { return jobs_[name.front()]; }

}  // namespace tablecue::simulation
