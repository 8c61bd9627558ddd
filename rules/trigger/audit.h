#pragma once

#include <string>

#include "base/names.h"
#include "base/time.h"

namespace tablecue {

// Stands for who paused the jobs after a restore.
constexpr std::string_view by_restore = "restore";

// Who did what, and why. What does not apply is empty.
struct AuditEntry {
  Sequence number{};
  Moment at{};
  std::string by{};
  std::string action{};
  std::string reason{};
  JobId job_id{};
  std::string job{};
  std::string run{};
  std::string backfill{};
  std::string table{};
  std::string detail{};
};

}  // namespace tablecue
