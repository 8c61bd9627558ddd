#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include "app/config/reader.h"
#include "app/config/table_spec.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// Stands in the name of the made-up table on which a template is tried.
constexpr std::string_view sample_word = "each_0";

// The declared tables and views, and those that patterns cover. Read every section, then call resolve, and only then
// look names up.
class Tables {
 public:
  Tables(Reader& reader, const Surroundings& around, const Found& found)
      : reader_(reader), around_(around), found_(found) {}

  void reserve(std::size_t tables);
  void read_table(const Entry& entry);
  void read_view(const Entry& entry);
  void resolve();

  // For trigger.file_arrival: the files table at this location, which is added unless it is declared.
  // The reference is good until the next call.
  const TableSpec& files_at(const Value& url);

  // Null for a view, and for a name that is not declared.
  const TableSpec* find(const TableName& name) const {
    const auto found = indexes_.find(name);
    return found == indexes_.end() ? nullptr : &specs_[found->second];
  }

  // The table that `name` names, or those under the view, sorted. A name that is neither declared nor covered by a
  // pattern is recorded as a mistake, and stands for itself.
  std::vector<TableName> tables_under(const Value& name);

  // True if messages must not show this name, as part of it comes from the environment.
  bool is_secret(const TableName& name) const;

  // The views at or under `name` that their catalog no longer gives. Each is also a table, whose reading fails.
  std::vector<TableName> lost_views_under(const Value& name);

  // Whether its catalog has yet to say which tables it stands for.
  bool may_be_view(const TableName& name) const;

  // Sorted.
  std::vector<TableName> matching(std::span<const std::string> globs, std::span<const std::string> exclude) const;

  // While this is false, a table that is looked up stays merely discovered.
  void set_naming(bool is_naming) { is_naming_ = is_naming; }

  // The tables, the searches and what has been found.
  void give_to(Config& config);

 private:
  struct View {
    enum class Progress { waiting, resolving, resolved };

    Value name{};
    std::vector<Value> inputs{};
    std::size_t next_input{};
    Progress progress{};
    std::vector<TableName> tables{};
    std::optional<TableSpec> of_catalog{};
    std::vector<TableName> lost{};
  };

  struct Declaration {
    Place place{};
    bool secret{};
    std::optional<std::size_t> view{};  // In views_.
    bool is_only_covered{};
  };

  struct Located {
    Place place{};
    std::size_t index{};  // In specs_.
  };

  TableName declare(const Value& name, std::optional<std::size_t> view);
  void add(TableSpec table);
  void check_aliases();
  Shared<FoundTable> keep_found(const TableName& name, const std::string& source);
  void add_named(TableSpec table, Place place);
  void add_discovered();
  bool declare_if_covered(const Value& written);
  void declare_tables_under(View& view);
  void note_named(const TableName& name);
  void read_sql(const Value& sql, View& view);
  View* find_view(const Value& name);
  void resolve(View& root);
  void report_cycle(const std::vector<View*>& path, const View& first, const Value& input);

  Reader& reader_;
  const Surroundings& around_;
  const Found& found_;
  Found kept_;
  Searches searches_;
  bool is_naming_{true};
  bool has_secret_name_{};
  std::vector<std::string> warnings_;
  TableSpec sample_files_{.name = {std::string(sample_word)}, .format = TableFormat::files};
  std::vector<TableSpec> specs_;
  std::deque<View> views_;
  std::unordered_map<TableName, Declaration> declared_;
  std::vector<std::string_view> spellings_;  // The keys of declared_ that messages may show.
  std::unordered_map<std::string, Located> locations_;
  boost::unordered_flat_map<TableName, std::size_t, std::hash<TableName>> indexes_;  // In specs_.
  std::vector<Value> aliases_;
  std::vector<TableName> alias_owners_;  // Of each of aliases_.
};

}  // namespace tablecue::config
