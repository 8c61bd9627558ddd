#pragma once

// The plain face of the actors, and the directory of their addresses.

#include <map>
#include <mutex>
#include <unordered_map>

#include "actors/runtime/runtime.h"
#include "connectors/targets/launcher.h"
#include "storage/queries/history.h"
#include "storage/queries/recovery.h"

namespace tablecue {

// Past this many, commits to further undeclared tables are only counted.
constexpr std::size_t max_undeclared_tables = 100'000;

// Every call is safe from any thread and returns without waiting for the disk. One that names something that does not
// exist throws a Refusal, and does not reply.
class Scheduler {
 public:
  Scheduler(Context& context, Runtime& runtime, Launcher& launcher, const Limits& limits);

  // The first call. Intake may begin once `on_durable` has been called.
  void start(Recovered recovered, const Config& config, const std::optional<std::string>& restore_note,
             std::function<void()> on_durable);

  void reload(const Config& config, std::function<void()> on_durable);

  void ingest(std::vector<Notice> notices, std::string_view source, std::function<void(const Tally&)> on_durable);

  void describe_table(const TableName& name, Reply<TableStatus> reply);
  void list_tables(const PageRequest& request, Reply<Page<TableStatus>> reply);
  void reset_table(const TableName& name, Reply<TableStatus> reply);

  void describe_job(const std::string& name, DescribeJob request);
  void list_jobs(const PageRequest& request, Reply<Page<JobStatus>> reply);
  void force(const std::string& job, Force request);
  void cancel_backfill(CancelBackfill request);
  void change_run(ChangeRun request);

  // Of a removed job too.
  JobId id_of(const std::string& job) const;
  std::vector<Watcher> watchers_of(const TableName& name) const;
  std::shared_ptr<const PartitionSpec> partition_by_of(JobId job) const;

  void forget_log_files(const TableName& name, ForgetLogFiles request);

 private:
  struct TableEntry {
    TableMailbox* mailbox{};
    bool is_followed{};  // It was readable when it was last told.
    bool declared{};
    std::string only_source{};
    std::vector<JobId> watchers{};
  };

  struct JobEntry {
    TriggerMailbox* mailbox{};
    bool removed{};
    std::shared_ptr<const JobSpec> spec{};
  };

  // All of these need the lock held.
  void apply(const Config& config, std::map<JobId, RecoveredJob>* recovered,
             const std::optional<std::string>& restore_note, std::function<void()> on_durable);
  std::vector<std::pair<TableMailbox*, Follow>> follows_for(const Config& config);
  std::map<JobId, ChainLinks> chains_for(const Config& config, const std::vector<JobId>& ids);
  TriggerMailbox& trigger_of(JobId job) const;
  TableEntry& table_entry(const TableName& name, Table stored = {});
  void add_job(Job job);
  JobId claim_job(const JobSpec& spec);
  const TableEntry& known_table(const TableName& name) const;
  JobId known_job(const std::string& name, bool even_if_removed) const;

  Context& context_;
  Runtime& runtime_;
  DispatcherMailbox& dispatcher_;

  mutable std::mutex mutex_;
  std::map<TableName, TableEntry> tables_;
  std::unordered_map<std::string_view, TableEntry*> table_index_;  // For intake, which has no use for the order.
  std::size_t declared_tables_{};
  std::map<JobId, JobEntry> jobs_;
  std::map<std::string, JobId> job_names_;
  std::map<JobId, std::set<TableName>> ever_written_;  // An announcement outlives an edit of its job.
};

}  // namespace tablecue
