#pragma once

// Stored values, to and from bytes. A change to a layout in records.cpp needs a new format version.

#include <string>
#include <string_view>

#include "rules/table/reading.h"
#include "rules/trigger/job.h"

namespace tablecue {

// Written with every synced write.
struct JournalMark {
  std::uint64_t writes{};  // How many synced writes there have been, this one included.
  Sequence sequence{};     // No record up to here has a higher one.
  Moment moment{};
};

struct StoredId {
  Instant stored_at{};
  Life life{};
  std::vector<std::uint64_t> partitions{};
};

// An alert that has yet to reach someone.
struct Delivery {
  std::vector<std::string> served{};  // A digest of each recipient who has it.
};

struct StoredLogFile {
  Instant stored_at{};
  LogFileMemory memory{};
};

struct StoredRead {
  Instant stored_at{};
  ReadMemory memory{};
};

// Each record of a table's log carries the table as it stood afterwards, so the newest one is all that a start needs.
struct LogEntry {
  Table table{};
  LogRecord record{};
};

// For each record that keys.h names.
template <class Record>
std::string encode(const Record& record);

// Throws a StorageError if the bytes are no such record.
template <class Record>
Record decode(std::string_view bytes);

// The bytes of a LogEntry, without a copy of its parts.
std::string encode_log_entry(const Table& table, const LogRecord& record);

// A LogEntry without its commits.
LogEntry decode_log_head(std::string_view bytes);

}  // namespace tablecue
