#pragma once

// Who may say what to whom.
//
//   Scheduler ─ Deliver ─► table ─ Changed, View ─► trigger ─ Start, Cancel, Release ─► dispatcher ─► launcher
//                            ▲─────── Refresh ─────────┘ ▲──── LimitReached, Permitted, Started, Ended ─────┘
//
//   trigger ─ Drain ─► upstream trigger ─ Drained ─► trigger       trigger ─ Deliver ─► table ─ Announced ─► trigger
//
//   trigger ─ Passed ─► each trigger that names it under `passed`
//
//   Scheduler ─ Follow ─► table ─ ReadOrder ─► LogReads ─ ReadDone ─► table

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <variant>
#include <vector>

#include "actors/runtime/reply.h"
#include "rules/run/forcing.h"
#include "rules/run/pools.h"
#include "rules/run/rulings.h"
#include "rules/table/reading.h"
#include "rules/trigger/status.h"
#include "rules/trigger/trigger.h"

namespace tablecue {

// An actor's address. It lasts as long as the runtime. A send returns once the message is in the mailbox, so two sends
// that are ordered, even on different threads, arrive in that order.
template <class Message>
class Mailbox {
 public:
  virtual ~Mailbox() = default;
  virtual void send(Message message) = 0;
  // Has the actor take it on this thread. Only before anything is sent to that actor.
  virtual void prime(Message message) = 0;
  virtual void send_after(Duration delay, Message message) = 0;
  // When the wall clock shows that time, however it is set meanwhile.
  virtual void send_at(WallTime time, Message message) = 0;
};

struct TableMessage;
struct TriggerMessage;
struct DispatcherMessage;
using TableMailbox = Mailbox<TableMessage>;
using TriggerMailbox = Mailbox<TriggerMessage>;
using DispatcherMailbox = Mailbox<DispatcherMessage>;

// An operator's request, to be stored with what it does. Null for any other.
using Act = std::shared_ptr<const AuditEntry>;

// To a table ----------------------------------------------------------------------------------------------------------

// One request's notices for this table.
struct Deliver {
  std::vector<Notice> notices{};
  std::string source{};
  std::string only_source{};
  std::function<void(const Tally&)> on_durable{};
  Act act{};
};

// Asks for a View now, and for one Changed at the next change: see rules/table/watchers.h.
struct Refresh {
  JobId job{};
  TriggerMailbox* watcher{};
  Interest interest{};
  bool is_in_chain{};
};

// The same, for a job that has the table's view already.
struct Watch {
  JobId job{};
  TriggerMailbox* watcher{};
};

struct Unwatch {
  JobId job{};
};

struct DescribeTable {
  bool declared{};
  Reply<TableStatus> reply{};
  std::shared_ptr<const FoundTable> found{};
};

// From retention.
struct ForgetLogFiles {
  std::vector<Version> versions{};
  Instant cutoff{};
};

// From the configuration, for a table that is readable or has been.
struct Follow {
  std::shared_ptr<const TableSpec> spec{};  // Null if it is not readable.
  Duration max_read_failure{};
};

struct ReadDue {
  Instant at{};
};

// The last reading is durable.
struct ReadStored {};

struct ReadDone {
  std::shared_ptr<Reading> reading{};  // By pointer, which keeps every message to a table small.
  Duration took{};
};

// The reading under way waits for a server that does not answer.
struct ReadStalled {
  std::string cause{};
};

struct TableMessage {
  std::variant<Deliver, Refresh, Watch, Unwatch, DescribeTable, ForgetLogFiles, Follow, ReadDue, ReadDone, ReadStored,
               ReadStalled>
      body{};
};

// To a trigger --------------------------------------------------------------------------------------------------------

struct ChainLinks {
  Neighbours neighbours{};
  std::map<JobId, TriggerMailbox*> upstream{};
  std::map<TableName, TableMailbox*> written{};  // Now or earlier.
  std::vector<TriggerMailbox*> gated{};          // The jobs that name it under `passed`.
  bool operator==(const ChainLinks&) const = default;
};

// Handled before any other message.
struct Configure {
  std::shared_ptr<const JobSpec> spec{};      // Null removes the job.
  std::shared_ptr<const ChainLinks> chain{};  // Null for a job that is in no chain.
  std::vector<TableChanged> missed{};         // In the first message only,
  std::optional<std::string> restore_note{};  // as is this: see DataDirectory::restore_note.
  std::function<void()> on_durable{};
};

// In place of the first Configure, for a job that a start leaves asleep. Its tables are told to Watch.
struct SleepOn {
  std::shared_ptr<const JobSpec> spec{};
};

struct Changed {
  TableChanged change{};
  bool is_counted{};  // In SharedActivity, until the job has taken it.
};

// The answer to a Refresh.
struct View {
  TableName table{};
  TableView view{};
};

// To itself: for the next step of long work, once the last is durable, or for the messages that had to wait.
struct Continue {
  bool is_for_task{};
};

// See rules/chain/chain.h.
struct Drain {
  JobId asker{};
  TriggerMailbox* reply_to{};
  Wait wait{};
};

struct Drained {
  JobId upstream{};
  Wait wait{};
};

struct Announced {
  RunKey run{};
  TableName table{};
};

struct Wake {
  Instant at{};
};

// By the wall clock, to a trigger or the dispatcher.
struct Tick {
  WallTime at{};
};

// See on_gate_passed.
struct Passed {
  std::string partition{};
};

// The attempt was not launched. Once it is Permitted, and stored as starting, it is sent to the dispatcher again.
struct LimitReached {
  AttemptId id{};
  std::string limit{};
  Phase phase{};  // Of the run, as the dispatcher knows it.
};

struct Permitted {
  AttemptId id{};
};

struct Started {
  AttemptId id{};
};

struct Reported {
  AttemptId id{};
  Remote remote{};
};

struct Ended {
  AttemptId id{};
  Outcome outcome{};
};

// See on_node_report.
struct NodeReport {
  AttemptId id{};
  std::optional<Outcome> outcome{};
};

struct DescribeJob {
  Reply<JobStatus> reply{};
  std::string partition{};  // Unless it is empty, the reasons are those of this partition.
};

struct SetPaused {
  bool paused{};
  Reply<JobStatus> reply{};
  Act act{};
  std::optional<std::string> only_if_by{};  // See set_paused.
};

struct Force {
  ForceRequest request{};
  Reply<Forced> reply{};
  Act act{};
};

struct CancelBackfill {
  std::string id{};
  Reply<bool> reply{};
  Act act{};
};

struct DescribeBackfill {
  std::string id{};
  Reply<BackfillWork> reply{};
};

struct ChangeRun {
  enum class Action { retry, cancel, resolve };

