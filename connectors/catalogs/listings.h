#pragma once

// What discovery asks of catalogs and stores. It waits on the network, and throws a ReadFault.

#include "connectors/stores/caller.h"

namespace tablecue {

struct TableListing {
  std::map<TableName, FoundTable> tables{};
  std::vector<std::string> left_out{};  // A sentence for each table that can have no name.
};

// All that the pattern covers, or nothing. A folder that is a table in `known` is not looked into again.
TableListing list_tables(const DiscoverySpec& pattern, const Stores* stores, const Found& known, const Caller& caller);

// Nothing if the catalog has no such table or view.
std::optional<FoundTable> look_up_table(const NamedTable& table, const Caller& caller);

}  // namespace tablecue
