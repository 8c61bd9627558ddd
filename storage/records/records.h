#pragma once

// Stored values, to and from bytes. records.proto has their fields.

#include <string>
#include <string_view>

#include "rules/table/reading.h"
#include "rules/trigger/step.h"

namespace tablecue {

// Raised with every change that an older program could misread. A new field in a record is none.
constexpr int data_format = 2;

// Written with every synced write. Its bytes are the same in every format, so any directory can be checked and copied.
struct JournalMark {
  std::uint64_t writes{};  // How many synced writes there have been, this one included.
  Sequence sequence{};     // No record up to here has a higher one.
  Moment moment{};
};

// How much of a shared journal a node's store holds.
struct ReplicaPosition {
  std::string cluster{};
  std::uint64_t index{};
  std::string term{};
  bool is_partial{};  // It is being built from a snapshot.
  Sequence sequence{};
  Moment moment{};
};

// Which configuration files have been in force among the nodes that share a journal.
struct AppliedFiles {
  std::vector<std::string> digests{};  // The latest last.
  std::string leader{};                // The last node that led,
  std::string leaders_digest{};        // and what its own file was.
};

// From a node that has come back, about a command that it was to start.
struct CommandReport {
  RunKey key{};
  std::uint32_t attempt{};
  std::optional<Outcome> outcome{};  // Null if it never began.
};

struct StoredId {
  Instant stored_at{};
  Life life{};
  std::vector<std::uint64_t> partitions{};
};

// An alert that has yet to reach someone.
struct Delivery {
  std::vector<std::string> served{};  // A digest of each recipient who has it.
  UnknownFields unknown{};
};

struct StoredText {
  Instant stored_at{};
  std::string text{};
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

// A LogEntry, read without its commits.
struct RecordHead {
  Sequence sequence{};
  Moment received{};
};
struct LogHead {
  Table table{};
  RecordHead record{};
};

struct BackfillRanges {
  Ranges tables{};
};

struct Definition {
  std::string text{};
};

// For each record that keys.h names.
template <class Record>
std::string encode(const Record& record);

// For bytes that stay in memory beside many of their kind.
template <class Record>
std::string encode_to_keep(const Record& record) {
  std::string bytes = encode(record);
  bytes.shrink_to_fit();
  return bytes;
}

// Throws a StorageError if the bytes are no such record.
template <class Record>
Record decode(std::string_view bytes);

template <class Record>
std::optional<Record> decode_if_any(const std::optional<std::string>& bytes) {
  return bytes ? std::optional(decode<Record>(*bytes)) : std::nullopt;
}

// The bytes of a LogEntry, without a copy of its parts.
std::string encode_log_entry(const Table& table, const LogRecord& record);

std::string encode_mark(const JournalMark& mark);
JournalMark decode_mark(std::string_view bytes);

}  // namespace tablecue
