#include "rules/run/ranges.h"

#include <algorithm>

#include "base/check.h"
#include "base/seams.h"
#include "rules/trigger/gates.h"

namespace tablecue {
namespace {

Position start_of_range(const Cursor& cursor, const TableView& view) {
  const Position& to = view.position;
  TC_CHECK(cursor.joined && cursor.done);
  Position from = *cursor.done;
  // A cursor is ahead of its table only after a repair has lost the table's newest records.
  if (from.life != to.life || from.version > to.version) return Position{.life = to.life};
  // A history that was found after the job began to watch lies before its first change all the same.
  const auto& history = view.history;
  if (cursor.opening && history && from.sequence < history->sequence) {
    const bool was_named = !view.has_only_history() && history->version == to.version && history->id == to.id;
    if (!was_named && !cursor.first_version) from = *history;
  }
  if (cursor.opening && cursor.first_version) {
    from.version = std::clamp(Version{cursor.first_version->value - 1}, from.version, to.version);
  }
  return from;
}

void reach_back(Position& from, const Position& earlier) {
  if (from.life != earlier.life) return;  // What an ended life held is gone.
  const Version version = std::min(from.version, earlier.version);
  if (earlier.sequence < from.sequence) from = earlier;
  from.version = version;
}

Range range_to_head(const Input& input, Position from, bool updated) {
  return {std::move(from),     input.view.position, updated, input.view.commit_timestamp,
          input.has_snapshots, input.has_files,     nullptr, input.view.record,
          std::nullopt,        input.has_values};
}

Range loadable(const Step& step, const TableName& table, Range range) {
  const auto input = step.job.inputs.items.find(table);
  if (input == step.job.inputs.items.end() || !input->second.view.tells_loadable) return range;
  const Position end = range.to;
  range = loadable_range(std::move(range), step.archive.loadable(table));
  // A later commit would hold what has not passed the gate.
  if (const auto& gated = input->second.gated; gated && end.sequence != gated->head.position.sequence) range.to = end;
  return range;
}

}  // namespace

Ranges next_ranges(const Inputs& inputs, bool full) {
  Ranges ranges;
  for (const auto& [table, input] : inputs.items) {
    if (!input.watched) continue;
    const Position& to = input.view.position;
    ranges.edit().emplace(table, full
                                     ? range_to_head(input, {.life = to.life}, to.has_data())
                                     : range_to_head(input, start_of_range(input.cursor, input.view), input.changed()));
  }
  return ranges;
}

void move_cursors(Step& step, bool full) {
  for (auto& [table, input] : step.job.inputs.items) {
    if (!input.watched) continue;
    Cursor& cursor = input.cursor;
    const Position& to = input.view.position;
    const bool opening = cursor.opening && !full && !to.has_data() && to.life == cursor.done->life;
    if (opening == cursor.opening && !cursor.first_version && cursor.seen == input.view.record && cursor.done == to)
      continue;
    cursor.opening = opening;
    cursor.first_version.reset();
    cursor.seen = input.view.record;
    cursor.done = to;
    if (!TC_PLANTED("cursors-not-stored")) step.effects.save_cursors.insert(table);
  }
  step.job.inputs.recount();
  step.job.trigger.forget_readiness();
  step.effects.save_trigger = true;
}

void keep_loadable(const Step& step, Ranges& ranges) {
  for (auto& [table, range] : ranges.edit()) range = loadable(step, table, std::move(range));
}

Ranges whole_ranges(const Step& step, const PartitionState* partition, bool is_forced) {
  Ranges ranges;
  for (const auto& [table, input] : step.job.inputs.items) {
    if (!input.watched) continue;
    Range range = range_to_head(input, {.life = input.view.position.life}, false);
    if (input.gated) {
      const Pass pass = pass_of(step, table, partition != nullptr ? partition->partition.name : "");
      range.to = pass.position;
      range.commit_timestamp = pass.commit_timestamp;
      range.record = pass.record;
    }
    range.updated =
        is_forced ? range.to.has_data() : partition->slices.contains(table) && partition->slices.at(table).is_pending;
    range = loadable(step, table, std::move(range));
    const Shared<PartitionSpec>& spec = step.job.spec->trigger.partition_by;
    if (input.has_files) range.partition_by = spec;
    if (partition != nullptr && partition->partition.window)
      range.window = window_read(*spec, spec->columns_of(table), *partition->partition.window);
    ranges.edit().emplace(table, std::move(range));
  }
  return ranges;
}

std::vector<Run*> fold_failures(Step& step, Run& run) {
  std::vector<Run*> folded = step.job.runs.all(OpenRuns::List::to_fold);
  std::erase_if(folded, [&](const Run* other) { return other->number >= run.number; });
  const bool merges = !step.job.spec || step.job.spec->trigger.catch_up == TriggerSpec::CatchUp::merge;
  for (const Run* const earlier : folded) {
    if (merges && earlier->scheduled_at && !earlier->partition && !TC_PLANTED("failed-tick-not-folded")) {
      const Window own = run.window.value_or(*earlier->window);
      run.window = {std::min(own.start, earlier->window->start), std::max(own.end, earlier->window->end)};
      run.scheduled_at = run.window->end;
      if (run.tick_zone.empty()) run.tick_zone = earlier->tick_zone;
    }
    for (const auto& [table, missed] : earlier->tables) {
      if (run.tables.contains(table)) {
        Range& range = run.tables.edit().at(table);
        if (!TC_PLANTED("failure-not-folded")) reach_back(range.from, missed.from);
        range.updated = range.updated || (missed.updated && range.to.has_data());
      } else if (auto& done = step.job.inputs.items[table].cursor.done) {
        reach_back(*done, missed.from);  // The table has left the job, but may come back.
        step.effects.save_cursors.insert(table);
      }
    }
  }
  keep_loadable(step, run.tables);
  return folded;
}

bool covers(const Range& range, const LoggedCommit& commit, Sequence sequence) {
  const bool is_commit = commit.verdict == Verdict::change || commit.verdict == Verdict::late ||
                         commit.verdict == Verdict::no_data || commit.verdict == Verdict::history;
  if (!is_commit || commit.life != range.to.life) return false;
  if (const auto& version = commit.commit.version) return range.from.version < *version && *version <= range.to.version;
  return range.from.sequence < sequence && sequence <= range.to.sequence;
}

}  // namespace tablecue
