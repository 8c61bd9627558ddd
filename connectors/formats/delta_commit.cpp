#include "connectors/formats/delta_commit.h"

#include "base/text.h"
#include "connectors/formats/formats.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr std::size_t max_line_bytes = std::size_t{16} << 20;

DeltaMetadata metadata_of(Json action) {
  DeltaMetadata metadata{.id = ascii_lower(action["id"].string())};
  if (metadata.id.size() > max_name_bytes) throw ReadFault::damaged("the table's id is too long");
  TextMap physical_names;
  const std::string mode = ascii_lower(action["configuration"]["delta.columnMapping.mode"].string());
  if (!action["schemaString"].string().empty() && mode != "none") {
    JsonParser parser;
    for (const Json field : parse_object(parser, action["schemaString"].string())["fields"].items()) {
      physical_names[ascii_lower(field["name"].string())] =
          field["metadata"]["delta.columnMapping.physicalName"].string();
    }
  }
  for (const Json column : action["partitionColumns"].items()) {
    const std::string name(column.string());
    const std::string& physical = physical_names[ascii_lower(name)];
    metadata.columns[physical.empty() ? name : physical] = name;
  }
  return metadata;
}

}  // namespace

void DeltaCommitParser::feed(std::string_view piece) {
  while (true) {
    const auto end = piece.find('\n');
    const std::string_view part = piece.substr(0, end);
    if (line_.size() + part.size() > max_line_bytes) {
      throw ReadFault::damaged(fmt::format("line {} is over the limit of {} bytes", line_number_ + 1, max_line_bytes));
    }
    line_ += part;
    if (end == std::string_view::npos) return;
    take_line();
    piece.remove_prefix(end + 1);
  }
}

DeltaCommit DeltaCommitParser::finish() {
  take_line();
  if (!has_action_) throw ReadFault::damaged("it holds no action");
  return std::move(commit_);
}

void DeltaCommitParser::take_line() try {
  ++line_number_;
  if (!bare_text(line_).empty()) {
    const Json action = parse_object(json_, line_);
    has_action_ = true;
    take_file_action(action["add"]);
    take_file_action(action["remove"]);
    if (action["metaData"].is_object()) commit_.metadata = metadata_of(action["metaData"]);
    if (const Json info = action["commitInfo"]; info.is_object()) {
      commit_.operation = valid_utf8(info["operation"].string().substr(0, max_name_bytes));
      commit_.timestamp = info[info["inCommitTimestamp"].exists() ? "inCommitTimestamp" : "timestamp"].time();
    }
  }
  line_.clear();
} catch (const ReadFault& fault) {
  throw fault.in(fmt::format("line {}", line_number_));
}

void DeltaCommitParser::take_file_action(Json action) {
  if (!action.exists()) return;
  if (!action.is_object()) throw ReadFault::damaged("an add or remove is not an object");
  // Only a plain "false" rules a change out: a run too many is better than one too few.
  if (!action["dataChange"].boolean().value_or(true)) return;
  commit_.data_change = true;
  if (!action["partitionValues"].is_object()) commit_.lacks_partition_values = true;
  if (commit_.too_many_partitions) return;
  PartitionValues partition;
  std::size_t bytes = 0;
  action["partitionValues"].for_each_member([&](std::string_view column, Json value) {
    std::string text = value.string().empty() ? value.json() : std::string(value.string());
    bytes += sizeof(PartitionValues::value_type) + column.size() + text.size();
    auto& entry = partition[std::string(column)];
    if (!value.string().empty() || (text != "null" && text != R"("")")) entry = std::move(text);
  });
  if (!partition.empty() && commit_.partitions.insert(std::move(partition)).second) partition_bytes_ += bytes;
  if (commit_.partitions.size() > max_commit_partitions || partition_bytes_ > max_partition_bytes) {
    commit_.too_many_partitions = true;
    commit_.partitions.clear();
  }
}

DeltaCommit parse_delta_commit(std::string_view bytes) {
  DeltaCommitParser parser;
  parser.feed(bytes);
  return parser.finish();
}

std::optional<DeltaMetadata> parse_delta_checksum(std::string_view bytes) {
  JsonParser parser;
  const Json metadata = parse_object(parser, bytes)["metadata"];
  if (!metadata.is_object()) return std::nullopt;
  return metadata_of(metadata);
}

}  // namespace tablecue
