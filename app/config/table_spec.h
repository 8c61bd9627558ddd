#pragma once

#include <filesystem>

#include "app/config/reader.h"
#include "app/config/stores.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// What the keys of a table may refer to.
struct Surroundings {
  std::filesystem::path folder{};
  std::shared_ptr<const Stores> stores{std::make_shared<const Stores>()};
  Catalogs catalogs{};
  std::vector<std::string> feeds{};  // The declared ones.
};

// What must differ from table to table, as it stands in the file.
struct TableClaims {
  std::optional<Value> location{};
  std::vector<Value> aliases{};
};

// In its normal form. A relative path starts at `folder`.
std::string as_location(const Value& value, const std::filesystem::path& folder);

// Fills in all of `table` but its name.
TableClaims read_table_keys(Reader& reader, const Entry& entry, const Surroundings& around, TableSpec& table);

// Decides whether the table is readable.
void connect_table(TableSpec& table, const Surroundings& around);

}  // namespace tablecue::config
