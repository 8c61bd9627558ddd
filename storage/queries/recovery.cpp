#include "storage/queries/recovery.h"

#include <algorithm>

#include <boost/unordered/unordered_flat_map.hpp>

#include "base/seams.h"
#include "rules/chain/state.h"
#include "rules/trigger/sleep.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

using keys::Kind;

using TableViews = boost::unordered_flat_map<std::string_view, const TableView*, std::hash<std::string_view>>;

// A trigger learns where its tables stand by a refresh. From the logs it needs only the first change after each
// cursor, which dates `ready`, and while a range is opening, the versions that may start it.
std::vector<TableChanged> missed_changes(const Reader& reader, const Job& job) {
  std::vector<TableChanged> missed;
  const Trigger& trigger = job.trigger;
  for (const auto& input : job.inputs.items) {
    const TableName& name = input.first;
    const Cursor& cursor = input.second.cursor;
    const TableView& head = input.second.view;
    if (!cursor.joined || head.record <= cursor.seen) continue;
    bool needs_first_change = (!trigger.ready || !trigger.node_ready.empty()) && head.last_change() > cursor.seen;
    std::optional<Version> lowest = cursor.first_version;
    if (!needs_first_change && !cursor.opening) continue;

    scan_log(reader, name, Sequence{cursor.seen.value + 1}, Direction::newer, [&](const LogEntry& entry) {
      const Position& position = entry.table.view.position;
      if (position.life != head.position.life) return true;
      const auto version = entry.record.lowest_data_version(position.life);
      const bool first_change = needs_first_change && entry.table.view.last_change() > cursor.seen;
      const bool lower = cursor.opening && version && (!lowest || *version < *lowest);
      if (first_change || lower) missed.push_back({name, entry.table.view, version});
      if (first_change) needs_first_change = false;
      if (lower) lowest = version;
      return needs_first_change || cursor.opening;
    });
  }
  std::ranges::sort(missed, {}, [](const TableChanged& change) { return change.view.record; });
  return missed;
}

// Walks the records of one kind beside the jobs, so that only one job at a time has to be whole.
class RecordsByJob {
 public:
  RecordsByJob(const Reader& reader, Kind kind)
      : at_(reader.iterate(keys::prefix(kind))), is_valid_(at_->seek_at_or_after(keys::prefix(kind))) {}

  // Jobs come in order of id. Only a repair leaves a record without its job, which starts afresh.
  void read(JobId job, auto take) {
    for (; is_valid_; is_valid_ = at_->next()) {
      const JobId owner{keys::first_number_of(at_->key())};
      if (owner > job) return;
      if (owner == job) take(at_->key(), at_->value());
    }
  }

 private:
  std::unique_ptr<KeyIterator> at_;
  bool is_valid_;
};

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

std::map<JobId, OpenRuns> open_runs(const Reader& reader) {
  std::map<JobId, OpenRuns> runs;
  std::map<std::string, std::string> requests{{"", ""}};  // By backfill.
  scan_runs(reader, keys::prefix(Kind::open_run), Sequence{}, Direction::newer, [&](Run run) {
    if (run.closed() || !reader.get(keys::job(run.job_id))) return true;
    const auto [known, is_new] = requests.try_emplace(run.is_derived() ? "" : run.backfill);
    if (is_new) known->second = decode<Backfill>(reader.get(keys::backfill(run.backfill)).value_or("")).request;
    run.request = known->second;
    OpenRuns& of_job = runs[run.job_id];
    of_job.add(std::move(run));
    return true;
  });
  return runs;
}

class JobLoader {
 public:
  explicit JobLoader(const Reader& reader) : reader_(reader) {}

  // In order of id.
  Job load(JobRecord record) {
    const JobId id = record.id;
    Job job{std::move(record)};
    triggers_.read(id, [&](auto, auto value) { job.trigger = decode<Trigger>(value); });
    cursors_.read(id, [&](auto key, auto value) { job.inputs.items[{name_in(key)}].cursor = decode<Cursor>(value); });
    partitionings_.read(id, [&](auto, auto value) { partitions_of(job).stored = decode<Partitioning>(value); });
    log_places_.read(id,
                     [&](auto key, auto value) { partitions_of(job).logs[{name_in(key)}] = decode<LogPlace>(value); });
    series_.read(id, [&](auto key, auto value) { partitions_of(job).series[name_in(key)] = decode<Series>(value); });
    open_partitions_.read(id, [&](auto key, auto) { load_open_partition(reader_, job, name_in(key)); });
    written_logs_.read(id, [&](auto, auto value) { chain_of(job).logs = decode<WrittenLogs>(value); });
    writes_.read(id, [&](auto key, auto value) { chain_of(job).writes[{name_in(key)}] = decode<RunWrites>(value); });
    if (auto runs = runs_.extract(id)) job.runs = std::move(runs.mapped());
    return job;
  }

 private:
  const Reader& reader_;
  RecordsByJob triggers_{reader_, Kind::trigger};
  RecordsByJob cursors_{reader_, Kind::cursor};
  RecordsByJob partitionings_{reader_, Kind::partitioning};
  RecordsByJob log_places_{reader_, Kind::log_place};
  RecordsByJob series_{reader_, Kind::series};
  RecordsByJob open_partitions_{reader_, Kind::open_partition};
  RecordsByJob written_logs_{reader_, Kind::written_logs};
  RecordsByJob writes_{reader_, Kind::writes};
  std::map<JobId, OpenRuns> runs_{open_runs(reader_)};
};

RecoveredJob caught_up(const Reader& reader, const TableViews& views, Job job) {
  RecoveredJob recovered{job.record.id, job.record.name, job.record.removed};
  for (auto& [table, input] : job.inputs.items) {
    if (const auto found = views.find(table.value); found != views.end()) input.view = *found->second;
  }
  if (!TC_PLANTED("no-catch-up")) recovered.missed = missed_changes(reader, job);
  if (!recovered.missed.empty() || !has_nothing_to_do(job)) {
    for (auto& [table, input] : job.inputs.items) input.view = {};
    recovered.job = std::make_unique<Job>(std::move(job));
    return recovered;
  }
  for (const auto& [table, input] : job.inputs.items) {
    if (input.cursor.joined) recovered.watched.push_back(table);
  }
  recovered.asleep = encode_to_keep(put_to_sleep(std::move(job)));
  return recovered;
}

}  // namespace

std::set<AttemptId> Recovered::attempts_under_way() const {
  std::set<AttemptId> attempts;
  for (const RecoveredJob& recovered : jobs) {
    if (!recovered.job) continue;
    for (const Run* const run : recovered.job->runs.all(OpenRuns::List::with_slot)) {
      if (run->phase == Phase::starting || run->phase == Phase::running) attempts.insert(run->attempt_id());
    }
    for (const Run* const run : recovered.job->runs.all(OpenRuns::List::unknown)) {
      if (run->is_elsewhere) attempts.insert(run->attempt_id());
    }
  }
  return attempts;
}

Recovered recover(const Reader& reader) {
  Recovered state;
  scan_tables(reader, [&](TableName name, Table table) {
    state.tables.emplace_front(std::move(name), std::move(table));
    return true;
  });
  TableViews views(state.tables.size());
  for (const auto& [name, table] : state.tables) views.emplace(name.value, &table.view);
  JobLoader loader(reader);
  scan(reader, keys::prefix(Kind::job), [&](std::string_view, std::string_view value) {
    state.jobs.push_back(caught_up(reader, views, loader.load(decode<JobRecord>(value))));
    return true;
  });
  return state;
}

}  // namespace tablecue
