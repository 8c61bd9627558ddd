#pragma once

// Reading a table's own log: Delta, Iceberg or plain files, on a local disk or an S3-compatible store.

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "rules/notice.h"
#include "rules/spec.h"

namespace tablecue {

struct ReadRequest {
  std::shared_ptr<const TableSpec> table{};
  std::string cursor{};  // From the last reading that was stored; empty for a first look.
  // Whether an earlier reading gave a commit with this id. Plain files need it, since a listing has no order in time.
  std::function<bool(std::string_view id)> is_known{};
  bool only_probe{};  // Find out the status as cheaply as can be, and give no commits.
  std::stop_token stop{};
};

struct Reading {
  enum class Status {
    ok,
    missing,    // The store or catalog answered, and the table is not there.
    forbidden,  // It answered that we may not look.
    failing,    // No answer, or one that may well be different in a moment.
    damaged     // A file or a reply makes no sense.
  };

  Status status{};
  std::string cause{};  // A phrase for the operator, unless ok. It holds no secret.

  // What came after the cursor, oldest first. A reading that stops at a fault still gives what lay before it.
  // Delta commits have a version; Iceberg's and files' have an id, the same whenever they are read. Each has the
  // table_id if the format has one, so a table that was made again is told by that.
  std::vector<Commit> commits{};
  std::string cursor{};  // Small. To be stored together with the commits.
  bool has_more{};       // The reading was cut short at its size limit: read again at once.
  // What is known to be missing from `commits`, as a sentence; or empty. A gap comes with a commit that changes data.
  std::string gap{};
};

// Waits on the disk or the network, within time limits, and returns soon after a stop is requested. It never throws.
// Safe from any thread, for different tables at once.
Reading read_table(const ReadRequest& request);

// Names the server or disk that a reading of this table may have to wait for.
std::string origin_of_table(const TableSpec& table);

}  // namespace tablecue
