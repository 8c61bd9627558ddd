#include "storage/queries/recovery.h"

#include <algorithm>

#include "rules/chain/chain.h"
#include "rules/partition/partition.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

using keys::Kind;

// A trigger learns where its tables stand by looking. From the logs it needs only the first change after each
// cursor, which dates `ready`, and while a range is opening, the versions that may start it.
void catch_up(const Reader& reader, const std::map<TableName, Table>& tables, RecoveredJob& recovered) {
  const Trigger& trigger = recovered.job.trigger;
  for (const auto& input : trigger.inputs) {
    const TableName& name = input.first;
    const Cursor& cursor = input.second.cursor;
    const auto table = tables.find(name);
    if (!cursor.joined || table == tables.end()) continue;
    const TableView& head = table->second.view;
    bool needs_first_change = !trigger.ready && head.last_change() > cursor.seen;
    std::optional<Version> lowest = cursor.first_version;
    if (!needs_first_change && !cursor.opening) continue;

    scan_log(reader, name, Sequence{cursor.seen.value + 1}, Direction::newer, [&](const LogEntry& entry) {
      const Position& position = entry.table.view.position;
      if (position.life != head.position.life) return true;
      const auto version = entry.record.lowest_data_version(position.life);
      const bool first_change = needs_first_change && entry.table.view.last_change() > cursor.seen;
      const bool lower = cursor.opening && version && (!lowest || *version < *lowest);
      if (first_change || lower) recovered.missed.push_back({name, entry.table.view, version});
      if (first_change) needs_first_change = false;
      if (lower) lowest = version;
      return needs_first_change || cursor.opening;
    });
  }
  std::ranges::sort(recovered.missed, {}, [](const TableChanged& bump) { return bump.view.record; });
}

// Calls `take` with the job of each record of the kind. Only a repair leaves one without its job, which starts afresh.
template <class Take>
void scan_by_job(const Reader& reader, Kind kind, Recovered& state, Take take) {
  scan(reader, keys::prefix(kind), [&](std::string_view key, std::string_view value) {
    const auto owner = state.jobs.find(JobId{keys::first_number_of(key)});
    if (owner != state.jobs.end()) take(owner->second.job, key, value);
    return true;
  });
}

Partitions& partitions_of(Job& job) {
  if (!job.partitions) job.partitions = std::make_shared<Partitions>();
  return *job.partitions;
}

}  // namespace

std::set<AttemptId> Recovered::attempts_under_way() const {
  std::set<AttemptId> attempts;
  for (const auto& [id, recovered] : jobs) {
    for (const Run& run : recovered.job.runs) {
      if (run.dispatched()) attempts.insert(run.attempt_id());
    }
  }
  return attempts;
}

Recovered recover(const Reader& reader) {
  Recovered state;
  scan_tables(reader, [&](TableName name, Table table) {
    state.tables.emplace_hint(state.tables.begin(), std::move(name), std::move(table));
    return true;
  });
  scan(reader, keys::prefix(Kind::job), [&](std::string_view, std::string_view value) {
    auto record = decode<JobRecord>(value);
    Job& job = state.jobs[record.id].job;
    job.record = std::move(record);
    return true;
  });
  scan_by_job(reader, Kind::trigger, state, [](Job& job, auto, auto value) { job.trigger = decode<Trigger>(value); });
  scan_by_job(reader, Kind::partitioning, state,
              [](Job& job, auto, auto value) { partitions_of(job).stored = decode<Partitioning>(value); });
  scan_by_job(reader, Kind::open_partition, state, [&](Job& job, auto key, auto) {
    const std::string name(keys::partition_of(key));
    if (const auto bytes = reader.get(keys::partition(job.record.id, name))) {
      partitions_of(job).loaded[name] = decode<PartitionState>(*bytes);
    }
  });
  scan_by_job(reader, Kind::writes, state, [](Job& job, auto, auto value) {
    job.chain = std::make_shared<Chain>(Chain{.writes = decode<Writes>(value)});
  });
  scan_runs(reader, keys::prefix(Kind::open_run), Sequence{}, Direction::newer, [&](Run run) {
    const auto owner = state.jobs.find(run.job_id);
    if (owner != state.jobs.end() && !run.closed()) owner->second.job.runs.push_back(std::move(run));
    return true;
  });
  for (auto& [id, job] : state.jobs) catch_up(reader, state.tables, job);
  return state;
}

}  // namespace tablecue
