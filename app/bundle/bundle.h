#pragma once

// A bundle as one of its targets sees it. A function that fails throws a config::Mistake or a runtime_error.

#include "app/bundle/item.h"
#include "rules/definition/spec.h"

namespace tablecue::bundle {

class Bundle {
 public:
  // An empty `target` is the default one.
  Bundle(Files& files, const std::filesystem::path& folder, const std::string& target, const TextMap& overrides);

  // All files, with the target merged in and `${...}` still in place.
  const Item& root() const { return root_; }
  const std::string& target() const { return target_; }
  bool is_development() const { return root_["mode"].text == "development"; }

  // With each `${...}` replaced by its value, or by a blank where only a workspace knows that.
  Item resolve(const Item& item) { return resolve(item, 0); }

  // Gives "${var.NAME}" for something that the user must fill in, the same each time for one `description`.
  std::string blank(std::string_view wanted_name, const std::string& description);
  const TextMap& blanks() const { return blanks_; }  // Name to description.

  // What was passed over in reading, a sentence each.
  const std::vector<std::string>& passed_over() const { return passed_over_; }

 private:
  void read_files(const std::filesystem::path& folder);
  void choose_target(const std::string& wanted);
  void set_variables(const Item& of_target, const std::filesystem::path& folder, const TextMap& overrides);

  Item resolve(const Item& item, std::size_t depth);
  Item resolve_text(const Item& item, std::size_t depth);
  Item look_up(const std::string& path, Place used_at, std::size_t depth);
  Item follow(const Item& start, std::span<const std::string> steps, std::size_t depth);

  Files& files_;
  Item root_;
  std::string target_{"default"};
  Item::Members variables_;  // Each a map that may hold `default` and `lookup`.
  std::vector<std::string> resolving_;
  TextMap blanks_;
  std::vector<std::string> passed_over_;
};

}  // namespace tablecue::bundle
