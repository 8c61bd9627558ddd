#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "app/config/reader.h"
#include "rules/spec.h"

namespace tablecue::config {

// The declared tables and views. Read every section, then call resolve_views, and only then look names up.
class Tables {
 public:
  explicit Tables(Reader& reader) : reader_(reader) {}

  void read_table(const Entry& entry);
  void read_view(const Entry& entry);
  void resolve_views();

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

  TableName declare(const Value& name, std::optional<std::size_t> view);
  void read_location(const Value& value, TableSpec& table);
  void read_sql(const Value& sql, View& view);
  View* find_view(const Value& name);
  void resolve(View& root);
  void report_cycle(const std::vector<View*>& path, const View& first, const Value& input);

  Reader& reader_;
  std::vector<TableSpec> specs_;
  std::vector<View> views_;
  std::unordered_map<TableName, Declaration> declared_;
  std::vector<std::string_view> spellings_;  // The keys of declared_ that messages may show.
  std::unordered_map<std::string, Place> locations_;
};

}  // namespace tablecue::config
