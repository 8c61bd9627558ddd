#include "rules/run/backfill.h"

#include <algorithm>

#include "base/refusal.h"
#include "base/text.h"
#include "rules/partition/firing.h"
#include "rules/run/keys.h"
#include "rules/run/lifecycle.h"
#include "rules/run/ranges.h"

namespace tablecue {
namespace {

using Kind = Refusal::Kind;

constexpr std::size_t max_unfinished_runs = 1000;
constexpr std::size_t max_unfinished_partition_runs = 2 * max_backfill_partitions;

void require_room(const Job& job, std::size_t new_runs) {
  const std::string name = quote(job.record.name);
  if (const Run* const blocker = halting_run(job)) {
    throw Refusal(Kind::conflict, fmt::format("job {} is blocked by the {} run {}. Retry or resolve that run first.",
                                              name, name_of(blocker->state), blocker->key));
  }
  const std::size_t limit = job.partition_by() != nullptr ? max_unfinished_partition_runs : max_unfinished_runs;
  if (const std::size_t unfinished = unfinished_runs(job); unfinished + new_runs > limit) {
    throw Refusal(Kind::conflict,
                  fmt::format("job {} has {} unfinished runs, and the limit is {}", name, unfinished, limit));
  }
}

Run repeated_run(const Step& step, const RunKey& key) {
  Run run = stored_run(step, key);
  if (run.job_id != step.job.record.id) throw Refusal(Kind::conflict, fmt::format("run {} is another job's", key));
  if (!run.admitted_at) throw Refusal(Kind::conflict, fmt::format("run {} never started, so it has no window", key));
  return run;
}

// One run -------------------------------------------------------------------------------------------------------------

std::optional<Run> find_forced(const Step& step, const ForceRequest& request) {
  const Job& job = step.job;
  if (!request.named_by_token) {
    const auto same = std::ranges::find_if(job.runs, [&](const Run& run) {
      return run.cause == Cause::manual && run.unfinished() && !run.named_by_token && run.full == request.full &&
             !run.is_repeat && !run.partition;
    });
    return same == job.runs.end() || request.repeat ? std::nullopt : std::optional(*same);
  }
  std::vector<std::string> names = job.record.former_names;
  names.push_back(job.record.name);
  for (const std::string& name : names) {
    auto run = step.archive.find_run(forced_key(step.instance, name, std::nullopt, request.token));
    if (run && (name == job.record.name || run->job_id == job.record.id)) return run;
  }
  return std::nullopt;
}

Run force_one(Step& step, const ForceRequest& request) {
  Job& job = step.job;
  if (auto existing = find_forced(step, request)) return *std::move(existing);
  if (request.fingerprint && !job.spec->fingerprint) {
    throw Refusal(Kind::conflict,
                  fmt::format("job {} has no fingerprint. Give it a command that prints a row count and "
                              "a checksum of what it writes.",
                              quote(job.record.name)));
  }
  require_room(job, 1);
  Run run = new_run(step, request.fingerprint ? Cause::fingerprint : Cause::manual);
  if (request.repeat) {
    Run original = repeated_run(step, *request.repeat);
    run.tables = std::move(original.tables);
    run.partition = std::move(original.partition);
    run.window = original.window;
    run.revision = original.revision;
    run.is_repeat = true;
    if (request.fingerprint) run.spec = job.spec->fingerprint;
  } else {
    Trigger unmoved = job.trigger;
    run.tables = cut_ranges(request.dry_run ? unmoved : job.trigger, request.full);
    run.full = request.full;
  }
  run.named_by_token = request.named_by_token;
  if (request.named_by_token || !request.dry_run)
    run.key = forced_key(step.instance, run.job, std::nullopt, request.token);
  if (request.dry_run) return run;
  step.effects.save_trigger = true;
  step.save(run);
  return job.runs.emplace_back(std::move(run));
}

// Partitions ----------------------------------------------------------------------------------------------------------

Partition read_end(const PartitionSpec& spec, std::string_view which, const std::string& text) try {
  return read_partition_name(spec, text);
} catch (const Refusal& refusal) {
  throw Refusal(Kind::bad_input, fmt::format("partitions.{}: {}", which, refusal.what()));
}

std::vector<Partition> slots_between(const Job& job, const std::string& from_text, const std::string& to_text) {
  const PartitionSpec& spec = *job.partition_by();
  const Partition from = read_end(spec, "from", from_text);
  const Partition to = read_end(spec, "to", to_text);
  if (!from.window || !to.window) {
    if (from.name == to.name) return {from};
    throw Refusal(Kind::bad_input,
                  fmt::format("{} to {} is no range of dates. For a value that is no date, give it as both ends.",
                              quote(from_text), quote(to_text)));
  }
  if (to.window->end <= from.window->start) {
    throw Refusal(Kind::bad_input, fmt::format("the range is reversed: from {} lies after to {}", from.name, to.name));
  }
  // The days of an hourly job stand for all their hours.
  const Period period = spec.columns.period.value_or(
      job.partitions->stored.period.value_or(std::min(period_of(*from.window), period_of(*to.window))));
  std::vector<Partition> slots;
  for (WallTime time = from.window->start; time < to.window->end; time = slots.back().window->end) {
    if (slots.size() == max_backfill_partitions) {
      throw Refusal(Kind::bad_input,
                    fmt::format("{} to {} is more than {} {}s, which is the limit of one backfill. Split it.",
                                from.name, to.name, max_backfill_partitions, name_of(period)));
    }
    slots.push_back(partition_at(spec, period, time));
  }
  return slots;
}

std::vector<Partition> wanted_slots(const Step& step, const ForceRequest& request) {
  const Job& job = step.job;
  if (request.partitions) return slots_between(job, request.partitions->first, request.partitions->second);
  if (request.repeat) {
    const Run original = repeated_run(step, *request.repeat);
    if (!original.partition) throw Refusal(Kind::conflict, fmt::format("run {} has no partition", original.key));
    return {{*original.partition, original.window}};
  }
  std::vector<Partition> slots;
  for (const auto& [name, state] : job.partitions->loaded) {
    if (state.is_open() && slots.size() < max_backfill_partitions) slots.push_back(state.partition);
  }
  return slots;
}

// The same for two requests that ask for the same.
std::string text_of(const ForceRequest& request, const std::vector<Partition>& slots) {
  if (!request.partitions && !request.repeat) return "pending";
  return digest_of({slots.front().name, slots.back().name, request.ignores_missing || request.repeat ? "force" : ""});
}

std::optional<Forced> find_backfill(const Step& step, const std::string& id, const std::string& request) {
  Backfill found;
  bool is_found = request.empty() && step.archive.load_backfill(id, found);
  std::set<std::string_view> tried;
  // The newest first, since a retry may have revived one that had ended.
  const std::vector<Run>& runs = step.job.runs;
  for (auto item = runs.rbegin(); item != runs.rend() && !is_found && !request.empty(); ++item) {
    const Run& run = *item;
    if (run.backfill.empty() || !run.unfinished() || run.cancel_requested || !tried.insert(run.backfill).second)
      continue;
    is_found = step.archive.load_backfill(run.backfill, found) && found.request == request;
  }
  if (!is_found) return std::nullopt;
  Forced forced{found.id};
  for (const RunKey& key : found.runs) {
    if (auto run = step.archive.find_run(key)) forced.runs.push_back(*std::move(run));
  }
  return forced;
}

Run partition_run(Step& step, const ForceRequest& request, const Partition& slot) {
  const PartitionState& state = read_partition(step, slot);
  Run run = new_run(step, request.partitions ? Cause::backfill : Cause::manual);
  run.partition = slot.name;
  run.window = slot.window;
  run.revision = state.revision + 1;
  run.tables = whole_ranges(step.job, state, run.cause);
  run.named_by_token = request.named_by_token;
  run.ignores_missing = request.ignores_missing || !request.partitions;
  if (!run.ignores_missing) run.message = why_held(known_missing_inputs(step.job, state));
  run.held = !run.message.empty();
  return run;
}

Forced force_partitions(Step& step, const ForceRequest& request) {
  Job& job = step.job;
  if (request.full) {
    throw Refusal(Kind::bad_input,
                  fmt::format("job {} has partitions, and each run rebuilds one in full. Name a range of them.",
                              quote(job.record.name)));
  }
  const std::vector<Partition> slots = wanted_slots(step, request);
  Backfill backfill{.id = "bf-" + digest_of({step.instance, std::to_string(job.record.id.value), request.token}),
                    .job_id = job.record.id,
                    .job = job.record.name,
                    .request = request.named_by_token ? "" : text_of(request, slots)};
  if (auto existing = find_backfill(step, backfill.id, backfill.request)) return *std::move(existing);
  require_room(job, slots.size());

  const bool has_keys = request.named_by_token || !request.dry_run;
  Forced forced{has_keys ? backfill.id : ""};
  for (const Partition& slot : slots) {
    const RunKey key = has_keys ? forced_key(step.instance, job.record.name, slot.name, request.token) : RunKey{};
    // Another job may have had this name, and have been given this token.
    const auto existing = request.named_by_token ? step.archive.find_run(key) : std::nullopt;
    Run& run = forced.runs.emplace_back(existing ? *existing : partition_run(step, request, slot));
    backfill.runs.push_back(run.key = key);
    if (existing || request.dry_run) continue;
    run.backfill = backfill.id;
    step.save(run);
    job.runs.push_back(run);
  }
  if (request.dry_run) return forced;
  if (auto& first = job.partitions->stored.first; !slots.empty() && slots.front().window) {
    first = std::min(slots.front().window->start, first.value_or(WallTime::max()));
    step.effects.save_partitioning = true;
  }
  step.effects.save_backfill = std::make_shared<const Backfill>(std::move(backfill));
  return forced;
}

}  // namespace

Forced force_runs(Step& step, const ForceRequest& request) {
  const Job& job = step.job;
  if (!job.spec) throw Refusal(Kind::not_found, fmt::format("job {} was removed", quote(job.record.name)));
  if (job.partition_by() != nullptr && !request.fingerprint) return force_partitions(step, request);
  if (request.partitions) {
    throw Refusal(Kind::bad_input,
                  fmt::format("job {} has no partition_by, so it has no partitions to run. For all its "
                              "data, force a full run.",
                              quote(job.record.name)));
  }
  Run run = force_one(step, request);
  std::string id = run.key.value;
  return {std::move(id), {std::move(run)}};
}

}  // namespace tablecue
