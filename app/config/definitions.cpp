#include "app/config/definitions.h"

#include <algorithm>
#include <functional>

#include <boost/json/parse.hpp>

#include "app/config/found.h"
#include "app/config/teams.h"
#include "base/encoding.h"

namespace tablecue::config {

std::optional<std::string> DefinitionWriter::json_of(const Node& definition, std::size_t max_bytes) {
  start_ = definition.place;
  max_bytes_ = max_bytes;
  json_.clear();
  is_too_large_ = false;
  write(reader_.value_of(definition, "a value"), 0);
  return is_too_large_ || json_.size() > max_bytes ? std::nullopt : std::optional(json_);
}

void DefinitionWriter::write(const Value& value, std::size_t depth) {
  is_too_large_ = is_too_large_ || depth > max_depth || json_.size() + value.stored_text().size() > max_bytes_;
  if (is_too_large_) return;
  // An anchor stands before its uses. Thousands of jobs may take their trigger or run from one.
  const bool is_shared = depth == 1 && value.node.size > 0 && value.node.place < start_;
  const char* separator = "";
  if (value.node.kind == Node::Kind::null || value.node.kind == Node::Kind::text) {
    json_ += value.node.kind == Node::Kind::null ? "null" : json_string(value.stored_text());
  } else if (value.node.kind == Node::Kind::list) {
    json_ += '[';
    reader_.read_items(value, [&](const Value& item) {
      json_ += std::exchange(separator, ",");
      write(item, depth + 1);
    });
    json_ += ']';
  } else if (is_shared && shared_.contains(value.node.first)) {
    json_ += shared_.at(value.node.first);
  } else {
    const std::vector<Entry> entries = reader_.entries_of(value, "a key");
    std::vector<std::reference_wrapper<const Entry>> sorted(entries.begin(), entries.end());
    std::ranges::sort(sorted, {}, [](const Entry& entry) -> const std::string& { return entry.key.stored_text(); });
    const std::size_t begin = json_.size();
    json_ += '{';
    for (const Entry& entry : sorted) {
      json_.append(std::exchange(separator, ",")).append(json_string(entry.key.stored_text())) += ':';
      write(reader_.value_of(entry.value, "a value"), depth + 1);
    }
    json_ += '}';
    if (is_shared && !is_too_large_) shared_[value.node.first] = json_.substr(begin);
  }
}

TextMap definitions_of(Reader& reader, const std::vector<Value>& sections, const Surroundings& around,
                       const Found& found) {
  TextMap definitions{{folder_key, json_string(around.folder.native())}};
  add_found_definitions(found, definitions);
  std::map<std::string, TeamFiles> teams;
  for (const auto& [file, team] : around.teams) teams[team.name].globs = team.jobs;
  DefinitionWriter writer(reader);
  for (const Value& section : sections) {
    const std::string& team = around.team_at(section.node.place).name;
    if (section.label == "discover" || section.label == "outbound") {
      definitions[section.label] = writer.json_of(section.node).value();
      continue;
    }
    reader.read_entries(section, "the name", [&](const Entry& entry) {
      const std::string name = section.label + "/" + entry.key.stored_text();
      definitions[name] = writer.json_of(entry.value).value();
      if (!team.empty()) teams[team].definitions.push_back(name);
    });
  }
  for (auto& [team, files] : teams) {
    std::ranges::sort(files.definitions);
    definitions[std::string(team_files_prefix) + team] = team_files_json(files);
  }
  return definitions;
}

boost::json::value parse_definition(std::string_view json) {
  boost::json::parse_options options;
  options.max_depth = max_depth + 1;
  return boost::json::parse(json, {}, options);
}

boost::json::value document_of(const TextMap& definitions) {
  boost::json::object document;
  for (const auto& [key, json] : definitions) {
    if (key == folder_key || key.starts_with(found_prefix) || key.starts_with(team_files_prefix)) continue;
    const std::size_t slash = key.find('/');
    if (slash == std::string::npos) {
      document[key] = parse_definition(json);
      continue;
    }
    boost::json::value& section = document.emplace(key.substr(0, slash), boost::json::object()).first->value();
    section.as_object().emplace(key.substr(slash + 1), parse_definition(json));
  }
  return document;
}

}  // namespace tablecue::config
