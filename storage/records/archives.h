#pragma once

// The journal as the rules see it, and their results as batches.

#include <unordered_map>

#include "rules/table/reading.h"
#include "rules/trigger/step.h"
#include "storage/records/journal.h"

namespace tablecue {

// Serves one request to one table, and gathers its writes.
class StoredTableArchive final : public ReadArchive {
 public:
  // For a table that `was_read`, life_of_id knows the ids from its readings too.
  StoredTableArchive(const Journal& journal, const TableName& table, Instant now, bool was_read = false)
      : journal_(journal), table_(table), now_(now), was_read_(was_read) {}

  std::optional<Life> life_of_id(std::string_view id) const override;
  void remember_id(std::string_view id, Life life) override;
  std::vector<std::uint64_t> partitions_of_id(std::string_view id) const override;
  void remember_partitions(std::string_view id, Life life, std::vector<std::uint64_t> partitions) override;
  bool is_retired(std::string_view table_id) const override;
  void retire(std::string_view table_id) override;
  VersionSet old_versions(Life life, Version block) const override;
  void save_old_versions(Life life, Version block, const VersionSet& versions) override;
  void remember_file(Life life, Sequence sequence, const DataFile& file) override;
  std::optional<LogFileMemory> log_file(Version version) const override;
  void remember_log_file(Version version, const LogFileMemory& memory) override;
  std::optional<ReadMemory> read_memory(std::string_view name) const override;
  void remember_read(std::string_view name, ReadMemory memory) override;
  void remember_partition(const std::string& key, const KnownPartition& partition) override;
  Loadable loadable() const override;
  void remember_loadable(const Loadable& loadable) override;
  std::optional<Life> life_of_notice(std::string_view name) const override;
  void remember_notice(std::string_view name, Life life) override;

  // All that the request has to store.
  Batch finish(const Table& table, const LogRecord& record) &&;

 private:
  std::optional<std::string> get(const std::string& key) const;

  const Journal& journal_;
  const TableName& table_;
  Instant now_;
  bool was_read_;
  std::unordered_map<std::string, std::string> written_;
  Batch batch_;  // What the request never reads back.
};

// It sees the partitions that are durable.
class StoredKnownTable final : public KnownTable {
 public:
  StoredKnownTable(const Journal& journal, TableName table, Life life)
      : journal_(journal), table_(std::move(table)), life_(life) {}

  bool has_id(std::string_view id) const override;
  std::uint64_t digest_of(const std::string& partition) const override;
  KnownPartitions partitions_after(const std::string& partition) const override;

 private:
  const Journal& journal_;
  TableName table_;
  Life life_;
};

class StoredJobArchive final : public JobArchive {
 public:
  explicit StoredJobArchive(Journal& journal) : journal_(journal) {}

  std::optional<Run> find_run(const RunKey& key) const override;
  std::optional<PartitionState> find_partition(JobId job, const std::string& name) const override;
  std::optional<Slice> find_slice(JobId job, const std::string& partition, const TableName& table) const override;
  std::optional<Backfill> find_backfill(const std::string& id) const override;
  std::optional<BackfillCancel> find_cancel(const std::string& backfill) const override;
  Ranges ranges_of_backfill(const std::string& id) const override;
  std::optional<Pass> find_pass(JobId job, const std::string& partition, const TableName& table) const override;
  Loadable loadable(const TableName& table) const override;
  Sequence next_sequence() override { return journal_.next_sequence(); }

 private:
  Journal& journal_;
};

// All that the step has to store.
Batch batch_of(const Step& step);

}  // namespace tablecue
