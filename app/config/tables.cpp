#include "app/config/tables.h"

#include <algorithm>

#include <fmt/core.h>

#include "app/config/view_sql.h"
#include "base/refusal.h"
#include "base/text.h"
#include "rules/run/keys.h"

namespace tablecue::config {

TableName Tables::declare(const Value& name, std::optional<std::size_t> view) {
  const auto [found, added] =
      declared_.try_emplace(as_table_name(name), Declaration{name.node.place, name.written.has_value(), view});
  if (!added) name.refuse("is declared twice, first at " + reader_.mistakes().describe(found->second.place));
  has_secret_name_ = has_secret_name_ || name.written;
  if (!name.written) spellings_.emplace_back(found->first.value);
  return found->first;
}

void Tables::reserve(std::size_t tables) {
  specs_.reserve(tables);
  declared_.reserve(tables);
  indexes_.reserve(tables);
}

void Tables::read_table(const Entry& entry) {
  TableSpec table{.name = declare(entry.key, std::nullopt)};
  TableClaims claims = read_table_keys(reader_, entry, around_, table);
  std::ranges::move(claims.aliases, std::back_inserter(aliases_));
  alias_owners_.resize(aliases_.size(), table.name);
  if (claims.location) {
    const Place place = claims.location->node.place;
    const auto [first, added] = locations_.try_emplace(table.location, Located{place, specs_.size()});
    if (!added) {
      reader_.mistakes().add(
          place, "location is also that of another table, at " + reader_.mistakes().describe(first->second.place));
    }
  }
  if (table.catalog && table.catalog->has_any_format()) return add_named(std::move(table), entry.key.node.place);
  add(std::move(table));
  const std::string warning = unread_warning(specs_.back(), claims.has_reading_keys, *around_.stores);
  if (!warning.empty() && warnings_.size() < max_mistakes)
    warnings_.push_back(fmt::format("table {} {}", entry.key.shown(), warning));
}

void Tables::add(TableSpec table) {
  connect_table(table, around_);
  indexes_.emplace(table.name, specs_.size());
  specs_.push_back(std::move(table));
}

void Tables::check_aliases() {
  std::unordered_map<TableName, std::size_t> claimed;
  for (std::size_t index = 0; index < aliases_.size(); ++index) {
    const Value& alias = aliases_[index];
    const TableName name = as_table_name(alias);
    const std::size_t first = claimed.try_emplace(name, index).first->second;
    std::optional<Place> taken;
    if (alias_owners_[first] != alias_owners_[index]) taken = aliases_[first].node.place;
    if (const auto other = declared_.find(name); other != declared_.end() && name != alias_owners_[index])
      taken = other->second.place;
    if (!taken) continue;
    reader_.mistakes().add(alias.node.place, fmt::format("the alias {} also names another table or view, at {}",
                                                         alias.shown(), reader_.mistakes().describe(*taken)));
  }
}

const TableSpec& Tables::files_at(const Value& url) {
  const std::string location = as_location(url, around_.folder);
  if (location.find('*') != std::string::npos)
    url.refuse(
        "takes no wildcard. Every file under it counts, unless a table with format: files and `include` has this "
        "location");
  if (location.find(sample_word) != std::string::npos) return sample_files_;
  if (const auto found = locations_.find(location); found != locations_.end()) {
    const TableSpec& table = specs_[found->second.index];
    if (table.format == TableSpec::Format::files) return table;
    url.refuse(fmt::format("is the location of the table at {}. Watch that with table_update",
                           reader_.mistakes().describe(found->second.place)));
  }
  // The name must outlast a move of the configuration's folder, and tell locations apart that differ in case only.
  const std::string folder = around_.folder.string() + "/";
  const std::string written = location.starts_with(folder) ? "./" + location.substr(folder.size()) : location;
  const bool is_plain = written.size() <= max_name_bytes && parse_table_name(written).value == written;
  const TableName name = is_plain ? TableName{written} : TableName{"files-" + digest_of({written})};
  if (declared_.contains(name)) url.refuse("is also the name of a table or view");
  locations_.emplace(location, Located{url.node.place, specs_.size()});
  add({.name = name, .location = location, .format = TableSpec::Format::files});
  if (const std::string warning = unread_warning(specs_.back(), false, *around_.stores);
      !warning.empty() && warnings_.size() < max_mistakes)
    warnings_.push_back(fmt::format("the url at {} {}", reader_.mistakes().describe(url.node.place), warning));
  return specs_.back();
}

void Tables::read_view(const Entry& entry) {
  declare(entry.key, views_.size());
  View& view = views_.emplace_back(View{.name = entry.key});
  int definitions = 0;
  const auto read_depends_on = [&](const Value& list) {
    ++definitions;
    reader_.read_items(list, [&](const Value& item) {
      as_table_name(item);
      view.inputs.push_back(item);
    });
    if (list.node.size == 0) list.refuse("is empty, so the view would never change");
  };
  reader_.read_keys(reader_.value_of(entry.value, "the view"),
                    {{"depends_on", read_depends_on}, {"sql", [&](const Value& sql) {
                                                         ++definitions;
                                                         read_sql(sql, view);
                                                       }}});
  if (definitions != 1) throw Mistake(entry.key.node.place, "a view needs exactly one of depends_on and sql");
}

void Tables::read_sql(const Value& sql, View& view) {
  const bool secret = sql.written || view.name.written;
  std::vector<TableName> names;
  try {
    names = tables_in_sql(as_text(sql), as_table_name(view.name));
  } catch (const Refusal& refusal) {
    sql.refuse(fmt::format("{}. List the view's tables under depends_on instead",
                           secret ? "cannot be parsed" : refusal.what()));
  }
  if (names.empty()) sql.refuse("reads no table, so the view would never change");
  for (TableName& name : names) {
    reader_.charge(sql.node.place, 1, name.value.size());
    Value& input = view.inputs.emplace_back(Value{.node = sql.node, .text = std::move(name.value), .label = "sql"});
    if (secret) input.written = "(a name with a part from the environment)";
  }
}

Tables::View* Tables::find_view(const Value& name) {
  const TableName table = as_table_name(name);
  if (!declared_.contains(table)) declare_if_covered(name);
  const auto found = declared_.find(table);
  return found != declared_.end() && found->second.view ? &views_[*found->second.view] : nullptr;
}

void Tables::resolve() {
  check_aliases();
  add_discovered();
  // By index, since one view may bring in others.
  for (std::size_t index = 0; index < views_.size(); ++index) {  // NOLINT(modernize-loop-convert)
    if (views_[index].progress == View::Progress::waiting) resolve(views_[index]);
  }
}

// Depth first, on a stack of its own, since views may nest to any depth.
void Tables::resolve(View& root) {
  const std::string subject = reader_.mistakes().subject();
  std::vector<View*> path{&root};
  while (!path.empty()) {
    View& view = *path.back();
    if (std::exchange(view.progress, View::Progress::resolving) == View::Progress::waiting && view.of_catalog)
      declare_tables_under(view);
    reader_.mistakes().set_subject("view " + view.name.shown());
    if (view.next_input < view.inputs.size()) {
      const Value& input = view.inputs[view.next_input++];
      View* const inner = find_view(input);
      if (inner != nullptr && inner->progress == View::Progress::waiting) path.push_back(inner);
      if (inner != nullptr && inner->progress == View::Progress::resolving) report_cycle(path, *inner, input);
      continue;
    }
    std::vector<TableName> tables;
    for (const Value& input : view.inputs) {
      std::ranges::move(tables_under(input), std::back_inserter(tables));
      std::ranges::move(lost_views_under(input), std::back_inserter(view.lost));
    }
    std::ranges::sort(tables);
    tables.erase(std::unique(tables.begin(), tables.end()), tables.end());
    view.tables = std::move(tables);
    view.progress = View::Progress::resolved;
    path.pop_back();
  }
  reader_.mistakes().set_subject(subject);
}

void Tables::report_cycle(const std::vector<View*>& path, const View& first, const Value& input) {
  constexpr std::ptrdiff_t max_shown_views = 20;
  const auto start = std::ranges::find(path, &first);
  std::string cycle;
  auto view = start;
  for (; view != path.end() && view - start < max_shown_views; ++view) cycle += (*view)->name.shown() + " -> ";
  if (view != path.end()) cycle += "... -> ";
  reader_.mistakes().add(input.node.place, "views form a cycle: " + cycle + first.name.shown());
}

std::vector<TableName> Tables::tables_under(const Value& name) {
  TableName table = as_table_name(name);
  if (View* const view = find_view(name); view != nullptr && view->progress == View::Progress::waiting) resolve(*view);
  note_named(table);
  const auto found = declared_.find(table);
  if (found == declared_.end()) {
    Mistakes& mistakes = reader_.mistakes();
    mistakes.add(name.node.place, fmt::format("{} is not a declared table or view{}", name.shown(),
                                              name.written ? "" : mistakes.suggest(table.value, spellings_)));
  } else if (found->second.view) {
    const std::vector<TableName>& tables = views_[*found->second.view].tables;
    for (const TableName& under : tables) reader_.charge(name.node.place, 1, under.value.size());
    return tables;
  }
  return {std::move(table)};
}

bool Tables::is_secret(const TableName& name) const {
  const auto found = declared_.find(name);
  return found == declared_.end() ? has_secret_name_ : found->second.secret;
}

}  // namespace tablecue::config
