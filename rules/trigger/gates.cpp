#include "rules/trigger/gates.h"

#include "base/seams.h"
#include "rules/partition/partition.h"
#include "rules/run/lifecycle.h"

namespace tablecue {
namespace {

void pass_ranges(Step& step, const Run& run, const std::string& partition) {
  for (const auto& [table, range] : run.tables) {
    const auto before = step.archive.find_pass(run.job_id, partition, table);
    if (!range.to.has_data() || (before && before->record >= range.record)) continue;
    step.effects.save_passes[{partition, table}] = {range.to, range.record, range.commit_timestamp, step.now.instant};
  }
}

// Whether all that came before the run has succeeded too.
bool is_first_in_line(const Job& job, const Run& run) {
  using List = OpenRuns::List;
  if (TC_PLANTED("gate-passes-before-an-earlier-run")) return true;
  if (job.partition_by() != nullptr) {
    const auto& loaded = job.partitions->loaded;
    return job.runs.count(List::of_partition) == 0 && job.partitions->stalled.empty() &&
           job.trigger.unprocessed.empty() &&
           std::ranges::none_of(loaded, [](const auto& item) { return item.second.is_open(); });
  }
  // A later run may have taken over an earlier one's failure.
  const auto begins_before = [&](const auto& item) {
    const auto own = run.tables.find(item.first);
    return own != run.tables.end() && item.second.from.life == own->second.from.life &&
           item.second.from.sequence < own->second.from.sequence;
  };
  const auto is_earlier = [&](const Run* other) {
    return !other->is_repeat && (other->number < run.number || std::ranges::any_of(other->tables, begins_before));
  };
  return std::ranges::none_of(std::array{List::unfinished, List::uncovered, List::unknown},
                              [&](List list) { return std::ranges::any_of(job.runs.all(list), is_earlier); });
}

}  // namespace

void configure_gates(Job& job, const Neighbours& neighbours) {
  job.is_gate = neighbours.is_gate;
  for (const Gate& gate : job.spec->trigger.special->gates) {
    Input& input = job.inputs.items.at(gate.table);
    if (!input.gated) input.gated.emplace();
    input.gated->gates.push_back({neighbours.gates.at(gate.job), &gate});
  }
}

void note_passes(Step& step) {
  Job& job = step.job;
  // The newest success that waits for earlier work.
  RunKey& waiting = job.trigger.unpassed_run;
  const RunKey before = waiting;
  std::optional<Run> newest = waiting.value.empty() ? std::nullopt : step.archive.find_run(waiting);
  for (const auto& [key, run] : step.effects.save_runs) {
    const bool passes =
        run.phase == Phase::succeeded || (run.phase == Phase::failed && TC_PLANTED("gate-passes-a-failure"));
    if (!passes || run.is_repeat || !run.admitted_at) continue;
    if (run.partition || is_first_in_line(job, run)) pass_ranges(step, run, run.partition.value_or(""));
    if (!newest || (run.partition ? run.admitted_at >= newest->admitted_at : run.number > newest->number)) newest = run;
  }
  const bool is_passed = newest && is_first_in_line(job, *newest);
  if (is_passed) pass_ranges(step, *newest, "");
  waiting = newest && !is_passed ? newest->key : RunKey{};
  if (waiting != before) step.effects.save_trigger = true;
}

void on_passed(Step& step, const std::string& partition) {
  Job& job = step.job;
  if (!partition.empty()) return rejudge(job, partition);
  if (std::ranges::all_of(job.spec->trigger.special->gates, &Gate::is_by_partition)) return;
  rejudge_all(*job.partitions);
  for (const Run* const run : job.runs.all(OpenRuns::List::held)) rejudge(job, *run->partition);
}

Pass pass_of(const Step& step, const TableName& table, const std::string& partition) {
  const Input::Gated& gated = *step.job.inputs.items.at(table).gated;
  Pass nothing{.position = {.life = gated.head.position.life}};
  std::optional<Pass> least;
  for (const auto& [job, gate] : gated.gates) {
    const auto pass = step.archive.find_pass(job, gate->is_by_partition ? partition : "", table);
    if (!pass || pass->position.life != nothing.position.life) return nothing;
    const Instant last = std::max(pass->at, least ? least->at : pass->at);
    if (!least || pass->record < least->record) least = pass;
    least->at = last;
  }
  return *least;
}

TableView gated_view(const Step& step, const Inputs::Item& input) {
  const TableView& head = input.second.gated->head;
  const Pass pass = pass_of(step, input.first, "");
  TableView view{.record = pass.position.sequence,
                 .health = head.health,
                 .position = pass.position,
                 .changed_at = pass.at,
                 .commit_timestamp = pass.commit_timestamp,
                 .cause = head.cause,
                 .tells_loadable = head.tells_loadable};
  // It may have come further before it had the gate.
  const Cursor& cursor = input.second.cursor;
  if (cursor.done && cursor.done->life == view.position.life && cursor.done->sequence > view.position.sequence)
    view.record = (view.position = *cursor.done).sequence;
  return view;
}

std::vector<std::string> awaited_gates(const Input& input) {
  std::vector<std::string> names;
  if (!input.gated || input.gated->head.last_change() <= input.view.position.sequence) return names;
  for (const auto& [job, gate] : input.gated->gates) names.push_back(gate->job);
  return names;
}

}  // namespace tablecue
