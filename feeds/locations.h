#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "rules/spec.h"

namespace tablecue {

// Finds tables by where their files are. It never changes once built, so any thread may read it.
class Locations {
 public:
  Locations() = default;
  explicit Locations(std::span<const TableSpec> tables);

  // The tables whose location is exactly `folder`: "s3://bucket/path", with no slash at the end. A table that lies
  // inside another's folder is therefore never mistaken for it.
  std::span<const TableName> tables_at(const std::string& folder) const;

 private:
  std::unordered_map<std::string, std::vector<TableName>> tables_;
};

}  // namespace tablecue
