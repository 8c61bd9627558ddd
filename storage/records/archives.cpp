#include "storage/records/archives.h"

#include "rules/chain/state.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"
#include "storage/records/scan.h"

namespace tablecue {

std::optional<Life> StoredTableArchive::life_of_id(std::string_view id) const {
  if (const auto memory = was_read_ ? read_memory(name_of_id(id)) : std::nullopt) return memory->life;
  const auto bytes = get(keys::commit_id(table_, id));
  return bytes ? std::optional(decode<StoredId>(*bytes).life) : std::nullopt;
}

void StoredTableArchive::remember_id(std::string_view id, Life life) {
  written_[keys::commit_id(table_, id)] = encode(StoredId{now_, life});
}

std::vector<std::uint64_t> StoredTableArchive::partitions_of_id(std::string_view id) const {
  const auto bytes = get(keys::commit_id(table_, id));
  return bytes ? decode<StoredId>(*bytes).partitions : std::vector<std::uint64_t>();
}

void StoredTableArchive::remember_partitions(std::string_view id, Life life, std::vector<std::uint64_t> partitions) {
  written_[keys::commit_id(table_, id)] = encode(StoredId{now_, life, std::move(partitions)});
}

bool StoredTableArchive::is_retired(std::string_view table_id) const {
  return get(keys::retired(table_, table_id)).has_value();
}

void StoredTableArchive::retire(std::string_view table_id) { written_.try_emplace(keys::retired(table_, table_id)); }

VersionSet StoredTableArchive::old_versions(Life life, Version block) const {
  const auto bytes = get(keys::old_versions(table_, life, block));
  return bytes ? decode<VersionSet>(*bytes) : VersionSet{};
}

void StoredTableArchive::save_old_versions(Life life, Version block, const VersionSet& versions) {
  written_[keys::old_versions(table_, life, block)] = encode(versions);
}

std::optional<LogFileMemory> StoredTableArchive::log_file(Version version) const {
  const auto bytes = get(keys::log_file(table_, version));
  return bytes ? std::optional(decode<StoredLogFile>(*bytes).memory) : std::nullopt;
}

void StoredTableArchive::remember_log_file(Version version, const LogFileMemory& memory) {
  written_[keys::log_file(table_, version)] = encode(StoredLogFile{now_, memory});
}

std::optional<ReadMemory> StoredTableArchive::read_memory(std::string_view name) const {
  const auto bytes = get(keys::read(table_, name));
  return bytes ? std::optional(decode<StoredRead>(*bytes).memory) : std::nullopt;
}

void StoredTableArchive::remember_read(std::string_view name, ReadMemory memory) {
  written_[keys::read(table_, name)] = encode(StoredRead{now_, memory});
}

std::optional<Life> StoredTableArchive::life_of_notice(std::string_view name) const {
  const auto bytes = get(keys::notice(table_, name));
  return bytes ? std::optional(decode<StoredId>(*bytes).life) : std::nullopt;
}

void StoredTableArchive::remember_notice(std::string_view name, Life life) {
  written_[keys::notice(table_, name)] = encode(StoredId{now_, life});
}

void StoredTableArchive::remember_file(Life life, Sequence sequence, const DataFile& file) {
  batch_.put(keys::file(table_, life, file.path, sequence), encode(file));
}

void StoredTableArchive::remember_partition(const std::string& key, const KnownPartition& partition) {
  if (partition.digest == 0) return batch_.erase(keys::known_partition(table_, key));
  batch_.put(keys::known_partition(table_, key), encode(partition));
}

Loadable StoredTableArchive::loadable() const { return decode<Loadable>(get(keys::loadable(table_)).value_or("")); }

void StoredTableArchive::remember_loadable(const Loadable& loadable) {
  written_[keys::loadable(table_)] = encode(loadable);
}

Batch StoredTableArchive::finish(const Table& table, const LogRecord& record) && {
  Batch batch = std::move(batch_);
  batch.writes.reserve(batch.writes.size() + written_.size() + 1);
  for (auto& [key, value] : written_) batch.put(key, std::move(value));
  if (table.view.record == record.sequence)
    batch.put(keys::log(table_, record.sequence), encode_log_entry(table, record));
  return batch;
}

std::optional<std::string> StoredTableArchive::get(const std::string& key) const {
  const auto found = written_.find(key);
  return found != written_.end() ? found->second : journal_.get_latest(key);
}

bool StoredKnownTable::has_id(std::string_view id) const {
  const auto memory = StoredTableArchive(journal_, table_, {}).read_memory(name_of_id(id));
  return memory && memory->life == life_;
}

std::uint64_t StoredKnownTable::digest_of(const std::string& partition) const {
  return decode<KnownPartition>(journal_.durable().get(keys::known_partition(table_, partition)).value_or("")).digest;
}

KnownPartitions StoredKnownTable::partitions_after(const std::string& partition) const {
  return tablecue::partitions_after(journal_.durable(), table_, partition);
}

Loadable StoredJobArchive::loadable(const TableName& table) const {
  return decode<Loadable>(journal_.get_latest(keys::loadable(table)).value_or(""));
}

std::optional<Run> StoredJobArchive::find_run(const RunKey& key) const {
  return decode_if_any<Run>(journal_.get_latest(keys::run(key)));
}

std::optional<PartitionState> StoredJobArchive::find_partition(JobId job, const std::string& name) const {
  return decode_if_any<PartitionState>(journal_.get_latest(keys::partition(job, name)));
}

std::optional<Pass> StoredJobArchive::find_pass(JobId job, const std::string& partition, const TableName& table) const {
  return decode_if_any<Pass>(journal_.get_latest(keys::pass(job, partition, table)));
}

std::optional<Slice> StoredJobArchive::find_slice(JobId job, const std::string& partition,
                                                  const TableName& table) const {
  return decode_if_any<Slice>(journal_.get_latest(keys::slice(job, partition, table)));
}

std::optional<Backfill> StoredJobArchive::find_backfill(const std::string& id) const {
  return decode_if_any<Backfill>(journal_.get_latest(keys::backfill(id)));
}

std::optional<BackfillCancel> StoredJobArchive::find_cancel(const std::string& backfill) const {
  return decode_if_any<BackfillCancel>(journal_.get_latest(keys::backfill_cancel(backfill)));
}

Ranges StoredJobArchive::ranges_of_backfill(const std::string& id) const {
  return decode<BackfillRanges>(journal_.get_latest(keys::backfill_ranges(id)).value_or("")).tables;
}

Batch batch_of(const Step& step) {
  const Job& job = step.job;
  const JobId id = job.record.id;
  const Effects& effects = step.effects;
  Batch batch;
  if (effects.save_record) batch.put(keys::job(id), encode(job.record));
  if (effects.save_trigger) batch.put(keys::trigger(id), encode(job.trigger));
  for (const TableName& table : effects.save_cursors) {
    batch.put(keys::cursor(id, table), encode(job.inputs.items.at(table).cursor));
  }
  if (effects.save_partitioning) batch.put(keys::partitioning(id), encode(job.partitions->stored));
  for (const TableName& table : effects.save_log_places) {
    batch.put(keys::log_place(id, table), encode(job.partitions->logs.at(table)));
  }
  for (const PartitionState& state : effects.save_partitions) {
    const std::string& name = state.partition.name;
    batch.put(keys::partition(id, name), encode(state));
    if (state.is_open() && !state.is_indexed) batch.put(keys::open_partition(id, name), "");
    if (!state.is_open() && state.is_indexed) batch.erase(keys::open_partition(id, name));
    for (const auto& [table, slice] : state.slices) batch.put(keys::slice(id, name, table), encode(slice));
  }
  for (const auto& [place, slice] : effects.save_shared_slices)
    batch.put(keys::slice(id, place.first, place.second), encode(slice));
  for (const std::string& name : effects.save_series) {
    const auto& known = job.partitions->series;
    known.contains(name) ? batch.put(keys::series(id, name), encode(known.at(name)))
                         : batch.erase(keys::series(id, name));
  }
  if (!effects.cancelled_backfill.empty())
    batch.put(keys::backfill_cancel(effects.cancelled_backfill), encode(BackfillCancel{step.now.instant}));
  if (const auto& backfill = effects.save_backfill) {
    batch.put(keys::backfill(backfill->id), encode(*backfill));
    batch.put(keys::backfill_ranges(backfill->id), encode(BackfillRanges{effects.backfill_ranges}));
  }
  for (const auto& [place, pass] : effects.save_passes)
    batch.put(keys::pass(id, place.first, place.second), encode(pass));
  if (effects.save_written_logs) batch.put(keys::written_logs(id), encode(job.chain->logs));
  for (const RunKey& run : effects.save_writes) {
    const auto writes = job.chain->writes.find(run);
    writes == job.chain->writes.end() ? batch.erase(keys::writes(id, run))
                                      : batch.put(keys::writes(id, run), encode(writes->second));
  }
  for (const RunKey& key : effects.new_runs) {
    const Run& run = effects.save_runs.at(key);
    const Sequence number = run.number;
    for (const Claimant& claimant : run.origin.claimants) {
      if (run.is_derived()) batch.put(keys::numbered(keys::derived_runs(claimant.backfill), number), key.value);
    }
    batch.put(keys::run_order(number), key.value);
    batch.put(keys::job_run(id, number), key.value);
    batch.put(keys::open_run(number), key.value);
  }
  for (const auto& [key, run] : effects.save_runs) {
    batch.put(keys::run(key), encode(run));
    if (run.closed()) batch.erase(keys::open_run(run.number));
  }
  if (effects.act) batch.put(keys::audit(effects.act->number), encode(*effects.act));
  for (const Alert& alert : effects.alerts) {
    batch.put(keys::alert(alert.number), encode(alert));
    if (job.tells_of(alert.occasion())) batch.put(keys::delivery(alert.number), encode(Delivery{}));
  }
  return batch;
}

}  // namespace tablecue
