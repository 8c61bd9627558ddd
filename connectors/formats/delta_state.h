#pragma once

// A Delta table as it stood at one version: its newest checkpoint up to there, and the commits after that.

#include "connectors/formats/delta_log.h"

namespace tablecue {

struct DeltaDescription {
  std::optional<DeltaMetadata> metadata{};
  std::optional<DeltaProtocol> protocol{};
  std::string damage{};  // Of a file that was passed over.
};

// As far as the log still tells. Throws a ReadFault only where another try may do better.
DeltaDescription describe_version(DeltaLog& log, std::int64_t version);

// Visits each file of the table once. If a checkpoint proves damaged, it calls `start_again` and goes by another.
// Throws a ReadFault if the version cannot be loaded.
void visit_files_at(DeltaLog& log, std::int64_t version, const std::function<void()>& start_again,
                    const DeltaFileVisitor& visit);

}  // namespace tablecue
