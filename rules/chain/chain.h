#pragma once

// Jobs that feed jobs.
//
// A job that becomes ready asks each job that writes one of its tables to say when it has drained. That job first asks
// the same of its own upstream, then looks at its tables, notes what it has pending or under way, and answers when all
// that has ended and its writes are seen. None of this is stored but the writes: after a restart, a job asks again.

#include <map>
#include <set>

#include "rules/calendar/calendar.h"
#include "rules/trigger/job.h"

namespace tablecue {

// What one run writes to one table.
struct Write {
  RunKey run{};
  TableName table{};
  std::optional<Partition> partition{};
  Sequence after{};                      // Earlier records of the table's log are not this run's.
  std::optional<Instant> ended{};        // With success.
  std::optional<Commit> announcement{};  // Kept until the table has stored it.
  bool is_seen{};
};

struct Writes {
  std::vector<Write> items{};
  std::map<TableName, Sequence> read{};
};

struct Chain {
  // This job's own wait, for one partition or for the whole.
  struct Asked {
    std::uint64_t serial{};
    std::set<JobId> awaited{};
  };

  // A wait from downstream.
  struct Waiter {
    std::vector<WaitAnswer> answers{};  // Owed when it is over.
    std::set<JobId> awaited{};
    bool has_noted_work{};
    std::set<std::string> pending{};  // Partitions; "" for a job that has none.
    std::set<RunKey> runs{};
  };

  Writes writes{};

  std::map<JobId, std::string> upstream{};
  Duration longest_grace{};               // Of the jobs downstream; zero if there are none.
  std::map<TableName, Sequence> heads{};  // Of the written tables, at the last look.
  std::uint64_t last_serial{};
  std::map<std::string, Asked> asked{};  // By partition, as `pending` is.
  std::map<Wait, Waiter> waiters{};
};

// Follows configure.
void configure_chain(Step& step, Neighbours neighbours);

// For a job or a partition that is ready: the time until which upstream jobs hold it. It is in the past once they
// have drained, and Instant::max() without max_wait_seconds. The first call asks them.
Instant await_upstream(Step& step, const Partition& slot, Instant ready);

// It has fired, or is ready no more.
void forget_wait(Job& job, const std::string& partition);

// The names of the jobs that hold it.
std::vector<std::string> awaited_jobs(const Job& job, const std::string& partition);

void on_asked(Step& step, JobId asker, const Wait& wait);
void on_answered(Step& step, JobId upstream, const Wait& wait);

// Ends settle: answers those whose wait is over.
void settle_waiters(Step& step, bool views_are_current);

}  // namespace tablecue
