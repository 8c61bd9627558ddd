#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "app/config/stand_ins.h"
#include "app/config/value.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// Fills in ${var.NAME} and ${env.NAME}. Text from an override or the environment is never searched for more.
class Variables {
 public:
  Variables(const Tree& tree, Mistakes& mistakes, const TextMap& overrides)
      : tree_(tree), mistakes_(mistakes), overrides_(overrides) {}

  // A null `default_value` is none. Throws a Mistake if the name is bad or taken.
  void declare(const Value& name, Node default_value);

  // Once all are declared: records each variable without a value, and if `has_all`, each override without one.
  void check(bool has_all = true);

  // The texts of this file are those of stored definitions: they hold references to secrets, and no ${...}.
  void expect_stored_text(Place file) { stored_files_.insert(file.file); }
  bool is_stored(Place place) const { return stored_files_.contains(place.file); }

  // From here on, a variable without a value is no mistake. `stand_ins` must outlive this.
  void go_offline(StandIns& stand_ins) { stand_ins_ = &stand_ins; }
  bool is_offline() const { return stand_ins_ != nullptr; }

  // While it is set, ${each} is filled in from its empty key, and ${each.KEY} from the others.
  void set_each(const TextMap* each) { each_ = each; }
  bool has_each() const { return each_ != nullptr; }

  // All that `check` has found, as definitions would hold it.
  std::string stored_values() const;

  // Text that is one ${var.NAME} and nothing else may become a list or a map. Throws a Mistake.
  Value fill_in(const Node& node);

 private:
  struct Variable {
    Value name{};
    Node default_value{};
    std::optional<Value> value{};
  };

  Value fill_in_written(const Node& node);
  std::string with_each(std::string_view text, Place place) const;
  Value fill_in_stored(const Node& node) const;
  Value look_up(const std::string& name, Place used_at);
  Value stand_in_for(const std::string& name, Place place);
  Value evaluate(const Variable& variable);
  std::string suggest(std::string_view name);

  const Tree& tree_;
  Mistakes& mistakes_;
  const TextMap& overrides_;
  std::map<std::string, Variable> variables_;
  std::vector<std::string_view> names_;
  std::vector<std::string> evaluating_;
  std::size_t kept_bytes_{};
  std::set<std::uint32_t> stored_files_;
  const TextMap* each_{};
  StandIns* stand_ins_{};
};

}  // namespace tablecue::config
