#pragma once

// Feeds that the configuration maps with JSON pointers.

#include "connectors/feeds/sender.h"

namespace tablecue {

// In FeedSpec::fields, this and a column's name point to that column's value in the commit's one partition.
constexpr std::string_view partition_column_prefix = "partitions.";

// By RFC 6901.
bool is_json_pointer(std::string_view text);

// Throws a Refusal that names the field if a commit cannot have this constant.
void check_constant(const std::string& field, const std::string& value);

void read_mapped_feed(const FeedSpec& feed, const FeedRequest& request, const Locations& locations, FeedResult& result);

}  // namespace tablecue
