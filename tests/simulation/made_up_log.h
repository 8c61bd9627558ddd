#pragma once

#include "actors/runtime/log_reads.h"

namespace tablecue::simulation {

// Stands in for the reader of one table. Its first commit is history that has been cleaned up, so only the table's
// state tells of those partitions.
class MadeUpLog final : public LogReads {
 public:
  // The versions that it passes over are compactions.
  void append(Commit commit) {
    while (!commits_.empty() && commits_.back().version->value + 1 < commit.version->value)
      commits_.push_back({.version = Version{commits_.back().version->value + 1}, .data_change = false});
    commits_.push_back(std::move(commit));
  }

  void read(ReadOrder order) override {
    const std::string& cursor = order.start.cursor;
    Reading reading{.cursor = std::to_string(commits_.size()), .states_partitions = cursor.empty()};
    reading.commits.assign(commits_.begin() + (cursor.empty() ? 0 : std::stol(cursor)), commits_.end());
    if (cursor.empty()) {
      for (PartitionValues& values : std::exchange(reading.commits.front().partitions, {}))
        reading.partitions.emplace(std::to_string(reading.partitions.size()), KnownPartition{1, std::move(values)});
      reading.commits.front().precedes_state = true;
    }
    order.on_done(std::move(reading), {});
  }

  void hurry(const TableName& /*table*/) override {}
  void abandon(const TableName& /*table*/) override {}

 private:
  std::vector<Commit> commits_;
};

}  // namespace tablecue::simulation
