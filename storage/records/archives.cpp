#include "storage/records/archives.h"

#include "rules/chain/chain.h"
#include "rules/partition/partition.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"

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

Batch StoredTableArchive::finish(const Table& table, const LogRecord& record) && {
  Batch batch;
  batch.writes.reserve(written_.size() + 1);
  for (auto& [key, value] : written_) batch.put(key, std::move(value));
  if (table.view.record == record.sequence)
    batch.put(keys::log(table_, record.sequence), encode_log_entry(table, record));
  return batch;
}

std::optional<std::string> StoredTableArchive::get(const std::string& key) const {
  const auto found = written_.find(key);
  return found != written_.end() ? found->second : journal_.get_latest(key);
}

std::optional<Run> StoredRunArchive::find_run(const RunKey& key) const {
  const auto bytes = journal_.get_latest(keys::run(key));
  return bytes ? std::optional(decode<Run>(*bytes)) : std::nullopt;
}

bool StoredRunArchive::load_partition(JobId job, const std::string& name, PartitionState& into) const {
  const auto bytes = journal_.get_latest(keys::partition(job, name));
  if (bytes) into = decode<PartitionState>(*bytes);
  return bytes.has_value();
}

bool StoredRunArchive::load_backfill(const std::string& id, Backfill& into) const {
  const auto bytes = journal_.get_latest(keys::backfill(id));
  if (bytes) into = decode<Backfill>(*bytes);
  return bytes.has_value();
}

Batch batch_of(const Step& step) {
  const Job& job = step.job;
  const Effects& effects = step.effects;
  Batch batch;
  if (effects.save_record) batch.put(keys::job(job.record.id), encode(job.record));
  if (effects.save_trigger) batch.put(keys::trigger(job.record.id), encode(job.trigger));
  const JobId id = job.record.id;
  if (effects.save_partitioning) batch.put(keys::partitioning(id), encode(job.partitions->stored));
  for (const auto& state : effects.save_partitions) {
    const std::string& name = state->partition.name;
    batch.put(keys::partition(id, name), encode(*state));
    batch.writes.push_back(
        {keys::open_partition(id, name), state->is_open() ? std::optional<std::string>("") : std::nullopt});
  }
  if (effects.save_backfill) batch.put(keys::backfill(effects.save_backfill->id), encode(*effects.save_backfill));
  if (effects.save_writes) batch.put(keys::writes(id), encode(job.chain->writes));
  for (const auto& [key, run] : effects.save_runs) {
    batch.put(keys::run(key), encode(run));
    // Every run is first saved in this state. Writing its indexes again is harmless.
    if (run.attempt == 1 && run.state == RunState::queued) {
      batch.put(keys::run_order(run.number), key.value);
      batch.put(keys::job_run(run.job_id, run.number), key.value);
      batch.put(keys::open_run(run.number), key.value);
    }
    if (run.closed()) batch.erase(keys::open_run(run.number));
  }
  for (const Alert& alert : effects.alerts) {
    batch.put(keys::alert(alert.number), encode(alert));
    if (job.tells_of(alert.occasion())) batch.put(keys::delivery(alert.number), encode(Delivery{}));
  }
  return batch;
}

}  // namespace tablecue
