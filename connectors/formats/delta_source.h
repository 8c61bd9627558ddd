#pragma once

#include "connectors/catalogs/catalog.h"

namespace tablecue {

// Where a Delta table's log is for one reading: at its location, or where its catalog says. It throws a ReadFault.
class DeltaSource {
 public:
  // With `is_catalog_managed`, or if the catalog says so, the log shows the commits that the catalog has ratified.
  DeltaSource(const ReadRequest& request, bool is_catalog_managed);

  Store& store() { return *store_; }
  const std::string& location() const { return table_.location; }
  bool can_ratify() const { return can_ratify_; }
  bool shows_ratified() const { return can_ratify_ && table_.is_catalog_managed; }

 private:
  std::unique_ptr<Catalog> catalog_;
  FoundTable table_;
  bool can_ratify_{};
  std::unique_ptr<Store> store_;
};

}  // namespace tablecue
