#pragma once

// What a job is doing, how a table stands and what became of a commit, and why.

#include "rules/trigger/problems.h"
#include "rules/trigger/reason.h"
#include "rules/trigger/step.h"

namespace tablecue {

// In order of precedence.
enum class JobState { error, paused, blocked, running, waiting, failed, idle };

std::string_view name_of(JobState state);

struct JobStatus {
  std::string name{};
  JobState state{};
  std::vector<Reason> reasons{};
  std::vector<TableName> waiting_for{};
  std::optional<WallTime> due_at{};
  std::optional<WallTime> next_tick{};
  std::optional<WallTime> next_deadline{};
  std::string pool{};
  bool paused{};
  std::vector<TableName> tables{};
  std::vector<TableName> pending_tables{};  // Changed since the job last ran.
  std::vector<RunKey> unfinished_runs{};
  std::optional<RunKey> blocked_by{};
  bool partitioned{};
  std::size_t open_partitions{};
  std::vector<std::string> waiting_for_jobs{};
  std::vector<std::string> warnings{};
  Problems problems{};
  std::vector<Reason> problem_reasons{};
  std::string paused_by{};
  std::shared_ptr<const JobSpec> spec{};
};

// Cheap enough for every step.
JobState state_of(const Job& job);

// Needs a step that is settled and closed.
JobStatus status_of(const Step& step);

struct TableStatus {
  TableName name{};
  bool declared{};
  TableView view{};
  std::string table_id{};
  std::vector<std::string> warnings{};
  bool readable{};
};

struct CommitEntry {
  TableName table{};
  Sequence sequence{};
  WallTime received_at{};
  std::string source{};
  LoggedCommit logged{};
  std::vector<RunKey> runs{};  // Those whose range holds it.
  std::string why{};           // Why it started no run, or has not yet.
};

// What one job made of one commit.
struct Receipt {
  struct Carrier {
    RunKey key{};
    RunState state{};
    std::optional<std::string> partition{};
  };

  std::string job{};
  std::vector<Carrier> runs{};
  std::string why{};  // If there are none, or part of the commit went into none.
  bool is_pending{};  // Then the job's own `why` says the rest.
};

struct BackfillStatus {
  std::string id{};
  std::string job{};
  std::size_t total{};
  std::map<RunState, std::size_t> counts{};
  std::size_t held{};
  bool reaches_down{};  // Then the counts have the runs that it has caused,
  BackfillWork left{};  // and this what is yet to come.
};

}  // namespace tablecue
