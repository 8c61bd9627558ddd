#include "connectors/formats/iceberg_columns.h"

#include <set>

#include "connectors/stores/cursor.h"

namespace tablecue {
namespace {

struct SpecField {
  std::string name{};
  std::int64_t source{};
  std::string transform{};

  auto operator<=>(const SpecField&) const = default;
};

void collect_names(Json structure, const std::string& prefix, std::map<std::int64_t, std::string>& names) {
  for (const Json field : structure["fields"].items()) {
    const std::string& name = names[field["id"].integer().value_or(-1)] = prefix + std::string(field["name"].string());
    collect_names(field["type"], name + '.', names);
  }
}

std::vector<SpecField> fields_in(Json list) {
  std::vector<SpecField> fields;
  for (const Json field : list.items()) {
    std::string transform = ascii_lower(field["transform"].string());
    if (transform != "void")
      fields.push_back(
          {std::string(field["name"].string()), field["source-id"].integer().value_or(-1), std::move(transform)});
  }
  return fields;
}

// A coarser period is the beginning of a finer one's text. Null for a transform that does not keep a time whole.
std::optional<std::size_t> length_of_value(std::string_view transform) {
  for (const auto& [name, example] :
       {std::pair{"year", "2026"}, {"month", "2026-01"}, {"day", "2026-01-01"}, {"hour", "2026-01-01-05"}}) {
    if (transform == name) return std::string_view(example).size();
  }
  return transform == "identity" ? std::optional(std::string::npos) : std::nullopt;
}

}  // namespace

IcebergColumns::IcebergColumns(Json metadata) {
  std::map<std::int64_t, std::string> sources;
  collect_names(metadata["schema"], "", sources);
  for (const Json schema : metadata["schemas"].items()) {
    if (schema["schema-id"].integer() == metadata["current-schema-id"].integer()) collect_names(schema, "", sources);
  }
  std::vector<SpecField> present = fields_in(metadata["partition-spec"]);
  std::set<SpecField> all(present.begin(), present.end());
  for (const Json spec : metadata["partition-specs"].items()) {
    const std::vector<SpecField> fields = fields_in(spec["fields"]);
    all.insert(fields.begin(), fields.end());
    if (spec["spec-id"].integer() == metadata["default-spec-id"].integer()) present = fields;
  }
  for (const SpecField& field : all) {
    auto& aliases = aliases_[field.name];
    const bool keeps_time = length_of_value(field.transform).has_value();
    if (keeps_time && sources.contains(field.source)) aliases[sources.at(field.source)] = std::string::npos;
    for (const SpecField& other : all) {
      const auto length = other.transform == field.transform ? std::string::npos
                          : keeps_time                       ? length_of_value(other.transform)
                                                             : std::nullopt;
      if (other.source == field.source && length) aliases[other.name] = *length;
    }
    aliases.erase(field.name);
  }
  for (const SpecField& field : present) {
    names_.push_back(field.name);
    for (const auto& [alias, length] : aliases_.at(field.name)) names_.push_back(alias);
  }
}

std::string IcebergColumns::fingerprint() const {
  std::string text;
  for (const auto& [field, aliases] : aliases_) {
    text += fmt::format("{}:", quote(field));
    for (const auto& [alias, length] : aliases) text += fmt::format("{}{}", quote(alias), length);
  }
  return tablecue::fingerprint(text);
}

PartitionValues IcebergColumns::with_aliases(const PartitionValues& values) const {
  PartitionValues all = values;
  for (const auto& [field, value] : values) {
    if (!aliases_.contains(field)) continue;
    for (const auto& [alias, length] : aliases_.at(field)) {
      if (values.contains(alias)) continue;
      // Of a month and a day of one source, the day.
      auto& entry = all[alias_mark + alias];
      if (value) entry = std::max(entry.value_or(""), value->substr(0, length));
    }
  }
  return all;
}

}  // namespace tablecue
