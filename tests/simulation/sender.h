#pragma once

// The writers of four tables, and the unreliable road from them to the daemon.

#include <vector>

#include "rules/table/notice.h"
#include "tests/simulation/faults.h"

namespace tablecue::simulation {

// What the writer knows and the daemon has to work out. It rides in Commit::operation, which no rule reads.
struct Truth {
  std::uint32_t life{};
  std::uint64_t request{};
};

Truth truth_of(const Commit& commit);

// "dense" counts 0, 1, 2 and has a table_id; "sparse" skips versions; "unnumbered" has ids alone; "delta" is reported
// by an object store's events.
const std::vector<TableName>& table_names();

// Ids and a store's events are remembered for a time only, so they are repeated for half of it at most.
constexpr Duration retention = std::chrono::seconds(120);

class Sender {
 public:
  Sender(Dice& dice, Report& report) : dice_(dice), report_(report) {}

  // New commits, old ones and events, some of them lost or held back on the way. `now` is the timers' time.
  std::vector<Notice> next_request(Duration now);

  // One new commit that changes data, for each table. Restores access first.
  std::vector<Notice> commit_everywhere();

  // The requests that make a table again, each to be acknowledged before the next. `highest` is the highest version
  // that the daemon has of the delta table.
  std::vector<Notice> make_again(bool delta, Version highest);

  // Gives the notices of a request a new number.
  void stamp(std::vector<Notice>& request);

 private:
  struct Writer {
    std::int64_t next_version{};
    std::uint32_t life{};
  };
  struct Sent {
    Notice notice{};
    Duration first_sent{};
  };

  Notice write(std::size_t table, bool data_change);
  Notice event(std::size_t table, Event event);
  LogFileEvent log_file_event(bool removed);

  Dice& dice_;
  Report& report_;
  std::array<Writer, 4> writers_{};
  std::vector<Notice> held_back_;
  std::vector<Sent> sent_;
  std::uint64_t serial_{};
};

}  // namespace tablecue::simulation
