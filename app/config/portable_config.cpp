#include "app/config/portable_config.h"

#include <algorithm>
#include <set>

#include <boost/json/serialize.hpp>
#include <boost/json/string_view.hpp>
#include <fmt/format.h>

#include "app/config/files.h"
#include "app/config/load.h"
#include "app/config/reader.h"
#include "app/config/table_spec.h"

namespace tablecue {
namespace config {
namespace {

namespace fs = std::filesystem;
using Names = std::initializer_list<std::string_view>;

constexpr std::size_t max_portable_bytes = std::size_t{8} << 20;
constexpr std::string_view posted_name = "config";

bool is_among(std::string_view name, Names names) { return std::ranges::find(names, name) != names.end(); }

std::string json_string(std::string_view text) { return boost::json::serialize(boost::json::string_view(text)); }

// Writes YAML with one table, view or job on each line, as JSON.
class Extract {
 public:
  explicit Extract(const TextMap& overrides) : variables_(tree_, mistakes_, overrides) {}

  std::string from_file(const fs::path& file) {
    const Place place = mistakes_.add_file(file.native());
    folder_ = fs::absolute(file).lexically_normal().parent_path();
    mistakes_.attempt([&] {
      const Node root = parse(read_config_file(file, max_config_bytes, place), place);
      declare_variables(root);
      std::vector<Node> roots{root};
      for (const fs::path& path : included_by(root, file)) {
        const Place included = mistakes_.add_file(path.native());
        declare_variables(roots.emplace_back(parse(read_config_file(path, max_config_bytes, included), included)));
      }
      for (const Node& each : roots) take_sections(each);
    });
    return finish();
  }

  std::string from_posted(std::string text) {
    const Place place = mistakes_.add_file(posted_name);
    mistakes_.attempt([&] {
      const Node root = parse(std::move(text), place);
      refuse_placeholders(root);
      each_entry(root, [](const Entry& entry) {
        if (entry.key.text != "include") return;
        throw Mistake(entry.key.node.place,
                      "a posted configuration cannot include files. `tablecue simulate` does that");
      });
      take_sections(root);
    });
    return finish();
  }

 private:
  Node parse(std::string bytes, Place place) { return tree_.parse(decode_text(std::move(bytes), place), place); }

  void each_entry(const Node& map, const std::function<void(const Entry&)>& read, std::string label = "the file") {
    reader_.read_entries(reader_.value_of(map, std::move(label)), "a key", read);
  }

  // Before the Reader sees them, since it would look each one up. Escapes are decoded by now.
  void refuse_placeholders(const Node& root) const {
    std::set<std::pair<std::uint32_t, std::uint32_t>> seen_texts;
    std::set<std::uint32_t> seen_children;
    for (std::vector<Node> unseen{root}; !unseen.empty();) {
      const Node node = unseen.back();
      unseen.pop_back();
      if (node.kind != Node::Kind::text) {
        if (node.size == 0 || !seen_children.insert(node.first).second) continue;
        for (std::size_t index = 0; index < node.size; ++index) unseen.push_back(tree_.child(node, index));
      } else if (seen_texts.emplace(node.first, node.size).second) {
        const std::string_view text = tree_.text(node);
        if (text.find("${env.") == std::string_view::npos && text.find("${var.") == std::string_view::npos) continue;
        throw Mistake(node.place, "a posted configuration cannot use variables. `tablecue simulate` fills them in");
      }
    }
  }

  void declare_variables(const Node& root) {
    const auto declare = [&](const Entry& variable) {
      Node value = variable.value.kind == Node::Kind::map ? Node{} : variable.value;
      if (variable.value.kind == Node::Kind::map) {
        each_entry(variable.value,
                   [&](const Entry& entry) { value = entry.key.text == "default" ? entry.value : value; });
      }
      variables_.declare(variable.key, value);
    };
    each_entry(root, [&](const Entry& entry) {
      if (entry.key.text == "variables") each_entry(entry.value, declare);
    });
  }

  std::vector<fs::path> included_by(const Node& root, const fs::path& file) {
    std::vector<fs::path> paths;
    std::set<fs::path> seen{fs::weakly_canonical(file)};
    const auto include = [&](const Value& pattern) {
      for (const fs::path& path : match_files(folder_, pattern.text, pattern.node.place)) {
        if (seen.insert(fs::weakly_canonical(path)).second) paths.push_back(path);
      }
    };
    each_entry(root, [&](const Entry& entry) {
      if (entry.key.text != "include") return;
      const Value patterns = reader_.value_of(entry.value, "include");
      patterns.node.kind == Node::Kind::text ? include(patterns) : reader_.read_items(patterns, include);
    });
    return paths;
  }

