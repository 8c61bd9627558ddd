#pragma once

// The plain face of the actors, and the directory of their addresses.

#include <deque>
#include <map>
#include <mutex>
#include <unordered_map>

#include "actors/runtime/runtime.h"
#include "connectors/targets/launcher.h"
#include "rules/definition/job_names.h"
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

  // One at a time. Only the jobs and tables whose definitions differ hear of it, and intake goes on meanwhile.
  void reload(const Config& config, std::function<void()> on_durable);
  // Before a reload: makes each job that has not changed the very one that is in force.
  void share_unchanged(Config& config) const;

  void ingest(std::vector<Notice> notices, std::string_view source, std::function<void(const Tally&)> on_durable);

  void describe_table(const TableName& name, Reply<TableStatus> reply);
  // Those whose names hold `search`, which is in lower case.
  void list_tables(const PageRequest& request, std::string_view search, Reply<Page<TableStatus>> reply);
  void reset_table(const TableName& name, Reply<TableStatus> reply, Act act = {});

  void describe_job(const std::string& name, DescribeJob request);
  void set_paused(const std::string& name, SetPaused request);
  void list_jobs(const PageRequest& request, Reply<Page<JobStatus>> reply);
  void force(const std::string& job, Force request);
  // These two go to the backfill's job, and then to each below it, upstream first. So no work slips between them.
  void cancel_backfill(CancelBackfill request);
  void describe_backfill(const std::string& id, Reply<BackfillWork> reply);
  void change_run(ChangeRun request);
  void describe_pools(DescribePools request) { dispatcher_.send({std::move(request)}); }

  void drain_commands(DrainCommands request);
  void take_report(NodeReport report);

  // Of a removed job too.
  JobId id_of(const std::string& job) const;
  // Of the job, and of all that it feeds or is a gate of, however far down.
  std::vector<std::string> names_below(const std::string& job) const;
  std::vector<Watcher> watchers_of(const TableName& name) const;
  std::shared_ptr<const PartitionSpec> partition_by_of(JobId job) const;

  void forget_log_files(const TableName& name, ForgetLogFiles request);

 private:
  struct TableEntry {
    TableMailbox* mailbox{};
    std::uint32_t reload{};  // The last that declared it.
    bool declared{};
    bool is_followed{};  // It was readable when it was last told.
    std::shared_ptr<const TableSpec> followed{};
    std::shared_ptr<const FoundTable> found{};
    std::string only_source{};
    std::set<JobId> watchers{};
  };
  struct JobEntry {
    TriggerMailbox* mailbox{};
    std::uint32_t reload{};  // The last that defined it.
    bool is_configured{};
    std::shared_ptr<const JobSpec> spec{};
    std::shared_ptr<const ChainLinks> chain{};
  };
  // A message to a job, or else a batch of stored definitions.
  struct Order {
    TriggerMailbox* to{};
    Configure request{};
    Batch batch{};
  };
  struct Reload {
    std::deque<Order> orders{};
    std::function<void()> on_durable{};
  };

  std::vector<std::pair<TableMailbox*, Follow>> apply_tables(const Config& config);
  Order apply_job(JobId id, JobEntry& entry, const std::shared_ptr<const JobSpec>& spec);
  std::map<JobId, ChainLinks> chains_for(const Config& config, const std::vector<JobId>& ids);
  SetPools with_pools_in_force(Pools pools) const;
  JobId claim_job(const JobSpec& spec);
  void send_orders();

  // These need the lock held.
  void add_job(Job job);
  TableEntry& table_entry(const TableName& name, Table stored = {});
  TriggerMailbox& trigger_of(JobId job) const;
  std::vector<JobId> job_and_those_below(JobId job) const;
  std::vector<TriggerMailbox*> triggers_below(JobId job) const;
  const TableEntry& known_table(const TableName& name) const;
  JobId known_job(const std::string& name, bool even_if_removed) const;

  Context& context_;
  Runtime& runtime_;
  DispatcherMailbox& dispatcher_;

  std::atomic<bool> is_draining_{};

  mutable std::mutex mutex_;
  std::map<TableName, TableEntry> tables_;
  std::unordered_map<std::string_view, TableEntry*> table_index_;  // For intake, which has no use for the order.
  std::size_t declared_tables_{};
  std::map<JobId, JobEntry> jobs_;
  JobNames job_names_;
  std::map<JobId, std::vector<JobId>> below_;  // Those that a job feeds, or whose gate it is.

  // For whoever reloads.
  std::uint32_t reloads_{};
  std::vector<TableEntry*> declared_;
  std::shared_ptr<const Pools> pools_;
  std::map<JobId, std::set<TableName>> ever_written_;  // An announcement outlives an edit of its job.
  std::map<JobId, std::vector<TableChanged>> missed_;
  std::optional<std::string> restore_note_;

  std::mutex orders_mutex_;
  std::deque<Reload> reloads_under_way_;
  std::size_t configuring_{};
};

}  // namespace tablecue
