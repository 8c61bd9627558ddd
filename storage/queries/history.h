#pragma once

// Pages of what has happened, for the API. A page token that cannot be read is a Refusal.

#include <string>
#include <vector>

#include "rules/trigger/job.h"
#include "rules/trigger/status.h"
#include "storage/records/journal.h"

namespace tablecue {

struct PageRequest {
  std::string token{};
  std::size_t limit{100};
};

// It may hold fewer items than asked for and still have a successor: one call reads a bounded number of records.
template <class Item>
struct Page {
  std::vector<Item> items{};
  std::string next_token{};  // Empty on the last page.
};

// For lists in order of name. A token is safe in a URL as it is.
std::string token_for_name(std::string_view name);
std::string name_in_token(const std::string& token);
// For lists whose token is the number of items before the page.
std::size_t offset_in_token(const std::string& token);

// Throws a Refusal if there is none.
Run known_run(const Reader& reader, const RunKey& key);

struct RunFilter {
  std::optional<JobId> job{};
  std::optional<RunState> state{};
  std::function<bool(JobId)> is_visible{[](JobId) { return true; }};
  std::function<bool(const Run&)> fits{};
};

// All but commits_of_run give the newest first.
Page<Run> list_runs(const Reader& reader, const RunFilter& filter, const PageRequest& request);
Page<Alert> list_alerts(const Reader& reader, const PageRequest& request,
                        const std::function<bool(const Alert&)>& fits = {});
Page<AuditEntry> list_audit(const Reader& reader, const std::function<bool(const AuditEntry&)>& fits,
                            const PageRequest& request);

struct Watcher {
  JobId id{};
  std::string name{};
  std::shared_ptr<const PartitionSpec> partition_by{};
};

// `watchers` are the jobs whose runs are searched.
Page<CommitEntry> commits_of_table(const Reader& reader, const TableName& table, const std::vector<Watcher>& watchers,
                                   const PageRequest& request,
                                   const std::function<bool(const LoggedCommit&)>& fits = {});

// Table by table, in the order of arrival. With its job's `partition_by`, only those of the run's partition.
Page<CommitEntry> commits_of_run(const Reader& reader, const Run& run, const PageRequest& request,
                                 const PartitionSpec* partition_by = nullptr);

// Both ends are included, and either may have no name.
struct PartitionRange {
  Partition from{};
  Partition to{};
  bool goes_by_window{};
};

// The last name first.
Page<PartitionState> list_partitions(const Reader& reader, JobId job, const PartitionRange& range,
                                     const PageRequest& request);

}  // namespace tablecue
