#pragma once
// The partitioned half of trigger/status.h.

#include "rules/trigger/status.h"

namespace tablecue {

bool has_waiting_partitions(const Job& job);
// Under depends_on_past: nothing runs, because a partition that is due lacks the one before it.
bool lacks_a_past_partition(const Job& job);

// Fills in the status, and returns why a partition or two wait.
std::vector<Reason> describe_partitions(const Job& job, Moment now, JobStatus& status);

// Leaves the job's finished status with only the reasons for which that partition waits; none if it does not.
void narrow_to_partition(const Job& job, const std::string& name, Moment now, JobStatus& status);

}  // namespace tablecue
