#include "storage/queries/recovery.h"

#include <algorithm>

#include "base/seams.h"
#include "rules/chain/state.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

using keys::Kind;

// A trigger learns where its tables stand by a refresh. From the logs it needs only the first change after each
// cursor, which dates `ready`, and while a range is opening, the versions that may start it.
void catch_up(const Reader& reader, const std::map<TableName, Table>& tables, RecoveredJob& recovered) {
  const Trigger& trigger = recovered.job.trigger;
  for (const auto& input : recovered.job.inputs.items) {
    const TableName& name = input.first;
    const Cursor& cursor = input.second.cursor;
    const auto table = tables.find(name);
    if (!cursor.joined || table == tables.end()) continue;
    const TableView& head = table->second.view;
    bool needs_first_change = (!trigger.ready || !trigger.node_ready.empty()) && head.last_change() > cursor.seen;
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
  std::ranges::sort(recovered.missed, {}, [](const TableChanged& change) { return change.view.record; });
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

Chain& chain_of(Job& job) {
  if (!job.chain) job.chain = std::make_shared<Chain>();
  return *job.chain;
}

std::string name_in(std::string_view key) { return std::string(keys::name_after_job(key)); }

void load_open_partition(const Reader& reader, Job& job, const std::string& name) {
  auto state = decode_if_any<PartitionState>(reader.get(keys::partition(job.record.id, name)));
  if (!state || !state->is_open() || TC_PLANTED("open-partitions-not-recovered")) return;
  const std::string slices = keys::slice(job.record.id, name, {});
  scan(reader, slices, [&](std::string_view key, std::string_view value) {
    state->slices[{std::string(key.substr(slices.size()))}] = decode<Slice>(value);
    return true;
  });
  state->has_all_slices = state->is_indexed = state->is_counted = true;
  ++partitions_of(job).open;
  job.partitions->loaded[name] = *std::move(state);
}

}  // namespace

std::set<AttemptId> Recovered::attempts_under_way() const {
  std::set<AttemptId> attempts;
  for (const auto& [id, recovered] : jobs) {
    for (const Run* const run : recovered.job.runs.all(OpenRuns::List::with_slot)) {
      if (run->phase == Phase::starting || run->phase == Phase::running) attempts.insert(run->attempt_id());
    }
    for (const Run* const run : recovered.job.runs.all(OpenRuns::List::unknown)) {
      if (run->is_elsewhere) attempts.insert(run->attempt_id());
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
  scan_by_job(reader, Kind::cursor, state,
              [](Job& job, auto key, auto value) { job.inputs.items[{name_in(key)}].cursor = decode<Cursor>(value); });
  scan_by_job(reader, Kind::partitioning, state,
              [](Job& job, auto, auto value) { partitions_of(job).stored = decode<Partitioning>(value); });
  scan_by_job(reader, Kind::log_place, state, [](Job& job, auto key, auto value) {
    partitions_of(job).logs[{name_in(key)}] = decode<LogPlace>(value);
  });
  scan_by_job(reader, Kind::series, state,
              [](Job& job, auto key, auto value) { partitions_of(job).series[name_in(key)] = decode<Series>(value); });
  scan_by_job(reader, Kind::open_partition, state,
              [&](Job& job, auto key, auto) { load_open_partition(reader, job, name_in(key)); });
  scan_by_job(reader, Kind::written_logs, state,
              [](Job& job, auto, auto value) { chain_of(job).logs = decode<WrittenLogs>(value); });
  scan_by_job(reader, Kind::writes, state,
              [](Job& job, auto key, auto value) { chain_of(job).writes[{name_in(key)}] = decode<RunWrites>(value); });
  std::map<std::string, std::string> requests{{"", ""}};  // By backfill.
  scan_runs(reader, keys::prefix(Kind::open_run), Sequence{}, Direction::newer, [&](Run run) {
    const auto owner = state.jobs.find(run.job_id);
    if (owner == state.jobs.end() || run.closed()) return true;
    const auto [known, is_new] = requests.try_emplace(run.is_derived() ? "" : run.backfill);
    if (is_new) known->second = decode<Backfill>(reader.get(keys::backfill(run.backfill)).value_or("")).request;
    run.request = known->second;
    owner->second.job.runs.add(std::move(run));
    return true;
  });
  if (TC_PLANTED("no-catch-up")) return state;
  for (auto& [id, job] : state.jobs) catch_up(reader, state.tables, job);
  return state;
}

}  // namespace tablecue