  void take_sections(const Node& root) {
    each_entry(root, [&](const Entry& section) {
      const std::string& name = section.key.text;
      if (is_among(name, {"instance", "retention_days"})) sections_[name] = " " + flow(section.value, 0);
      if (!is_among(name, {"tables", "views", "jobs", "feeds"})) return;
      const auto take = [&](const Entry& entry) {
        sections_[name] += fmt::format("\n  ? {}\n  : {}", json_string(entry.key.text), definition(name, entry));
      };
      each_entry(section.value, take, name);
    });
  }

  // Without the keys that may lead to a file, a server or a secret.
  std::string definition(std::string_view section, const Entry& named) {
    std::map<std::string, std::string> keys;
    const auto take = [&](const Entry& entry) {
      const std::string& key = entry.key.text;
      if (section == "tables" && key == "catalog") keys["format"] = "iceberg";
      if (section == "tables" && is_among(key, {"catalog", "name_in_catalog"})) return;
      if (section == "jobs" && (is_among(key, {"run", "fingerprint", "parameters"}) || key.ends_with("_notifications")))
        return;
      keys[key] = value_of(entry, 0);
    };
    each_entry(named.value, take, named.key.shown());
    if (section == "jobs") keys["run"] = R"({"command": ["true"]})";
    std::vector<std::string> items;
    for (const auto& [key, value] : keys) items.push_back(json_string(key) + ": " + value);
    return fmt::format("{{{}}}", fmt::join(items, ", "));
  }

  // file_arrival names its table by its path from the configuration's folder, so that path must mean the same there.
  std::string value_of(const Entry& entry, std::size_t depth) {
    if (folder_.empty() || !is_among(entry.key.text, {"location", "url"})) return flow(entry.value, depth);
    const std::string location = as_location(reader_.value_of(entry.value, entry.key.text), folder_);
    const std::string inside = folder_.string() + "/";
    return json_string(location.starts_with(inside) ? "./" + location.substr(inside.size()) : location);
  }

  std::string flow(const Node& node, std::size_t depth) { return flow(reader_.value_of(node, "a value"), depth); }

  std::string flow(const Value& value, std::size_t depth) {
    constexpr std::size_t punctuation = 4;
    bytes_ += value.text.size() + punctuation;
    if (bytes_ > max_portable_bytes || depth > max_depth) {
      mistakes_.stop(value.node.place,
                     fmt::format("tables and triggers expand to more than {} MiB or {} levels, which is "
                                 "too much to simulate",
                                 max_portable_bytes >> 20, max_depth));
    }
    std::vector<std::string> items;
    switch (value.node.kind) {
      case Node::Kind::null: return "null";
      case Node::Kind::text: return json_string(value.text);
      case Node::Kind::list:
        reader_.read_items(value, [&](const Value& item) { items.push_back(flow(item, depth + 1)); });
        return fmt::format("[{}]", fmt::join(items, ", "));
      case Node::Kind::map: break;
    }
    reader_.read_entries(value, "a key", [&](const Entry& entry) {
      items.push_back(flow(entry.key, depth) + ": " + value_of(entry, depth + 1));
    });
    return fmt::format("{{{}}}", fmt::join(items, ", "));
  }

  std::string finish() {
    mistakes_.stop_if_any();
    if (!sections_.contains("jobs")) mistakes_.stop({}, "has no jobs to simulate");
    std::string text;
    for (const auto& [name, body] : sections_) text += fmt::format("{}:{}\n", name, body);
    return text;
  }

  fs::path folder_;  // Empty for a posted text.
  Tree tree_;
  Mistakes mistakes_;
  Variables variables_;
  Reader reader_{tree_, mistakes_, variables_};
  TextMap sections_;
  std::size_t bytes_{};
};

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

std::string portable_config(const std::filesystem::path& file, const TextMap& variables) {
  return config::Extract(variables).from_file(file);
}

Config load_posted_config(std::string text) {
  const TextMap no_variables;
  std::string extract = config::Extract(no_variables).from_posted(std::move(text));
  try {
    return load_config_text(std::move(extract), "/posted/config", no_variables, Includes::refuse);
  } catch (const ConfigError& error) {
    throw ConfigError(config::without_places(error.what()));
  }
}

}  // namespace tablecue
