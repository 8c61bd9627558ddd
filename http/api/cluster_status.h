#pragma once

#include <string>

#include "base/time.h"

namespace tablecue {

// Of a node whose journal is in PostgreSQL.
struct ClusterStatus {
  bool is_leader{};
  Duration lease_left{};
  std::uint64_t last_row{};
  std::uint64_t rows_behind{};
  Duration current_at{};  // The time_since_boot at which it last had every row.
  std::string error{};    // Of the last call to the database.
};

}  // namespace tablecue
