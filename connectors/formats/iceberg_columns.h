#pragma once

// The names by which a job may go in an Iceberg table: its partition fields, their source columns, and the fields that
// other specs have made of those. So a job follows its column when the table moves from days to hours.

#include <map>
#include <string>
#include <vector>

#include "connectors/formats/json.h"
#include "rules/table/notice.h"

namespace tablecue {

class IcebergColumns {
 public:
  IcebergColumns() = default;
  explicit IcebergColumns(Json metadata);

  // Under any spec that it has had.
  bool is_partitioned() const { return !aliases_.empty(); }
  // Under the present spec.
  const std::vector<std::string>& names() const { return names_; }
  // Changes when `with_aliases` does.
  std::string fingerprint() const;

  PartitionValues with_aliases(const PartitionValues& values) const;

 private:
  // For each field: its other names, and how many characters of its value each takes.
  std::map<std::string, std::map<std::string, std::size_t>> aliases_;
  std::vector<std::string> names_;
};

}  // namespace tablecue
