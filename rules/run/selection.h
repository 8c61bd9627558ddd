#pragma once
// Which partitions a backfill's ends and `where` mean. Each throws a Refusal rather than invent one.

#include "rules/trigger/step.h"

namespace tablecue {

// `which` is "from" or "to". To a dated job, the name of any period will do.
Partition read_end(const PartitionSpec& spec, std::string_view which, const std::string& text, bool is_dated);
// The same, or the name of any partition that the job has stored.
Partition read_end(const Step& step, std::string_view which, const std::string& text);

// For a job with dimensions. Only `is_forced` takes a value that it does not know.
std::vector<std::string> select_series(const Job& job, const Partition& from, const Partition& to,
                                       const std::map<std::string, std::vector<std::string>>& given, bool is_forced);

}  // namespace tablecue
