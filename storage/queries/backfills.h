#pragma once

// A job's backfills, and how far each has come.

#include "rules/run/backfill.h"
#include "storage/queries/history.h"

namespace tablecue {

// A run that was forced alone counts as a backfill whose id is its key. These throw a Refusal if there is none.
Backfill known_backfill(const Reader& reader, const std::string& id);
BackfillStatus backfill_status(const Reader& reader, const std::string& id, bool may_count_below = true);
JobId job_of_backfill(const Reader& reader, const std::string& id);

struct BackfillEntry {
  std::string id{};
  std::string from{};  // Its first partition or tick,
  std::string to{};    // and its last.
  WallTime created_at{};
  bool is_unfinished{};
};

// Those with unfinished runs first, and then the newest. It reads the record of every backfill that is kept.
Page<BackfillEntry> list_backfills(const Reader& reader, JobId job, const PageRequest& request);

}  // namespace tablecue
