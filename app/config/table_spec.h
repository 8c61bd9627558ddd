#pragma once

#include <filesystem>

#include "app/config/reader.h"
#include "app/config/stores.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// What must differ from table to table, as it stands in the file.
struct TableClaims {
  std::optional<Value> location{};
  std::vector<Value> aliases{};
  bool has_reading_keys{};  // Those that mean nothing unless it is readable.
};

// Fills in all of `table` but its name.
TableClaims read_table_keys(Reader& reader, const Entry& entry, const Surroundings& around, TableSpec& table);

// Decides whether the table is readable.
void connect_table(TableSpec& table, const Surroundings& around);

// A sentence if the table is not readable, and seems meant to be; or empty.
std::string unread_warning(const TableSpec& table, bool has_reading_keys, const Stores& stores);

}  // namespace tablecue::config
