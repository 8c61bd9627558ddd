#include "app/config/portable_config.h"

#include <algorithm>
#include <set>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "app/config/definitions.h"
#include "app/config/files.h"
#include "app/config/load.h"
#include "app/config/table_spec.h"
#include "base/encoding.h"
#include "base/environment.h"
#include "rules/definition/discovery.h"
#include "rules/definition/secrets.h"

namespace tablecue {
namespace config {
namespace {

constexpr std::size_t max_portable_bytes = std::size_t{8} << 20;
constexpr std::string_view posted_name = "config";

bool is_simulated(std::string_view section) {
  return section == "tables" || section == "views" || section == "jobs" || section == "feeds" || section == "pools";
}

// As an entry of a YAML map, without the keys that may lead to a file, a server or a secret.
std::string portable_entry(std::string_view section, std::string_view name, boost::json::value definition) {
  boost::json::object* const keys = definition.if_object();
  if (keys != nullptr && section == "tables") {
    if (keys->erase("catalog") > 0) (*keys)["format"] = "iceberg";
    keys->erase("name_in_catalog");
    if (keys->contains("probe")) (*keys)["probe"] = parse_definition(R"(["true"])");
  } else if (keys != nullptr && section == "jobs") {
    for (const char* const key : {"fingerprint", "parameters", "email_notifications", "webhook_notifications"})
      keys->erase(key);
    (*keys)["run"] = parse_definition(R"({"command": ["true"]})");
  }
  return fmt::format("\n  ? {}\n  : {}", json_string(name), boost::json::serialize(definition));
}

// As the table or view that it was found to be.
void add_as_found(TextMap& sections, std::string_view name, const FoundTable& found, boost::json::object keys) {
  if (found.is_view()) {
    sections["views"] += portable_entry(
        "views", name, {{"depends_on", boost::json::array(found.depends_on.begin(), found.depends_on.end())}});
    return;
  }
  constexpr std::array formats{"delta", "iceberg", "files"};
  keys["format"] = formats.at(static_cast<std::size_t>(found.format));
  if (!found.location.empty() && (found.format == TableFormat::files || keys.contains("source")))
    keys["location"] = found.location;
  sections["tables"] += portable_entry("tables", name, std::move(keys));
}

std::string yaml_of(const TextMap& sections) {
  std::string text;
  for (const auto& [name, body] : sections) text += fmt::format("{}: {}\n", name, body);
  return text;
}

// file_arrival names its table by its path from the configuration's folder, so that path must mean the same there.
void make_locations_portable(boost::json::value& definition, const std::string& folder) {
  boost::json::object* const keys = definition.if_object();
  if (keys == nullptr) return;
  for (auto& [key, value] : *keys) {
    if ((key == "location" || key == "url") && !value.as_string().starts_with("${each")) {
      const std::string location =
          as_location({.node = {Node::Kind::text}, .text = std::string(value.as_string())}, folder);
      value = location.starts_with(folder + "/") ? "." + location.substr(folder.size()) : location;
    } else if (key == "trigger" || key == "file_arrival") {
      make_locations_portable(value, folder);
    } else if (key == "all_of" || key == "any_of") {
      for (boost::json::value& node : value.as_array()) make_locations_portable(node, folder);
    }
  }
}

// Before the Reader sees them, since it would look each one up. Escapes are decoded by now.
void refuse_placeholders(const Tree& tree, const Node& root) {
  std::set<std::pair<std::uint32_t, std::uint32_t>> seen_texts;
  std::set<std::uint32_t> seen_children;
  for (std::vector<Node> unseen{root}; !unseen.empty();) {
    const Node node = unseen.back();
    unseen.pop_back();
    if (node.kind != Node::Kind::text) {
      if (node.size == 0 || !seen_children.insert(node.first).second) continue;
      for (std::size_t index = 0; index < node.size; ++index) unseen.push_back(tree.child(node, index));
    } else if (seen_texts.emplace(node.first, node.size).second) {
      const std::string_view text = tree.text(node);
      if (text.find("${env.") == std::string_view::npos && text.find("${var.") == std::string_view::npos) continue;
      throw Mistake(node.place, "a posted configuration cannot use variables. `tablecue simulate` fills them in");
    }
  }
}

std::string portable_part(std::string posted) {
  const TextMap no_variables;
  Tree tree;
  Mistakes mistakes;
  Variables variables(tree, mistakes, no_variables);
  Reader reader(tree, mistakes, variables);
  DefinitionWriter writer(reader);
  std::size_t bytes_left = max_portable_bytes;
  const auto json_of = [&](const Node& node) {
    auto json = writer.json_of(node, bytes_left);
    if (!json) {
      mistakes.stop(
          node.place,
          fmt::format("tables and triggers expand to more than {} MiB or {} levels, which is too much to simulate",
                      max_portable_bytes >> 20, max_depth));
    }
    bytes_left -= json->size();
    return *std::move(json);
  };
  TextMap sections;
  const auto take_section = [&](const Entry& section) {
    const std::string& name = section.key.text;
    if (name == "include" || name == "teams") {
      throw Mistake(section.key.node.place,
                    "a posted configuration cannot include files. `tablecue simulate` does that");
    }
    if (name == "instance" || name == "retention_days") sections[name] = json_of(section.value);
    if (!is_simulated(name)) return;
    reader.read_entries(reader.value_of(section.value, name), "a key", [&](const Entry& entry) {
      sections[name] += portable_entry(name, entry.key.text, parse_definition(json_of(entry.value)));
    });
  };
  const Place file = mistakes.add_file(posted_name);
  mistakes.attempt([&] {
    const Node root = tree.parse(decode_text(std::move(posted), file), file);
    refuse_placeholders(tree, root);
    reader.read_entries(reader.value_of(root, "the file"), "a key", take_section);
  });
  mistakes.stop_if_any();
  if (!sections.contains("jobs")) mistakes.stop({}, "has no jobs to simulate");
  return yaml_of(sections);
}

// Lines and columns of the extract would mislead. Each message names its table or job anyway.
std::string without_places(std::string_view mistakes) {
  std::vector<std::string> lines;
  while (!mistakes.empty()) {
    const std::string_view line = mistakes.substr(0, mistakes.find('\n'));
    lines.push_back(fmt::format("{}:{}", posted_name, line.substr(std::min(line.find(' '), line.size()))));
    mistakes.remove_prefix(std::min(mistakes.size(), line.size() + 1));
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace
}  // namespace config

std::string portable_config(const Config& loaded) {
  const std::string folder(config::parse_definition(loaded.definitions.at(config::folder_key)).as_string());
  const std::chrono::duration<double, std::chrono::days::period> retention = loaded.retention;
  TextMap sections{{"instance", json_string(loaded.instance)}, {"retention_days", fmt::to_string(retention.count())}};
  std::set<TableName> written;
  for (const auto& [key, json] : loaded.definitions) {
    const std::string section = key.substr(0, key.find('/'));
    if (!config::is_simulated(section)) continue;
    boost::json::value definition = config::parse_definition(json_with_secrets(json, environment_variable));
    config::make_locations_portable(definition, folder);
    const std::string name = text_with_secrets(key.substr(section.size() + 1), environment_variable);
    if (section == "tables" || section == "views") written.insert(parse_table_name(name));
    const auto found =
        section == "tables" ? loaded.found.tables.find(parse_table_name(name)) : loaded.found.tables.end();
    if (found != loaded.found.tables.end() && definition.is_object() && definition.get_object().erase("catalog") > 0) {
      config::add_as_found(sections, name, *found->second, definition.get_object());
    } else {
      sections[section] += config::portable_entry(section, name, std::move(definition));
    }
  }
  for (const auto& [name, found] : loaded.found.tables) {
    if (written.insert(name).second) config::add_as_found(sections, name.value, *found, {});
  }
  for (const TableSpec& table : loaded.tables) {
    if ((table.catalog || pattern_for(loaded.searches.patterns, table.name) != nullptr) &&
        written.insert(table.name).second)
      config::add_as_found(sections, table.name.value, {.format = table.format}, {});
  }
  return config::yaml_of(sections);
}

Config load_posted_config(std::string text) {
  std::string extract = config::portable_part(std::move(text));
  try {
    return load_config_text(std::move(extract), "/posted/config", {}, Includes::refuse);
  } catch (const ConfigError& error) {
    throw ConfigError(config::without_places(error.what()));
  }
}

}  // namespace tablecue
