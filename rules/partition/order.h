#pragma once
// Under depends_on_past: which partitions must come before another.

#include "rules/partition/partition.h"

namespace tablecue {

// How the partition before one stands.
enum class Past { done, unfinished, missing };

class PartitionOrder {
 public:
  explicit PartitionOrder(Step& step) : step_(step) {}

  // Whether an earlier partition has failed or is about to run again. Every later one waits for that.
  bool follows_unfinished_correction(const Partition& partition) const;
  // Has the first of each line judged again, if nothing stands before it any more.
  bool unblock_series();
  void put_behind(std::map<std::string, std::string>& list, const Partition& partition);
  Past past_of(const PartitionState& state);
  // Under depends_on_past the lines are in order of name, so one that follows a correction holds back all the rest.
  // Only a value that is no date may stand behind it and be the failed one itself.
  std::optional<std::string> way_past(const Partition& held_back) const;
  bool is_held_in_series(const Partition& partition);

 private:
  // As follows_unfinished_correction, within a series. One partition of that runs at a time.
  bool is_blocked_in_series(const Partition& partition) const;
  // Whether the job is meant to run it at some time.
  bool is_covered(const Partition& partition) const;

  Step& step_;
  Job& job_{step_.job};
  Partitions& partitions_{*job_.partitions};
  const PartitionSpec& spec_{*job_.partition_by()};
};

// Under depends_on_past: the failed or cancelled run that the partition must not pass, or null.
const Run* failure_before(const Job& job, const Partition& partition);

// Whether the partition gets its run without anyone's help, unless it is behind another.
bool is_coming(const Job& job, const std::string& name);

// Whether it is ready, and nothing that needs an operator or more data stands before its run.
bool is_on_its_way(const Job& job, const PartitionState& state);

}  // namespace tablecue
