#include "app/config/tables.h"

#include <algorithm>

#include <fmt/core.h>

#include "app/config/view_sql.h"
#include "rules/refusal.h"
#include "rules/text.h"

namespace tablecue::config {
namespace {

// The location is never shown, since some spellings of it carry keys.
std::string as_location(const Value& value) {
  const std::string_view text = trimmed(as_text(value));
  const auto scheme_end = text.find("://");
  const std::string scheme = ascii_lower(text.substr(0, scheme_end));
  if (scheme_end == std::string_view::npos || (scheme != "s3" && scheme != "s3a" && scheme != "s3n")) {
    value.refuse("must start with s3://. Any other store is not supported by this version");
  }
  std::string_view path = text.substr(scheme_end + 3);
  while (path.ends_with('/')) path.remove_suffix(1);
  const std::string_view bucket = path.substr(0, path.find('/'));
  if (bucket.empty() || bucket.find_first_of("@: ") != std::string_view::npos || has_control_character(path)) {
    value.refuse("must have the form s3://bucket/path");
  }
  if (path.ends_with("/_delta_log")) value.refuse("must be the table's folder, without /_delta_log");
  return fmt::format("s3://{}", path);
}

void check_format(const Value& value) {
  const std::string format = ascii_lower(trimmed(value.text));
  if (format == "iceberg" || format == "files") value.refuse(value.shown() + " is not supported by this version");
  as_choice(value, {"delta"});
}

}  // namespace

TableName Tables::declare(const Value& name, std::optional<std::size_t> view) {
  const auto [found, added] =
      declared_.try_emplace(as_table_name(name), Declaration{name.node.place, name.written.has_value(), view});
  if (!added) name.refuse("is declared twice, first at " + reader_.mistakes().describe(found->second.place));
  if (!name.written) spellings_.emplace_back(found->first.value);
  return found->first;
}

void Tables::read_table(const Entry& entry) {
  TableSpec table{.name = declare(entry.key, std::nullopt)};
  bool has_location = false;
  const auto read_source = [&](const Value& value) {
    table.source = as_choice(value, {commits_source, s3_source}) == 0 ? commits_source : s3_source;
    if (table.source == s3_source && !has_location) value.refuse("is s3, so the table needs a location");
  };
  reader_.read_keys(reader_.value_of(entry.value, "the table"), {{"location",
                                                                  [&](const Value& value) {
                                                                    has_location = true;
                                                                    read_location(value, table);
                                                                  }},
                                                                 {"format", check_format},
                                                                 {"source", read_source},
                                                                 {"aliases"},
                                                                 {"marker"},
                                                                 {"catalog"},
                                                                 {"allow_missing"},
                                                                 {"poll_seconds"},
                                                                 {"expect_every_seconds"}});
  specs_.push_back(std::move(table));
}

void Tables::read_location(const Value& value, TableSpec& table) {
  table.location = as_location(value);
  const auto [first, added] = locations_.try_emplace(table.location, value.node.place);
  if (!added) value.refuse("is also that of another table, at " + reader_.mistakes().describe(first->second));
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
  const auto found = declared_.find(as_table_name(name));
  return found != declared_.end() && found->second.view ? &views_[*found->second.view] : nullptr;
}

void Tables::resolve_views() {
  for (View& view : views_) {
    if (view.progress == View::Progress::waiting) resolve(view);
  }
  reader_.mistakes().set_subject("");
}

// Depth first, on a stack of its own, since views may nest to any depth.
void Tables::resolve(View& root) {
  std::vector<View*> path{&root};
  while (!path.empty()) {
    View& view = *path.back();
    view.progress = View::Progress::resolving;
    reader_.mistakes().set_subject("view " + view.name.shown());
    if (view.next_input < view.inputs.size()) {
      const Value& input = view.inputs[view.next_input++];
      View* const inner = find_view(input);
      if (inner != nullptr && inner->progress == View::Progress::waiting) path.push_back(inner);
      if (inner != nullptr && inner->progress == View::Progress::resolving) report_cycle(path, *inner, input);
      continue;
    }
    std::vector<TableName> tables;
    for (const Value& input : view.inputs) std::ranges::move(tables_under(input), std::back_inserter(tables));
    std::ranges::sort(tables);
    tables.erase(std::unique(tables.begin(), tables.end()), tables.end());
    view.tables = std::move(tables);
    view.progress = View::Progress::resolved;
    path.pop_back();
  }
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
  return found == declared_.end() ? spellings_.size() != declared_.size() : found->second.secret;
}

}  // namespace tablecue::config
