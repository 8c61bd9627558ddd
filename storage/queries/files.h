#pragma once

// The files that a run of a `format: files` table covers.

#include "connectors/documents/run_document.h"
#include "storage/records/journal.h"

namespace tablecue {

// Each path once, and in the same order whenever it is asked. Unless it wants `all`, one more than a document holds.
// All that the run covers must be durable.
RunFiles files_of_run(const Reader& reader, const Run& run, bool all);

}  // namespace tablecue
