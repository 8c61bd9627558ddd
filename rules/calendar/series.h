#pragma once

// A series is the partitions of one value of each dimension, and is named by those: "region=eu/tier=gold". Values are
// percent-encoded, so a * can stand for every value, in the name of a series or of a partition.

#include <vector>

#include "rules/calendar/periods.h"

namespace tablecue {

constexpr std::string_view every_value = "*";

// A column and its encoded value.
using Segment = std::pair<std::string_view, std::string_view>;

// Empty unless the whole name is made of them.
std::vector<Segment> segments_of(std::string_view name);
void add_segment(std::string& name, std::string_view column, std::string_view encoded_value);

TextMap dimensions_of(std::string_view series);
// Empty unless the partition's name has a value for each of the job's dimensions.
std::string series_of(const PartitionSpec& spec, std::string_view name);

// The values of the columns that make up a time, from its name or as they are written.
std::vector<std::string> split_time(std::string time, std::size_t columns);
// Takes a partition that has no series. An empty one leaves it so.
Partition in_series(const PartitionSpec& spec, Partition dated, const std::string& series);
// The dated partition that lies so many later in its series.
Partition partition_beside(const PartitionSpec& spec, const Partition& partition, std::int64_t distance);

bool is_pattern(std::string_view series);
// A pattern without a * matches only itself.
bool matches(std::string_view pattern, std::string_view name);
// One bit for each dimension that is a *, and the pattern that those bits make of a series.
std::uint32_t wildcards_in(std::string_view pattern);
std::string with_wildcards(std::string_view series, std::uint32_t wildcards);
// Whether they differ in a dimension that both have.
bool are_apart(std::string_view series, std::string_view other);

}  // namespace tablecue
