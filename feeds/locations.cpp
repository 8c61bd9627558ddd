#include "feeds/locations.h"

namespace tablecue {

Locations::Locations(std::span<const TableSpec> tables) {
  for (const TableSpec& table : tables) {
    if (!table.location.empty()) tables_[table.location].push_back(table.name);
  }
}

std::span<const TableName> Locations::tables_at(const std::string& folder) const {
  const auto found = tables_.find(folder);
  if (found == tables_.end()) return {};
  return found->second;
}

}  // namespace tablecue
