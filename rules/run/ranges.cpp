#include "rules/run/ranges.h"

#include <algorithm>

#include "base/check.h"
#include "rules/run/lifecycle.h"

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

}  // namespace

std::map<TableName, Range> cut_ranges(Trigger& trigger, bool full) {
  std::map<TableName, Range> ranges;
  for (auto& [table, input] : trigger.inputs) {
    if (!input.watched) continue;
    Cursor& cursor = input.cursor;
    const Position& to = input.view.position;
    ranges[table] = {.from = full ? Position{.life = to.life} : start_of_range(cursor, input.view),
                     .to = to,
                     .updated = full ? to.has_data() : input.changed(),
                     .commit_timestamp = input.view.commit_timestamp,
                     .is_iceberg = input.is_iceberg};
    cursor.opening = cursor.opening && !full && !to.has_data() && to.life == cursor.done->life;
    cursor.first_version.reset();
    cursor.seen = input.view.record;
    cursor.done = to;
  }
  trigger.ready.reset();
  return ranges;
}

std::vector<Run*> fold_failures(Job& job, Run& run) {
  std::vector<Run*> folded;
  for (Run& earlier : job.runs) {
    if (!is_owed(earlier) || earlier.number >= run.number) continue;
    for (const auto& [table, missed] : earlier.tables) {
      if (const auto found = run.tables.find(table); found != run.tables.end()) {
        Range& range = found->second;
        reach_back(range.from, missed.from);
        range.updated = range.updated || (missed.updated && range.to.has_data());
      } else if (auto& done = job.trigger.inputs[table].cursor.done) {
        reach_back(*done, missed.from);  // The table has left the job, but may come back.
      }
    }
    folded.push_back(&earlier);
  }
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
