#pragma once
// The state of a job that feeds jobs, or is fed by them. Only the writes and their logs are stored.

#include <set>

#include "rules/calendar/calendar.h"
#include "rules/chain/wait.h"
#include "rules/run/run.h"

namespace tablecue {

// What one run writes to one table.
struct Write {
  TableName table{};
  Sequence after{};                      // Earlier records of the table's log are not this run's.
  std::optional<Commit> announcement{};  // Kept until the table has stored it.
  bool is_seen{};

  bool is_awaited_in_log() const { return !is_seen && !announcement; }
};

struct RunWrites {
  std::optional<Partition> partition{};
  std::optional<Instant> ended{};  // With success.
  std::vector<Write> tables{};
  Origin origin{};
  UnknownFields unknown{};
};

// How far the logs of the written tables are read.
struct WrittenLogs {
  std::map<TableName, Sequence> read{};
  UnknownFields unknown{};
};

// What a wait from downstream may be for: a run and its writes, or the changes that a partition is ready to run.
struct Work {
  WallTime start{};  // Of the window; WallTime::min() without one.
  std::string partition{};
  RunKey run{};  // Empty for the changes.
  auto operator<=>(const Work&) const = default;
};

struct Chain {
  // Counts the pieces of work as they arise. A run inherits the mark of the changes that it takes.
  using Mark = std::uint64_t;
  using WaiterId = std::uint64_t;

  // This job's own wait, for one partition or for the whole.
  struct Asked {
    std::uint64_t serial{};
    std::set<JobId> awaited{};
  };
  // A wait from downstream.
  struct Waiter {
    Wait wait{};
    std::vector<WaitMessage> answers{};  // To send when it is over.
    std::set<JobId> awaited{};
    std::optional<Mark> bound{};  // It is for the work up to here. Set once the jobs upstream have drained.
    std::string blocker{};        // The partition that it last waited for.
  };
  struct Span {
    Mark mark{};
    WallTime end{};
    std::string series{};
  };
  // What decides, for all partitions at once, whether work that has no slot will get one.
  struct Outlook {
    bool is_stopped{};
    std::string line{};
  };

  Neighbours neighbours{};
  // While its views are refreshed and judged: those upstream that were not at rest before, and may have written since.
  std::set<JobId> busy_at_refresh{};
  std::uint64_t last_serial{};
  std::map<std::string, Asked> asked{};  // By partition; "" for a job that has none.

  std::map<RunKey, RunWrites> writes{};
  WrittenLogs logs{};
  std::map<TableName, Sequence> heads{};                                // Of the written tables, as last refreshed.
  std::map<TableName, std::set<std::pair<Sequence, RunKey>>> unseen{};  // Those awaited in its log, by `after`.
  std::set<std::pair<Instant, RunKey>> ended{};                         // Those with nothing left to announce.

  std::map<RunKey, std::string> changed_writes{};  // In this step, with their partitions.
  std::set<RunKey> just_ended{};                   // With success, in this step.

  bool has_noted_work{};
  Mark last_mark{};
  std::map<Work, Span> work{};
  std::map<std::pair<std::string, RunKey>, WallTime> starts{};  // Finds the work of a partition.
  Duration longest_window{};

  WaiterId last_waiter{};
  std::map<WaiterId, Waiter> waiters{};
  std::map<Wait, WaiterId> waiter_for{};
  // A waiter is checked only when what it waits for changes: its partition, a time, or for some the outlook.
  std::set<WaiterId> unchecked{};
  std::set<std::pair<std::string, WaiterId>> blocked{};
  std::set<std::pair<Instant, WaiterId>> timers{};
  std::set<WaiterId> hopeful{};
  Outlook outlook{};
};

}  // namespace tablecue
