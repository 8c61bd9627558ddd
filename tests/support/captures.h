#pragma once

// The captures in tests/data, step by step.

#include <string>
#include <vector>

#include "rules/table/notice.h"
#include "tests/support/stand_in_catalog.h"
#include "tests/support/stand_in_store.h"

namespace tablecue::testing {

struct CaptureStep {
  std::string name{};
  std::vector<std::string> events{};  // The bodies that MinIO sent, in order of arrival.

  // What expected.json says.
  bool dropped{};
  std::optional<Version> version{};  // Delta's newest.
  std::string snapshot{};            // Iceberg's head of main; empty if there is none.
  std::string metadata_file{};       // The one that Iceberg's catalog points to.
  bool data_changed{};
  std::vector<PartitionValues> partitions{};  // Sorted.
};

// Delta is at s3://lake/sales/orders, Iceberg is "sales.customers" at s3://lake/warehouse/sales/customers, and the
// files are at s3://lake/landing/clicks.
std::vector<CaptureStep> capture_steps(TableSpec::Format format);

// Writes and removes the objects that the step's events name. Data files hold filler. The log of the Delta table that
// is made again is not among the captures, so its one commit is model-written from expected.json.
void reveal(const CaptureStep& step, StandInStore& store);

// For Iceberg: also moves the catalog's pointer.
void reveal(const CaptureStep& step, StandInStore& store, StandInCatalog& catalog);

}  // namespace tablecue::testing
