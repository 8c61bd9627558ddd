#include "app/config/patterns.h"

#include <fmt/format.h>

#include "app/config/catalogs.h"
#include "app/config/stores.h"
#include "base/text.h"
#include "rules/definition/discovery.h"

namespace tablecue::config {
namespace {

constexpr double least_poll_seconds = 0.01;
constexpr std::size_t max_folder_levels = 8;

// "lake.{schema}.{table}" gives "lake.", "." and "".
std::vector<std::string> as_name_parts(const Value& value) {
  constexpr std::string_view advice = "Write a {word} for each level of folders, such as \"lake.{schema}.{table}\"";
  const std::string name = as_table_name(value).value;
  std::vector<std::string> parts;
  std::size_t start = 0;
  for (auto open = name.find('{'); open != std::string::npos; open = name.find('{', start)) {
    const auto close = name.find('}', open);
    if (close == std::string::npos || !is_word(name.substr(open + 1, close - open - 1), "_") ||
        (open == start && start > 0))
      value.refuse_as(advice);
    parts.push_back(name.substr(start, open - start));
    start = close + 1;
  }
  if (parts.empty() || parts.size() > max_folder_levels) value.refuse_as(advice);
  parts.push_back(name.substr(start));
  return parts;
}

void check_catalog_globs(const Value& tables, const DiscoverySpec& pattern) {
  for (const std::string& glob : pattern.tables) {
    const std::string label = glob.substr(0, glob.size() - default_name_in_catalog(*pattern.catalog, glob).size());
    if (label.find_first_of("*?[") != std::string::npos)
      tables.refuse(
          "has a wildcard in the first of three parts, which this kind of catalog does not know. Write a name there");
    if (glob.find('*') == std::string::npos && !problem_of_name(*pattern.catalog, glob).empty())
      tables.refuse(
          fmt::format("has {}, which can match no table. To take all in a schema, end it in .*", quote(glob)));
  }
}

DiscoverySpec read_pattern(Reader& reader, const Value& map, const Surroundings& around) {
  DiscoverySpec pattern{.name_parts = {"", ""}, .tables = {"*"}};
  std::vector<std::string> sources;
  const auto read_catalog = [&](const Value& value) {
    sources.push_back(value.label);
    pattern.catalog = as_catalog(reader, value, around);
    pattern.name_parts.clear();
  };
  const auto read_under = [&](const Value& value) {
    sources.push_back(value.label);
    if (as_text(value).find('*') != std::string::npos)
      value.refuse("takes no wildcard. Choose among its tables with `tables`");
    pattern.under = as_location(value, around.folder);
    if (!can_read(*around.stores, pattern.under)) value.refuse("lies in none of `stores`");
  };
  const auto for_folders = [&](const Value& value) -> const Value& {
    if (std::ranges::count(sources, "catalog") > 0) value.refuse("is for `under` only. A catalog tells it");
    return value;
  };
  const auto read_tables = [&](const Value& value) {
    pattern.tables = read_table_globs(reader, value);
    if (pattern.catalog) check_catalog_globs(value, pattern);
  };
  const auto read_format = [&](const Value& value) {
    pattern.format = static_cast<TableFormat>(as_choice(for_folders(value), {"delta", "iceberg", "files"}));
  };
  reader.read_keys(
      map, {{"catalog", read_catalog},
            {"under", read_under},
            {"name", [&](const Value& value) { pattern.name_parts = as_name_parts(for_folders(value)); }},
            {"format", read_format},
            {"tables", read_tables},
            {"exclude", [&](const Value& value) { pattern.exclude = read_table_globs(reader, value); }},
            {"every_seconds", [&](const Value& value) { pattern.every = as_seconds(value, least_poll_seconds); }},
            {"poll_seconds", [&](const Value& value) { pattern.poll = as_poll(value); }},
            {"expect_every_seconds", [&](const Value& value) { pattern.expect_every = as_seconds(value); }}});
  if (sources.size() != 1) map.refuse("needs exactly one of catalog and under");
  if (!pattern.catalog && !may_match_below(pattern.tables, pattern.name_parts.front()))
    map.refuse("has `tables` that no `name` of its own can match");
  return pattern;
}

}  // namespace

std::vector<DiscoverySpec> read_patterns(Reader& reader, const Value& list, const Surroundings& around) {
  std::vector<DiscoverySpec> patterns;
  reader.read_items(list, [&](const Value& item) {
    DiscoverySpec pattern = read_pattern(reader, item, around);
    if (std::ranges::count(patterns, pattern_id(pattern), pattern_id) > 0) item.refuse("repeats an earlier one");
    patterns.push_back(std::move(pattern));
  });
  return patterns;
}

std::vector<std::string> read_table_globs(Reader& reader, const Value& value) {
  std::vector<std::string> globs;
  const auto add = [&](const Value& item) {
    if (as_text(item).find_first_of("{%") != std::string::npos)
      item.refuse_as("Write * for any text, and a list for several globs");
    globs.push_back(as_table_name(item).value);
  };
  value.node.kind == Node::Kind::list ? reader.read_items(value, add) : add(value);
  if (value.node.kind == Node::Kind::list && value.node.size == 0 && value.label != "exclude") value.refuse("is empty");
  return globs;
}

Duration as_poll(const Value& value) {
  const Duration poll = as_seconds(value);
  if (poll != Duration::zero() && poll < to_duration(least_poll_seconds))
    value.refuse_as(fmt::format("Write {} or more, or 0 for no polling", least_poll_seconds));
  return poll;
}

}  // namespace tablecue::config
