// The half of Tables that declares what a pattern covers or a catalog tells.

#include "app/config/catalogs.h"
#include "app/config/tables.h"
#include "base/refusal.h"
#include "base/text.h"
#include "rules/definition/discovery.h"

namespace tablecue::config {
namespace {

TableSpec table_of_pattern(const DiscoverySpec& pattern, const TableName& name) {
  return {.name = name,
          .format = pattern.catalog && !pattern.catalog->has_any_format() ? TableFormat::iceberg
                                                                          : pattern.format.value_or(TableFormat::delta),
          .catalog = pattern.catalog,
          .is_discovered = true,
          .poll = pattern.poll,
          .expect_every = pattern.expect_every};
}

Value name_value(const TableName& name, Place place) { return {.node = {Node::Kind::text, place}, .text = name.value}; }

}  // namespace

Shared<FoundTable> Tables::keep_found(const TableName& name, const std::string& source) {
  const auto found = found_.tables.find(name);
  if (found == found_.tables.end() || found->second->source != source) return nullptr;
  return kept_.tables[name] = found->second;
}

void Tables::add_named(TableSpec table, Place place) {
  searches_.named.push_back({table.name, table.catalog, table.catalog_name, table.poll});
  table.found = keep_found(table.name, table.catalog->name);
  if (table.found && ascii_lower(table.found->name_in_catalog) != ascii_lower(table.catalog_name)) {
    table.found.reset();
    kept_.tables.erase(table.name);
  }
  if (!table.found || !table.found->is_view()) return add(std::move(table));

  declared_.at(table.name).view = views_.size();
  View& view = views_.emplace_back(View{.name = name_value(table.name, place), .of_catalog = table});
  if (!table.found->gone_at) return;
  // Reading it as a table tells its jobs what is wrong, while the tables under it gather changes.
  view.lost = {table.name};
  table.aliases.clear();
  add(std::move(table));
}

void Tables::declare_tables_under(View& view) {
  const Place place = view.name.node.place;
  for (const std::string& written : view.of_catalog->found->depends_on) {
    TableName name;
    try {
      name = parse_table_name(written);
    } catch (const Refusal& refusal) {
      reader_.mistakes().add(place, fmt::format("the name of a table under it {}", refusal.what()));
      continue;
    }
    view.inputs.push_back(name_value(name, place));
    if (declared_.contains(name) || declare_if_covered(view.inputs.back())) continue;
    declared_.emplace(name, Declaration{place});
    const TableSpec& own = *view.of_catalog;
    add_named({.name = name, .catalog = own.catalog, .catalog_name = written, .poll = own.poll}, place);
  }
}

void Tables::add_discovered() {
  for (const DiscoverySpec& pattern : around_.patterns) {
    if (found_.listed.contains(pattern_id(pattern))) kept_.listed.insert(pattern_id(pattern));
  }
  std::unordered_set<TableName> aliases;
  for (const Value& alias : aliases_) aliases.insert(as_table_name(alias));
  for (const auto& [name, found] : found_.tables) {
    const DiscoverySpec* const pattern = pattern_for(around_.patterns, name);
    if (pattern == nullptr || pattern->format.value_or(found->format) != found->format) continue;
    if (!found->has_existed || found->is_view() || kept_.tables.contains(name) ||
        !keep_found(name, source_of(*pattern)) || aliases.contains(name) ||
        !declared_.emplace(name, Declaration{}).second)
      continue;
    spellings_.emplace_back(declared_.find(name)->first.value);
    TableSpec table = table_of_pattern(*pattern, name);
    table.found = found;
    table.catalog_name = found->name_in_catalog;
    if (!pattern->catalog) {
      table.location = found->location;
      locations_.try_emplace(table.location, Located{{}, specs_.size()});
    }
    add(std::move(table));
  }
}

bool Tables::declare_if_covered(const Value& written) {
  const TableName name = as_table_name(written);
  const DiscoverySpec* const pattern = pattern_for(around_.patterns, name);
  if (pattern == nullptr || name.value.find(sample_word) != std::string::npos) return false;
  TableSpec table = table_of_pattern(*pattern, name);
  table.is_discovered = !is_naming_;
  std::string text(trimmed(written.text));
  std::erase(text, '`');
  if (pattern->catalog) {
    table.catalog_name = default_name_in_catalog(*pattern->catalog, text);
    if (!problem_of_name(*pattern->catalog, table.catalog_name).empty()) return false;
  } else {
    table.location = fmt::format("{}/{}", pattern->under, folders_of_name(*pattern, text).value());
  }
  declared_.emplace(name, Declaration{written.node.place, written.written.has_value(), std::nullopt, true});
  const bool is_looked_up = is_naming_ && table.catalog && table.catalog->has_any_format();
  is_looked_up ? add_named(std::move(table), written.node.place) : add(std::move(table));
  return true;
}

void Tables::note_named(const TableName& name) {
  const auto index = indexes_.find(name);
  if (!is_naming_ || index == indexes_.end()) return;
  TableSpec& table = specs_[index->second];
  if (std::exchange(table.is_discovered, false) && table.catalog && table.catalog->has_any_format())
    searches_.named.push_back({name, table.catalog, table.catalog_name, table.poll});
}

std::vector<TableName> Tables::matching(std::span<const std::string> globs,
                                        std::span<const std::string> exclude) const {
  std::vector<TableName> names;
  for (const TableSpec& table : specs_) {
    const auto declared = declared_.find(table.name);
    // One that a pattern covers counts once it has been found, not once a job names it.
    const bool is_table = declared != declared_.end() && !declared->second.view && !declared->second.is_only_covered;
    if (is_table && matches_any(globs, table.name) && !matches_any(exclude, table.name)) names.push_back(table.name);
  }
  // Of two tables whose jobs would have one name, the first gets it. So those that came later go last.
  std::ranges::sort(names);
  std::ranges::stable_sort(names, {}, [&](const TableName& name) {
    const TableSpec& table = specs_[indexes_.at(name)];
    return table.found && table.found->is_new ? table.found->found_at : WallTime::min();
  });
  return names;
}

bool Tables::may_be_view(const TableName& name) const {
  const TableSpec* const table = find(name);
  if (table == nullptr || !table->catalog || table->catalog->kind != CatalogSpec::Kind::unity || table->is_discovered)
    return false;
  return !table->found || !table->found->has_existed || table->found->is_view();
}

std::vector<TableName> Tables::lost_views_under(const Value& name) {
  const View* const view = find_view(name);
  return view != nullptr ? view->lost : std::vector<TableName>{};
}

void Tables::give_to(Config& config) {
  config.tables = std::move(specs_);
  config.found = std::move(kept_);
  config.searches = {around_.patterns, std::move(searches_.named), around_.stores};
  std::ranges::move(warnings_, std::back_inserter(config.warnings));
}

}  // namespace tablecue::config
