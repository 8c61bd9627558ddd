#include "rules/run/forcing.h"

#include <ranges>

#include <fmt/format.h>

#include "base/refusal.h"
#include "base/seams.h"
#include "base/text.h"
#include "rules/partition/firing.h"
#include "rules/run/keys.h"
#include "rules/run/lifecycle.h"
#include "rules/run/ranges.h"
#include "rules/run/selection.h"
#include "rules/run/skipping.h"
#include "rules/trigger/ticks.h"

namespace tablecue {
namespace {

void require_listable(std::size_t runs, const Ranges& ranges) {
  // What a run and each of its tables take as JSON, beside the table's name and id.
  constexpr std::size_t run_bytes = 500;
  constexpr std::size_t table_bytes = 130;
  std::size_t bytes = run_bytes;
  for (const auto& [table, range] : ranges) bytes += table_bytes + (2 * table.value.size()) + range.to.id.size();
  if (runs * bytes <= max_listed_bytes) return;
  throw Refusal(
      Refusal::Kind::too_large,
      fmt::format(
          R"(a reply that lists these {} runs would take about {} MiB, and the limit is {}. Send "list_runs": false.)",
          runs, runs * bytes >> 20, max_listed_bytes >> 20));
}

// A value that only `where` has named is known from then on, if there is room.
void note_asked_series(Step& step, const Run& run) try {
  if (!step.job.partitions->series.contains(run.series)) note_series(step, run.series, run.window->start);
} catch (const Refusal&) {
  return;
}

// One that asked for the same, and whose only unfinished runs began as another's.
std::optional<Backfill> find_sharing_twin(const Step& step, const Backfill& wanted) {
  std::set<std::string> ids;
  for (const Partition& partition : wanted.partitions) {
    for (const Run* const run : step.job.runs.all(OpenRuns::List::of_partition, partition.name)) {
      if (!run->unfinished() || run->cancel_requested || run->is_derived()) continue;
      for (const Claimant& claimant : run->origin.claimants) ids.insert(claimant.backfill);
    }
  }
  for (const std::string& id : ids) {
    auto twin = step.archive.find_cancel(id) ? std::nullopt : step.archive.find_backfill(id);
    if (twin && twin->job_id == wanted.job_id && twin->request == wanted.request) return twin;
  }
  return std::nullopt;
}

// A date stands for all its local day, and a time for itself.
Window span_named(const Job& job, std::string_view which, const std::string& text) {
  if (const auto time = read_time(text)) return {*time, *time + Duration(1)};
  const Partition named = read_end({.time_zone = tick_zone_of(job)}, which, text, true);
  if (named.window) return *named.window;
  throw bad_input("partitions.{} is {}. Give a date, or a time as in RFC 3339.", which, quote(text));
}

}  // namespace

Forcing::Forcing(const Step& step, bool is_restored)
    : request_{.lists_runs = false},
      stage_(Stage::make),
      is_resumed_(true),
      is_abandoned_(is_restored || !step.job.spec) {
  const std::string& id = step.job.trigger.unfinished_backfill;
  if (id.empty() || TC_PLANTED("backfill-cut-short")) return;
  backfill_ = step.archive.find_backfill(id).value_or(Backfill{});
  is_abandoned_ = is_abandoned_ || backfill_.is_of_ticks != (step.job.partition_by() == nullptr);
}

bool Forcing::advance(Step& step) {
  const Job& job = step.job;
  if (stage_ == Stage::begin) {
    if (!job.spec) throw not_found("job {} was removed", quote(job.record.name));
    if (request_.skips) return skipping_.advance(step, request_.token, forced_);
    const bool is_of_ticks = job.partition_by() == nullptr && job.has_schedule() && request_.partitions;
    if ((job.partition_by() == nullptr && !is_of_ticks) || request_.fingerprint) {
      Run run = force_one(step, request_);
      forced_ = {.id = run.key.value, .total = 1};
      forced_.runs.emplace().push_back(std::move(run));
      return true;
    }
    begin(step);
    stage_ = Stage::plan;
  }
  if (stage_ == Stage::plan) {
    if (!plan(step)) return false;
    decide(step);
    stage_ = Stage::make;
  }
  return make(step);
}

void Forcing::begin(const Step& step) {
  const Job& job = step.job;
  if (request_.full || !request_.from_versions.empty()) {
    throw bad_input("job {} has partitions, and each run rebuilds one in full. Name a range of them.",
                    quote(job.record.name));
  }
  backfill_ = {.id = "bf-" + digest_of({step.daemon.instance, std::to_string(job.record.id.value), request_.token}),
               .job_id = job.record.id,
               .job = job.record.name,
               .cause = request_.partitions ? Cause::backfill : Cause::manual,
               .ignores_missing = request_.ignores_missing || !request_.partitions,
               .reaches_down = request_.reaches_down};
  if (!request_.where.empty() && !job.has_dimensions())
    throw bad_input("job {} has no dimensions, so it takes no `where`", quote(job.record.name));
  if (job.partition_by() == nullptr) return begin_ticks(step);
  std::vector<Partition>& wanted = backfill_.partitions;
  if (request_.repeat) {
    const Run original = repeated_run(step, *request_.repeat);
    if (!original.partition) throw conflict("run {} has no partition", original.key);
    return wanted.push_back(partition_of(original));
  }
  if (!request_.partitions) {
    for (const auto& [name, state] : job.partitions->loaded) {
      if (wanted.size() == max_backfill_partitions) break;
      if (state.is_open()) wanted.push_back(state.partition);
    }
    return;
  }
  begin_range(step);
}

void Forcing::begin_range(const Step& step) {
  const Job& job = step.job;
  const auto& [from_text, to_text] = *request_.partitions;
  const Partition from = read_end(step, "from", from_text);
  const Partition to = read_end(step, "to", to_text);
  const bool is_one = from.name == to.name && request_.where.empty();
  if (is_one && !from.window) return backfill_.partitions.push_back(from);
  if (!from.window || !to.window) {
    throw bad_input("{} to {} is no range of dates. For a value that is no date, give it as both ends.",
                    quote(from_text), quote(to_text));
  }
  if (to.window->end <= from.window->start) {
    throw bad_input("the range is reversed: from {} lies after to {}", from.name, to.name);
  }
  if (job.has_dimensions()) series_ = select_series(job, from, to, request_.where, request_.ignores_missing);
  if (job.has_dimensions() && request_.where.empty() && from.series.empty() && !request_.ignores_missing)
    first_seen_ = std::ranges::min(job.partitions->series | std::views::values, {}, &Series::first).first;
  request_.partitions = {from.name, to.name};
  span_ = {from.window->start, to.window->end};
  // The days of an hourly job stand for all their hours.
  const PartitionSpec& spec = *job.partition_by();
  period_ = spec.columns.period.value_or(job.partitions->stored.period.value_or(
      period_of(spec).value_or(std::min(period_of(*from.window), period_of(*to.window)))));
  // A table's hours may begin at other minutes than the job's own.
  if (!is_one || period_of(*from.window) != period_ || from.series != series_.front() ||
      !step.archive.find_partition(job.record.id, from.name))
    return;
  backfill_.partitions.push_back(from);
  span_ = {};
}

void Forcing::begin_ticks(const Step& step) {
  const auto& [from_text, to_text] = *request_.partitions;
  const Window from = span_named(step.job, "from", from_text);
  const Window to = span_named(step.job, "to", to_text);
  if (to.end <= from.start)
    throw bad_input("the range is reversed: from {} lies after to {}", quote(from_text), quote(to_text));
  backfill_.is_of_ticks = true;
  span_ = {from.start, std::min(to.end, step.now.wall)};
  if (!first_tick_after(step.job, span_.start - Duration(1), span_.end - Duration(1))) {
    throw bad_input("job {} has had no tick from {} to {}", quote(step.job.record.name), quote(from_text),
                    quote(to_text));
  }
  // The schedule runs those that it has yet to take.
  if (step.job.spec->trigger.catch_up != TriggerSpec::CatchUp::skip || has_pending_tick(step.job))
    span_.end = std::min(span_.end, step.job.trigger.timetable->taken + Duration(1));
  if (!first_tick_after(step.job, span_.start - Duration(1), span_.end - Duration(1))) {
    throw conflict(
        "the ticks from {} to {} are still pending, and job {} will run them itself. To run them now, force "
        "a run.",
        quote(from_text), quote(to_text), quote(step.job.record.name));
  }
}

// Another backfill's, which has not started.
const Run* Forcing::waiting_run(const Job& job, const Partition& partition) const {
  if (!backfill_.is_of_ticks) return run_in_line(job, partition.name);
  for (const Run* const run : job.runs.of_past_tick(partition.window->end)) {
    if (run->unfinished() && !run->admitted_at) return run;
  }
  return nullptr;
}

void Forcing::find_present_series(const Job& job, WallTime end) {
  present_until_ = WallTime::max();
  if (!first_seen_ || end <= *first_seen_) {
    present_ = series_;
    present_until_ = first_seen_.value_or(present_until_);
    return;
  }
  present_.clear();
  for (const std::string& series : series_) {
    const WallTime first = job.partitions->series.at(series).first;
    if (first < end) present_.push_back(series);
    if (first >= end) present_until_ = std::min(present_until_, first);
  }
}

std::optional<Partition> Forcing::next_in_span(const Job& job) {
  if (span_.start >= span_.end) return std::nullopt;
  if (!backfill_.is_of_ticks) {
    const Partition date = partition_holding(job, period_, span_.start);
    if (date.window->end > present_until_) find_present_series(job, date.window->end);
    Partition partition = in_series(*job.partition_by(), date, present_[next_series_]);
    next_series_ = (next_series_ + 1) % present_.size();
    if (next_series_ == 0) span_.start = date.window->end;
    return partition;
  }
  const auto tick = first_tick_after(job, span_.start - Duration(1), span_.end - Duration(1));
  span_.start = tick ? *tick + Duration(1) : span_.end;
  if (!tick) return std::nullopt;
  const auto& earlier = backfill_.partitions;
  return Partition{
      format_time(*tick),
      Window{earlier.empty() ? last_tick_until(job, *tick - Duration(1)).value_or(*tick) : earlier.back().window->end,
             *tick}};
}

// Names each partition and its run.
bool Forcing::plan(Step& step) {
  std::vector<Partition>& partitions = backfill_.partitions;
  while (true) {
    if (!step.spend()) return false;
    if (auto next = next_in_span(step.job)) partitions.push_back(*std::move(next));
    if (partitions.size() > max_backfill_partitions) {
      throw bad_input("{} to {} is more than {} {}s, which is the limit of one backfill. Split it.",
                      request_.partitions->first, request_.partitions->second, max_backfill_partitions,
                      backfill_.is_of_ticks ? "tick"
                      : series_.size() > 1  ? "partition"
                                            : name_of(period_));
    }
    if (backfill_.runs.size() == partitions.size()) {
      if (span_.start >= span_.end) return true;
      continue;
    }
    const Partition& partition = partitions[backfill_.runs.size()];
    if (const Run* const queued =
            TC_PLANTED("overlapping-backfills-run-twice") ? nullptr : waiting_run(step.job, partition)) {
      backfill_.runs.push_back(queued->key);
      continue;
    }
    backfill_.runs.push_back(request_.named_by_token || !request_.dry_run
                                 ? forced_key(step.daemon.instance, backfill_.job, partition.name, request_.token)
                                 : RunKey{});
  }
}

// All but its ends that tells it from another.
std::string Forcing::options_of_request() const {
  return fmt::format("{}{}{}", backfill_.ignores_missing ? "force" : "", backfill_.reaches_down ? "down" : "",
                     fmt::join(series_, "\n"));
}

// Finds that the backfill exists, refuses it, or stores it.
void Forcing::decide(Step& step) {
  Job& job = step.job;
  const std::vector<Partition>& partitions = backfill_.partitions;
  std::optional<Backfill> existing;
  if (request_.named_by_token) {
    existing = step.archive.find_backfill(backfill_.id);
  } else {
    backfill_.request = !request_.partitions && !request_.repeat
                            ? "pending"
                            : digest_of({partitions.front().name, partitions.back().name, options_of_request()});
    // The newest, since a retry may have revived one that had ended.
    const Run* const run = job.runs.last(OpenRuns::List::of_request, backfill_.request);
    if (run != nullptr && !TC_PLANTED("second-click-doubles-backfill"))
      existing = step.archive.find_backfill(run->backfill);
    if (run == nullptr) existing = find_sharing_twin(step, backfill_);
  }
  exists_ = existing.has_value();
  if (exists_) backfill_ = *std::move(existing);
  const auto is_new = [&](const RunKey& key) { return job.runs.find(key) == nullptr; };
  if (!exists_) require_room(job, static_cast<std::size_t>(std::ranges::count_if(backfill_.runs, is_new)));
  forced_ = {.id = exists_ || request_.named_by_token || !request_.dry_run ? backfill_.id : "",
             .total = backfill_.runs.size(),
             .ranges = exists_ ? step.archive.ranges_of_backfill(backfill_.id) : whole_ranges(step, nullptr, true)};
  if (request_.lists_runs) {
    require_listable(forced_.total, forced_.ranges);
    forced_.runs.emplace().reserve(forced_.total);
  }
  if (exists_ || request_.dry_run) return;

  if (!backfill_.is_of_ticks && !partitions.empty() && partitions.front().window)
    note_first_window(step, *partitions.front().window);
  step.effects.save_backfill = std::make_shared<const Backfill>(backfill_);
  step.effects.backfill_ranges = forced_.ranges;
  job.trigger.unfinished_backfill = backfill_.id;
  step.effects.save_trigger = true;
}

Run Forcing::backfill_run(Step& step, const Partition& partition) const {
  PartitionState* const state = backfill_.is_of_ticks ? nullptr : &read_partition(step, partition);
  Run run = new_run(step, backfill_.cause);
  run.key = backfill_.runs[made_];
  run.window = partition.window;
  if (state != nullptr) {
    run.partition = partition.name;
    run.series = partition.series;
    run.revision = state->revision + 1;
    run.scheduled_at = tick_of_partition(step.job, partition);
  } else {
    run.scheduled_at = partition.window->end;
    run.is_repeat = true;
  }
  run.named_by_token = backfill_.request.empty();
  run.ignores_missing = backfill_.ignores_missing;
  run.origin.claimants = {{backfill_.id, backfill_.reaches_down}};
  if (!request_.dry_run) run.backfill = backfill_.id;
  run.request = backfill_.request;
  if (is_abandoned_) {
    run.phase = Phase::cancelled;
    run.message = "the daemon stopped before it had taken the whole backfill";
    run.ended_at = step.now;
    run.spec.reset();
  } else if (state != nullptr && !run.ignores_missing) {
    hold_for_inputs(step, *state, run);
  }
  return run;
}

// The run that another backfill has in line is this one's too.
void Forcing::share(Step& step, Run& run) const {
  if (run.backfill == backfill_.id || run.origin.has(backfill_.id)) return;
  run.origin.claimants.push_back({backfill_.id, backfill_.reaches_down});
  if (backfill_.ignores_missing) {
    run.ignores_missing = true;
    run.phase = Phase::queued;
    run.missing.clear();
  }
  step.save(run);
}

bool Forcing::make(Step& step) {
  const bool only_lists = exists_ || request_.dry_run;
  for (; made_ < backfill_.runs.size(); ++made_) {
    if (!step.spend()) return false;
    Run* const open = step.job.runs.find(backfill_.runs[made_]);
    if (open != nullptr && open->unfinished() && !open->admitted_at && !only_lists && !is_abandoned_)
      share(step, *open);
    // Another job may have had this name, and have been given this token.
    const bool may_exist = exists_ || is_resumed_ || request_.named_by_token;
    auto run = open != nullptr ? *open : may_exist ? step.archive.find_run(backfill_.runs[made_]) : std::nullopt;
    if (!run && !exists_) {
      run = backfill_run(step, backfill_.partitions[made_]);
      if (!only_lists) step.add(*run);
      if (!only_lists && !run->series.empty()) note_asked_series(step, *run);
    }
    if (run && run->phase == Phase::held) ++forced_.held;
    if (run && forced_.runs) forced_.runs->push_back(*std::move(run));
  }
  if (!std::exchange(step.job.trigger.unfinished_backfill, "").empty()) step.effects.save_trigger = true;
  return true;
}

Forced Forcing::result(const Job& job) && {
  if (!forced_.runs || request_.dry_run) return std::move(forced_);
  for (Run& run : *forced_.runs) {
    if (const Run* const open = job.runs.find(run.key); open != nullptr && open->phase != run.phase) run = *open;
  }
  return std::move(forced_);
}

}  // namespace tablecue
