#pragma once

#include <functional>
#include <memory>
#include <string>

#include "rules/table/reading.h"

namespace tablecue {

struct ReadOrder {
  ReadStart start{};
  bool is_prompted{};  // It goes before polls.
  bool is_retry{};     // The last reading ended in a fault.
  Duration patience{};
  // Called once, on any thread, unless the daemon stops first. It must not wait.
  std::function<void(Reading, Duration took)> on_done{};
  // Called at most once before that, if set, when a server that it waits for has been silent for `patience`.
  std::function<void(std::string cause)> on_stalled{};
};

// Carries out readings away from the actors. Every call is safe from any thread, and returns at once.
class LogReads {
 public:
  virtual ~LogReads() = default;

  // For a table that has no other order under way.
  virtual void read(ReadOrder order) = 0;

  // Both concern the table's order, if it has one. The first treats it as prompted; the second ends it early.
  virtual void hurry(const TableName& table) = 0;
  virtual void abandon(const TableName& table) = 0;
};

}  // namespace tablecue
