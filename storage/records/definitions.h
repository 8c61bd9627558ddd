#pragma once
// The definitions in force: Config::definitions, a record each.

#include "rules/definition/spec.h"
#include "storage/records/journal.h"

namespace tablecue {

// Those whose names start with `prefix`.
TextMap stored_definitions(const Reader& reader, std::string_view prefix);

// The upserts and removals that make the stored ones these, in small batches.
std::vector<Batch> definition_changes(const Reader& reader, const TextMap& definitions);

}  // namespace tablecue