  RunKey key{};
  Action action{};
  Ruling ruling{};  // For resolve.
  Reply<Run> reply{};
  Act act{};
};

struct TriggerMessage {
  std::variant<Configure, SleepOn, Changed, View, Continue, Drain, Drained, Announced, Wake, Tick, Passed, LimitReached,
               Permitted, Started, Reported, Ended, NodeReport, DescribeJob, SetPaused, Force, CancelBackfill,
               DescribeBackfill, ChangeRun>
      body{};
};

// To the dispatcher, only once the batch that causes them is durable --------------------------------------------------

// The first message. These commands may be running already, so they get their permits before any other.
struct Reserve {
  std::set<AttemptId> commands{};
};

struct Start {
  Run run{};
  TriggerMailbox* owner{};
  bool is_resumed{};  // An earlier process had it.
};

struct Cancel {
  AttemptId id{};
};

// The attempt is over.
struct Release {
  AttemptId id{};
};

// Until the first, no pool has a free slot. By then, each attempt that an earlier process had is in its place.
struct SetPools {
  std::shared_ptr<const Pools> pools{};
};

struct DescribePools {
  Reply<std::vector<PoolStatus>> reply{};
};

// No more commands start. The reply is how many still run.
struct DrainCommands {
  Reply<std::size_t> reply{};
};

// From the dispatcher to itself.
struct LookAgain {};

struct DispatcherMessage {
  std::variant<Reserve, Start, Cancel, Release, LookAgain, SetPools, DescribePools, DrainCommands, Tick> body{};
};

}  // namespace tablecue
