#include "app/bundle/bundle.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <set>

#include <fmt/format.h>

#include "app/config/files.h"
#include "base/text.h"
#include "rules/run/keys.h"

namespace tablecue::bundle {
namespace {

namespace fs = std::filesystem;

fs::path main_file_in(const fs::path& folder) {
  std::vector<fs::path> found;
  std::error_code error;
  for (const char* const name : {"databricks.yml", "databricks.yaml", "bundle.yml", "bundle.yaml"}) {
    if (fs::exists(folder / name, error)) found.push_back(folder / name);
  }
  if (found.size() == 1) return found.front();
  throw std::runtime_error(found.empty()
                               ? fmt::format("{} is not a folder with a databricks.yml", quote(folder.string()))
                               : fmt::format("{} holds both {} and {}. Keep one", quote(folder.string()),
                                             found[0].filename().string(), found[1].filename().string()));
}

std::vector<fs::path> included_by(const Item& entry, const fs::path& folder) {
  std::string pattern = config::as_text(entry.value("an item of include"));
  if (pattern.starts_with('/')) entry.value("include").refuse_as("Write a path from the bundle's folder");
  // To Databricks, ** is no more than *.
  for (auto at = pattern.find("**"); at != pattern.npos; at = pattern.find("**", at)) pattern.erase(at, 1);
  try {
    return config::match_files(folder, pattern, entry.place);
  } catch (const Mistake& mistake) {
    throw Mistake(entry.place, fmt::format("include {} {}", quote(entry.text), mistake.what()));
  }
}

Item take(Item& map, const std::string& key) {
  auto node = map.members.extract(key);
  return node ? std::move(node.mapped()) : Item{};
}

Item text_item(std::string text, Place place) { return {.kind = Kind::text, .place = place, .text = std::move(text)}; }

std::string names_in(const Item::Members& members) {
  std::vector<std::string> names;
  for (const auto& [name, member] : members) names.push_back(shown(name));
  return names.empty() ? "none" : fmt::to_string(fmt::join(names, ", "));
}

// Databricks keeps what it has saved for a target in a folder of that name.
fs::path saved_folder_of(const std::string& target, const fs::path& folder) {
  const fs::path name = target;
  if (name.is_absolute() || std::find(name.begin(), name.end(), "..") != name.end()) {
    throw std::runtime_error(fmt::format(
        "the name of the target {} is a path that leads out of .databricks/bundle. Rename the target", quote(target)));
  }
  return folder / ".databricks" / "bundle" / name;
}

// A variable may be given in full, or as its value alone.
Item in_full(const Item& variable) {
  const bool is_full = variable.kind == Kind::map && std::ranges::all_of(variable.members, [](const auto& member) {
                         return member.first == "default" || member.first == "description" || member.first == "type" ||
                                member.first == "lookup";
                       });
  return is_full ? variable : Item{.kind = Kind::map, .place = variable.place, .members = {{"default", variable}}};
}

// "a.b[0].c" gives a, b, 0 and c.
std::vector<std::string> steps_of(std::string_view path) {
  std::vector<std::string> steps(1);
  for (const char byte : path) {
    if (byte == '.' || byte == '[') {
      steps.emplace_back();
    } else if (byte != ']') {
      steps.back() += byte;
    }
  }
  return steps;
}

std::size_t find_substitution(std::string_view text, std::size_t from) {
  for (auto at = text.find("${", from); at != text.npos; at = text.find("${", at + 2)) {
    for (const std::string_view start : {"var.", "variables.", "bundle.", "workspace.", "resources."}) {
      if (text.substr(at + 2).starts_with(start)) return at;
    }
  }
  return text.npos;
}

}  // namespace

Bundle::Bundle(Files& files, const fs::path& folder, const std::string& target, const TextMap& overrides)
    : files_(files) {
  read_files(folder);
  if (!root_["targets"].is_set()) root_.members["targets"] = take(root_, "environments");  // Their former name.
  choose_target(target);
  Item targets = take(root_, "targets");
  Item chosen = take(targets, target_);
  chosen.as_map("the target");
  if (!targets.members.empty()) {
    passed_over_.push_back(fmt::format("targets: {}. Import each with --target", names_in(targets.members)));
  }
  take(chosen, "default");
  set_variables(take(chosen, "variables"), folder, overrides);
  merge(root_, std::move(chosen));
  root_["bundle"].as_map("bundle");
  Item& about = root_.members["bundle"];
  about.kind = Kind::map;
  about.members["target"] = about.members["environment"] = text_item(target_, root_.place);
}

void Bundle::read_files(const fs::path& folder) {
  const fs::path main_file = main_file_in(folder);
  root_ = files_.read(main_file);
  if (!root_.is_set()) throw Mistake(root_.place, "is empty");
  const Item includes = take(root_, "include");
  std::set<fs::path> seen{main_file.lexically_normal()};
  for (const Item& entry : includes.as_list("include")) {
    for (const fs::path& match : included_by(entry, folder)) {
      const fs::path path = match.lexically_normal();
      if (!seen.insert(path).second) continue;
      const std::string extension = ascii_lower(path.extension().string());
      if (extension != ".yml" && extension != ".yaml" && extension != ".json") {
        throw Mistake(entry.place, fmt::format("include matches {}, which is not YAML or JSON", quote(path.string())));
      }
      Item file = files_.read(path);
      if (!file.is_set())
        passed_over_.push_back(fmt::format("{}: the file is empty", files_.describe({file.place.file})));
      if (const Item nested = take(file, "include"); nested.is_set()) {
        passed_over_.push_back(fmt::format("include, at {}: as in Databricks, only the main file includes",
                                           files_.describe(nested.place)));
      }
      for (const auto& [key, job] : file["resources"]["jobs"].members) {
        if (const Item& first = root_["resources"]["jobs"][key]; first.is_set()) {
          throw Mistake(job.place, fmt::format("the job {} is declared twice, first at {}", quote(key),
                                               files_.describe(first.place)));
        }
      }
      merge(root_, std::move(file));
    }
  }
}

void Bundle::choose_target(const std::string& wanted) {
  const Item::Members& targets = root_["targets"].as_map("targets");
  if (!wanted.empty()) {
    if (!targets.contains(wanted) && !(targets.empty() && wanted == target_)) {
      throw std::runtime_error(fmt::format("the bundle has no target {}. It has {}", quote(wanted), names_in(targets)));
    }
    target_ = wanted;
    return;
  }
  std::size_t defaults = 0;
  for (const auto& [name, target] : targets) {
    if (targets.size() == 1 || (target["default"].is_set() && config::as_bool(target["default"].value("default")))) {
      target_ = name;
      ++defaults;
    }
  }
  if (!targets.empty() && defaults != 1) {
    throw std::runtime_error(fmt::format("the bundle has {} default target. Choose with --target from {}",
                                         defaults == 0 ? "no" : "more than one", names_in(targets)));
  }
}

// From the weakest source to the strongest.
void Bundle::set_variables(const Item& of_target, const fs::path& folder, const TextMap& overrides) {
  const Item declared = take(root_, "variables");
  for (const auto& [name, variable] : declared.as_map("variables")) variables_[name] = in_full(variable);
  for (const auto& [name, variable] : of_target.as_map("variables")) {
    Item full = in_full(variable);
    if (full["default"].is_set() || full["lookup"].is_set() || !variables_.contains(name)) {
      variables_[name] = std::move(full);
    }
  }
  const fs::path saved = saved_folder_of(target_, folder) / "variable-overrides.json";
  std::error_code error;
  const Item from_file = fs::exists(saved, error) ? files_.read(saved) : Item{};
  for (auto& [name, variable] : variables_) {
    if (from_file[name].is_set()) variable.members["default"] = from_file[name];
    if (const char* const text = std::getenv(("BUNDLE_VAR_" + name).c_str())) {
      variable.members["default"] = text_item(text, variable.place);
    }
  }
  for (const auto& [name, text] : overrides) {
    const auto found = variables_.find(name);
    if (found == variables_.end()) {
      throw std::runtime_error(fmt::format("--var sets {}, which the bundle does not declare. It has {}", quote(name),
                                           names_in(variables_)));
    }
    found->second.members["default"] = text_item(text, found->second.place);
  }
}

std::string Bundle::blank(std::string_view wanted_name, const std::string& description) {
  constexpr std::size_t max_stem_bytes = 100;
  std::string stem = ascii_lower(wanted_name.substr(0, max_stem_bytes));
  std::ranges::replace_if(
      stem, [](char byte) { return (byte < 'a' || byte > 'z') && (byte < '0' || byte > '9'); }, '_');
  std::string name = stem;
  if (blanks_.try_emplace(name, description).first->second != description) {
    name = fmt::format("{}_{}", stem, digest_of({wanted_name, description}).substr(0, 12));
    blanks_.try_emplace(name, description);
  }
  return fmt::format("${{var.{}}}", name);
}

Item Bundle::resolve(const Item& item, std::size_t depth) {
  files_.charge(item.place, item.text.size(), depth);
  if (item.kind == Kind::text) return resolve_text(item, depth);
  Item resolved{.kind = item.kind, .place = item.place};
  for (const Item& part : item.items) resolved.items.push_back(resolve(part, depth + 1));
  for (const auto& [key, member] : item.members) {
    files_.charge(member.place, key.size(), depth);
    resolved.members.emplace(key, resolve(member, depth + 1));
  }
  return resolved;
}

Item Bundle::resolve_text(const Item& item, std::size_t depth) {
  const std::string_view text = item.text;
  Item resolved = text_item("", item.place);
  std::size_t copied = 0;
  for (auto start = find_substitution(text, 0); start != text.npos; start = find_substitution(text, copied)) {
    const auto end = text.find('}', start);
    if (end == text.npos) throw Mistake(item.place, "a ${ has no closing }");
    const std::string path(text.substr(start + 2, end - start - 2));
    if (std::ranges::count(resolving_, path) > 0) throw Mistake(item.place, quote(path) + " depends on itself");
    resolving_.push_back(path);
    Item part = look_up(path, item.place, depth + 1);
    resolving_.pop_back();
    if (part.kind != Kind::text) {
      if (start == 0 && end + 1 == text.size()) return part;
      throw Mistake(item.place, quote(path) + " is a list or map, so it must stand alone");
    }
    resolved.text.append(text.substr(copied, start - copied)).append(part.text);
    copied = end + 1;
    if (resolved.text.size() > config::max_value_bytes) {
      throw Mistake(item.place, fmt::format("this value is longer than {} KiB", config::max_value_bytes >> 10));
    }
  }
  resolved.text += text.substr(copied);
  return resolved;
}

Item Bundle::look_up(const std::string& path, Place used_at, std::size_t depth) {
  const std::vector<std::string> steps = steps_of(path);
  if (steps[0] != "var" && steps[0] != "variables") {
    // A prefix, which holds the user's name in development, goes before the names of the bundle's schemas.
    const bool is_renamed = steps.size() == 4 && steps[1] == "schemas" && steps[3] == "name" &&
                            (is_development() || root_["presets"]["name_prefix"].is_set());
    Item found = is_renamed ? Item{} : follow(root_, steps, depth);
    if (found.is_set()) return found;
    return text_item(blank(path, fmt::format("What {} is in the deployed bundle", shown(path))), used_at);
  }
  const std::string& name = steps[1];
  const auto variable = variables_.find(name);
  if (variable == variables_.end()) throw Mistake(used_at, fmt::format("the variable {} is not declared", quote(name)));
  const Item& value = variable->second["default"];
  if (!value.is_set()) {
    if (variable->second["lookup"].is_set()) {
      return text_item(blank(name, fmt::format("What the bundle's variable {} looks up", shown(name))), used_at);
    }
    throw Mistake(used_at, fmt::format("the variable {} has no value. Give it one with --var", quote(name)));
  }
  // ${var.NAME} is short for ${variables.NAME.value}.
  const std::size_t named = std::min<std::size_t>(steps.size(), steps[0] == "var" ? 2 : 3);
  Item found = follow(value, std::span(steps).subspan(named), depth);
  if (!found.is_set()) throw Mistake(used_at, fmt::format("{} names nothing in the variable", quote(path)));
  return found;
}

// What lies at `steps` below `start`, resolved; or a null item.
Item Bundle::follow(const Item& start, std::span<const std::string> steps, std::size_t depth) {
  Item substituted;  // Holds the rest of the way, once that has led through a ${...}.
  const Item* item = &start;
  for (const std::string& step : steps) {
    if (item->kind == Kind::text && !substituted.is_set()) item = &(substituted = resolve(*item, depth));
    std::size_t index = item->items.size();
    std::from_chars(step.data(), step.data() + step.size(), index);
    item = index < item->items.size() ? &item->items[index] : &(*item)[step];
  }
  return substituted.is_set() ? *item : resolve(*item, depth);
}

}  // namespace tablecue::bundle
