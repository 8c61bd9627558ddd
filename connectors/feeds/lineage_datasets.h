#pragma once

// Which tables a dataset of OpenLineage stands for.

#include "connectors/feeds/json.h"
#include "connectors/feeds/locations.h"

namespace tablecue {

struct DatasetMatch {
  const TableSpec* table{};
  // False for a folder or file within the table, and for a partitioned dataset of which the table is one partition.
  bool is_whole{true};
  std::string path{};  // From the table's location to what lies within it.
};

// Takes a dataset with its facets, or a bare namespace and name. Each table is given once.
std::vector<DatasetMatch> match_dataset(Json dataset, const Locations& locations);

}  // namespace tablecue
