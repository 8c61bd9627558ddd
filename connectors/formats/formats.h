#pragma once

// What read_table asks of each format.

#include <chrono>

#include "connectors/formats/read.h"

namespace tablecue {

// Says when a reading is large or long enough to be handed over with has_more.
class ReadingBudget {
 public:
  explicit ReadingBudget(std::size_t max_commits) : max_commits_(max_commits) {}

  bool is_spent(const Reading& reading) const;

 private:
  std::size_t max_commits_;
  std::chrono::steady_clock::time_point began_{std::chrono::steady_clock::now()};
};

// Adds a sentence to the reading's gap, unless that is long already.
void note_gap(Reading& reading, std::string_view sentence);

// Each keeps the reading's cursor in step with its commits, and throws a ReadFault at a fault.
void read_delta(const ReadRequest& request, Reading& reading);
void read_iceberg(const ReadRequest& request, Reading& reading);
void read_files(const ReadRequest& request, Reading& reading);
void read_probe(const ReadRequest& request, Reading& reading);

}  // namespace tablecue
