#pragma once

// Which partitions an Iceberg snapshot changes, and which it has.

#include "connectors/catalogs/catalog.h"
#include "connectors/formats/iceberg_manifest.h"
#include "connectors/formats/iceberg_metadata.h"
#include "connectors/formats/partitions.h"

namespace tablecue {

// Fetches the files that metadata names, from nowhere but the table's own folder or bucket and the configured stores.
// Its methods throw a ReadFault.
class ManifestReader {
 public:
  ManifestReader(const ReadRequest& request, const IcebergMetadata& metadata);

  // The files that the snapshot adds and deletes, or the reverse if it `is_undone`. Returns how many they are.
  std::size_t sum_changes(const Snapshot& snapshot, bool is_undone, bool changes_rows, PartitionSums& sums) const;
  // Every file counts as a change.
  void sum_state(const Snapshot& snapshot, PartitionSums& sums) const;

 private:
  std::vector<ListedManifest> manifests_of(const Snapshot& snapshot) const;
  void parse(const std::string& address, const std::function<void(std::string_view)>& parser) const;
  bool is_allowed(const std::string& address) const;
  std::string allowed_address(const std::string& address) const;

  const ReadRequest& request_;
  const TableSpec& table_;
  FoundTable stated_;  // As its metadata has it.
  std::unique_ptr<Catalog> catalog_;
};

}  // namespace tablecue
