#include "connectors/formats/delta_actions.h"

#include <algorithm>
#include <array>

#include "base/encoding.h"
#include "base/text.h"
#include "connectors/formats/partitions.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr std::size_t max_line_bytes = std::size_t{16} << 20;
constexpr std::int64_t max_reader_version = 3;
constexpr std::string_view mapping_mode = "delta.columnMapping.mode";

// All others change only how rows are stored or tidied, which no log's reader sees.
constexpr auto read_features = std::to_array<std::string_view>(
    {"columnMapping", "deletionVectors", "v2Checkpoint", "timestampNtz", "typeWidening", "typeWidening-preview",
     "vacuumProtocolCheck", "variantType", "variantType-preview", "variantShredding", "variantShredding-preview",
     "geospatial", "geospatial-preview"});

DeltaMetadata make_metadata(std::string_view id, std::string_view schema, std::string_view mode,
                            const std::vector<std::string>& columns) {
  DeltaMetadata metadata{.id = ascii_lower(id)};
  if (metadata.id.size() > max_name_bytes) throw ReadFault::damaged("the table's id is too long");
  TextMap physical_names;
  if (!schema.empty() && !columns.empty() && ascii_lower(mode) != "none") {
    JsonParser parser;
    for (const Json field : parse_object(parser, schema)["fields"].items()) {
      physical_names[ascii_lower(field["name"].string())] =
          field["metadata"]["delta.columnMapping.physicalName"].string();
    }
  }
  for (const std::string& name : columns) {
    const std::string& physical = physical_names[ascii_lower(name)];
    metadata.columns[physical.empty() ? name : physical] = name;
  }
  return metadata;
}

DeltaActions::Sidecar make_sidecar(std::string_view path, std::optional<std::int64_t> size) {
  // Whatever stands before its name, it lies in the log's own folder.
  std::string name = percent_decoded(path);
  name.erase(0, name.rfind('/') + 1);
  if (name.empty() || !size || *size < 0) throw ReadFault::damaged("a sidecar has no path or no size");
  return {std::move(name), static_cast<std::uint64_t>(*size)};
}

// Writers differ in which characters of a path they encode.
std::uint64_t hash_of_action(std::string_view path, std::string_view vector, std::optional<std::int64_t> offset) {
  return hash_of_file(percent_decoded(path), vector.empty() ? "" : fmt::format("{}@{}", vector, offset.value_or(0)));
}

std::vector<std::string> strings_in(Json list) {
  std::vector<std::string> strings;
  for (const Json item : list.items()) strings.emplace_back(item.string());
  return strings;
}

void take_description(Json metadata, Json protocol, DeltaActions& actions) {
  if (metadata.is_object()) {
    actions.metadata =
        make_metadata(metadata["id"].string(), metadata["schemaString"].string(),
                      metadata["configuration"][mapping_mode].string(), strings_in(metadata["partitionColumns"]));
  }
  if (protocol.is_object())
    actions.protocol = {protocol["minReaderVersion"].integer().value_or(1), strings_in(protocol["readerFeatures"])};
}

// Spark writes a file even for no rows.
bool holds_no_row(std::string_view statistics) {
  if (statistics.find(R"("numRecords":0)") == std::string_view::npos &&
      statistics.find(R"("numRecords": 0)") == std::string_view::npos)
    return false;
  JsonParser parser;
  return parser.parse(statistics).value_or(Json{})["numRecords"].integer() == 0;
}

template <class Type>
std::optional<Type> scalar_at(const ParquetField& field, std::size_t index = 0) {
  const Type* const value = index < field.scalars.size() ? std::get_if<Type>(&field.scalars[index]) : nullptr;
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

std::string_view text_at(const ParquetField& field, std::size_t index = 0) {
  return scalar_at<std::string_view>(field, index).value_or("");
}

std::vector<std::string> strings_in(const ParquetField& list) {
  std::vector<std::string> strings(list.scalars.size());
  for (std::size_t index = 0; index < strings.size(); ++index) strings[index] = text_at(list, index);
  return strings;
}

// In a Delta log an empty string is a null.
PartitionValues values_in(const ParquetField& map) {
  PartitionValues values;
  for (std::size_t index = 0; index < map.scalars.size(); index += 2) {
    auto& value = values[valid_utf8(text_at(map, index))];
    if (!text_at(map, index + 1).empty()) value = valid_utf8(text_at(map, index + 1));
  }
  return values;
}

DeltaActions parse_parquet_description(const ParquetFile& file) {
  DeltaActions actions;
  file.for_each_row({"metaData.id", "metaData.schemaString", "metaData.configuration", "metaData.partitionColumns",
                     "protocol.minReaderVersion", "protocol.readerFeatures"},
                    [&](const ParquetRow& row) {
                      if (row[0].is_present) {
                        const auto mode = values_in(row[2])[std::string(mapping_mode)];
                        actions.metadata =
                            make_metadata(text_at(row[0]), text_at(row[1]), mode.value_or(""), strings_in(row[3]));
                      }
                      if (row[4].is_present)
                        actions.protocol = {scalar_at<std::int64_t>(row[4]).value_or(1), strings_in(row[5])};
                      return !actions.metadata || !actions.protocol;
                    });
  return actions;
}

bool needs_catalog(std::string_view feature) {
  return feature == "catalogManaged" || feature == "catalogOwned-preview";
}

}  // namespace

