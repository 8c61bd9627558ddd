#pragma once

// What became of a commit, and how far a backfill has come.

#include "storage/queries/history.h"

namespace tablecue {

// Fills in `runs` and `why`. The entries are of one table, newest first.
void add_runs(const Reader& reader, const std::vector<Watcher>& watchers, std::vector<CommitEntry>& entries);

struct Trace {
  CommitEntry commit{};
  std::vector<Receipt> jobs{};
};

// For the newest commit with this version, or else with this id. Throws a Refusal if there is none.
Trace trace_commit(const Reader& reader, const TableName& table, std::optional<Version> version, const std::string& id,
                   const std::vector<Watcher>& watchers);

// A run that was forced alone counts as a backfill whose id is its key. These throw a Refusal if there is none.
BackfillStatus backfill_status(const Reader& reader, const std::string& id);
JobId job_of_backfill(const Reader& reader, const std::string& id);

}  // namespace tablecue
