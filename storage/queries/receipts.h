#pragma once

// What became of a commit.

#include "storage/queries/history.h"

namespace tablecue {

// Fills in `runs` and `why`, searching for so many entries at once. They are of one table, newest first.
void add_runs(const Reader& reader, const std::vector<Watcher>& watchers, std::vector<CommitEntry>& entries,
              std::size_t at_once);

// The newest commit with this version, or else with this id.
struct CommitName {
  TableName table{};
  std::optional<Version> version{};
  std::string id{};
  std::optional<Life> life{};
};

struct Trace {
  CommitEntry commit{};
  std::vector<Receipt> jobs{};
  std::string next_token{};
};

// A page holds `limit` of each job's partitions. Throws a Refusal if there is no such commit.
Trace trace_commit(const Reader& reader, const CommitName& name, const std::vector<Watcher>& watchers,
                   const PageRequest& request);

}  // namespace tablecue