bool DeltaProtocol::is_catalog_managed() const { return std::ranges::any_of(reader_features, needs_catalog); }

std::string DeltaProtocol::refusal(bool has_its_catalog) const {
  if (reader_version > max_reader_version) {
    return fmt::format("it needs version {} of Delta's reader protocol, and tablecue reads up to {}", reader_version,
                       max_reader_version);
  }
  for (const std::string& feature : reader_features) {
    if (needs_catalog(feature)) {
      if (has_its_catalog) continue;
      return fmt::format("it is catalog-managed ({}), so its catalog is needed to tell its newest commits", feature);
    }
    if (std::ranges::count(read_features, feature) == 0)
      return fmt::format("it needs Delta's reader feature {}, which tablecue does not know", quote(feature));
  }
  return {};
}

void DeltaJsonParser::feed(std::string_view piece) {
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

DeltaActions DeltaJsonParser::finish() {
  take_line();
  if (!has_action_) throw ReadFault::damaged("it holds no action");
  return std::move(actions_);
}

void DeltaJsonParser::take_line() try {
  ++line_number_;
  if (!bare_text(line_).empty()) {
    const Json action = parse_object(json_, line_);
    has_action_ = true;
    take_file(action["add"], true);
    take_file(action["remove"], false);
    take_description(action["metaData"], action["protocol"], actions_);
    if (const Json sidecar = action["sidecar"]; sidecar.is_object())
      actions_.sidecars.push_back(make_sidecar(sidecar["path"].string(), sidecar["sizeInBytes"].integer()));
    if (const Json info = action["commitInfo"]; info.is_object()) {
      actions_.operation = valid_utf8(info["operation"].string().substr(0, max_name_bytes));
      actions_.timestamp = info[info["inCommitTimestamp"].exists() ? "inCommitTimestamp" : "timestamp"].time();
    }
  }
  line_.clear();
} catch (const ReadFault& fault) {
  throw fault.in(fmt::format("line {}", line_number_));
}

void DeltaJsonParser::take_file(Json action, bool is_added) {
  if (!action.exists()) return;
  if (!action.is_object()) throw ReadFault::damaged("an add or remove is not an object");
  // Only a plain "false" rules a change out: a run too many is better than one too few.
  DeltaFile file{
      .path = action["path"].string(),
      .is_added = is_added,
      .changes_rows = action["dataChange"].boolean().value_or(true) && !holds_no_row(action["stats"].string())};
  actions_.data_change = actions_.data_change || file.changes_rows;
  actions_.removes_files = actions_.removes_files || !is_added;
  if (!visit_) return;
  const Json vector = action["deletionVector"];
  file.hash = hash_of_action(file.path, vector["pathOrInlineDv"].string(), vector["offset"].integer());
  PartitionValues partition;
  action["partitionValues"].for_each_member([&](std::string_view column, Json value) {
    auto& entry = partition[std::string(column)];
    if (value.exists() && !value.is_string()) entry = value.json();
    if (!value.string().empty()) entry = value.string();
  });
  // Some writers give a remove empty values, which are as good as none.
  if (is_added || !partition.empty()) file.partition = partition_key(partition);
  visit_(file);
}

DeltaActions parse_delta_checksum(std::string_view bytes) {
  JsonParser parser;
  const Json root = parse_object(parser, bytes);
  DeltaActions actions;
  take_description(root["metadata"], root["protocol"], actions);
  return actions;
}

DeltaActions parse_delta_parquet(const ParquetFile& file, const DeltaFileVisitor& visit) {
  if (!visit) return parse_parquet_description(file);
  DeltaActions actions;
  file.for_each_row(
      {"add.path", "add.partitionValues", "add.deletionVector.pathOrInlineDv", "add.deletionVector.offset",
       "sidecar.path", "sidecar.sizeInBytes"},
      [&](const ParquetRow& row) {
        if (row[0].is_present) {
          visit({.path = text_at(row[0]),
                 .hash = hash_of_action(text_at(row[0]), text_at(row[2]), scalar_at<std::int64_t>(row[3])),
                 .partition = partition_key(values_in(row[1])),
                 .is_added = true});
        }
        if (row[4].is_present)
          actions.sidecars.push_back(make_sidecar(text_at(row[4]), scalar_at<std::int64_t>(row[5])));
        return true;
      });
  return actions;
}

}  // namespace tablecue
