#pragma once

// The plain face of the actors, and the directory of their addresses.

#include <deque>
#include <map>
#include <mutex>

#include <boost/unordered/unordered_flat_set.hpp>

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
  struct TableDetails {
    std::shared_ptr<const TableSpec> followed{};
    std::shared_ptr<const FoundTable> found{};
    std::string only_source{};
  };
  struct TableEntry {
    TableMailbox* mailbox{};  // Null until it is needed: see mailbox_of.
    std::uint32_t reload{};   // The last that declared it.
    bool declared{};
    bool is_followed{};  // It was readable when it was last told.
    Rare<TableDetails> details{};
    std::vector<JobId> watchers{};  // Sorted.
  };
  using NamedTable = std::pair<const TableName, TableEntry>;
  // Lets a set of pointers be searched by name.
  struct ByName {
    using is_transparent = void;
    static std::string_view name_of(std::string_view name) { return name; }
    static std::string_view name_of(const NamedTable* table) { return table->first.value; }
    std::size_t operator()(const auto& key) const { return std::hash<std::string_view>{}(name_of(key)); }
    bool operator()(const auto& one, const auto& other) const { return name_of(one) == name_of(other); }
  };
  struct JobEntry {
    TriggerMailbox* mailbox{};
    std::uint32_t reload{};  // The last that defined it.
    bool is_configured{};
    std::shared_ptr<const JobSpec> spec{};
    std::shared_ptr<const ChainLinks> chain{};
  };
  // A Configure that has yet to be sent.
  struct Order {
    TriggerMailbox* to{};
    std::shared_ptr<const JobSpec> spec{};
    std::shared_ptr<const ChainLinks> chain{};
    std::vector<TableChanged> missed{};
  };
  struct Reload {
    std::deque<Order> orders{};
    std::function<void()> on_durable{};
    std::optional<std::string> restore_note{};
  };

  std::vector<std::pair<TableMailbox*, Follow>> apply_tables(const Config& config);
  void apply_job(JobId id, JobEntry& entry, const std::shared_ptr<const JobSpec>& spec);
  bool leaves_asleep(const RecoveredJob& stored, const JobEntry& entry);
  std::map<JobId, ChainLinks> chains_for(const Config& config, const std::vector<JobId>& ids);
  SetPools with_pools_in_force(Pools pools) const;
  JobId claim_job(const JobSpec& spec);
  void send_orders();

  // These need the lock held.
  void add_job(RecoveredJob& stored);
  NamedTable& table_entry(const TableName& name);
  TableMailbox& mailbox_of(NamedTable& table, Table stored = {});
  void describe(NamedTable& table, Reply<TableStatus> reply);
  TriggerMailbox& trigger_of(JobId job) const;
  std::vector<JobId> job_and_those_below(JobId job) const;
  std::vector<TriggerMailbox*> triggers_below(JobId job) const;
  NamedTable& known_table(const TableName& name) const;
  JobId known_job(const std::string& name, bool even_if_removed) const;

  Context& context_;
  Runtime& runtime_;
  DispatcherMailbox& dispatcher_;

  std::atomic<bool> is_draining_{};

  mutable std::mutex mutex_;
  std::map<TableName, TableEntry> tables_;
  boost::unordered_flat_set<NamedTable*, ByName, ByName> table_index_;  // For all that has no use for the order.
  std::size_t declared_tables_{};
  std::map<JobId, JobEntry> jobs_;
  JobNames job_names_;
  std::map<JobId, std::vector<JobId>> below_;  // Those that a job feeds, or whose gate it is.

  // For whoever reloads.
  std::uint32_t reloads_{};
  std::vector<NamedTable*> declared_;
  std::shared_ptr<const Pools> pools_;
  std::map<JobId, std::set<TableName>> ever_written_;  // An announcement outlives an edit of its job.
  std::deque<RecoveredJob> recovered_;                 // During the start, by id.
  std::optional<std::string> restore_note_;

  std::mutex orders_mutex_;
  std::deque<Reload> reloads_under_way_;
  std::size_t configuring_{};
};

}  // namespace tablecue
