#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "app/config/reader.h"
#include "app/config/table_spec.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// The declared tables and views. Read every section, then call resolve_views, and only then look names up.
class Tables {
 public:
  Tables(Reader& reader, Surroundings around) : reader_(reader), around_(std::move(around)) {}

  void read_table(const Entry& entry);
  void read_view(const Entry& entry);
  void resolve_views();
  void check_aliases();

  // For trigger.file_arrival: the files table at this location, which is added unless it is declared.
  // The reference is good until the next call.
  const TableSpec& files_at(const Value& url);

  // Null for a view, and for a name that is not declared.
  const TableSpec* find(const TableName& name) const {
    const auto found = indexes_.find(name);
    return found == indexes_.end() ? nullptr : &specs_[found->second];
  }

  // The table that `name` names, or those under the view, sorted. An undeclared name is recorded as a mistake and
  // stands for itself.
  std::vector<TableName> tables_under(const Value& name);

  // True if messages must not show this name, as part of it comes from the environment.
  bool is_secret(const TableName& name) const;

  std::vector<TableSpec> take_specs() { return std::move(specs_); }

 private:
  struct View {
    enum class Progress { waiting, resolving, resolved };

    Value name{};
    std::vector<Value> inputs{};
    std::size_t next_input{};
    Progress progress{};
    std::vector<TableName> tables{};
  };

  struct Declaration {
    Place place{};
    bool secret{};
    std::optional<std::size_t> view{};  // In views_.
  };

  struct Located {
    Place place{};
    std::size_t index{};  // In specs_.
  };

  TableName declare(const Value& name, std::optional<std::size_t> view);
  void add(TableSpec table);
  void read_sql(const Value& sql, View& view);
  View* find_view(const Value& name);
  void resolve(View& root);
  void report_cycle(const std::vector<View*>& path, const View& first, const Value& input);

  Reader& reader_;
  Surroundings around_;
  std::vector<TableSpec> specs_;
  std::vector<View> views_;
  std::unordered_map<TableName, Declaration> declared_;
  std::vector<std::string_view> spellings_;  // The keys of declared_ that messages may show.
  std::unordered_map<std::string, Located> locations_;
  std::unordered_map<TableName, std::size_t> indexes_;  // In specs_.
  std::vector<Value> aliases_;
  std::vector<TableName> alias_owners_;  // Of each of aliases_.
};

}  // namespace tablecue::config
