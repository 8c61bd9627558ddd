#pragma once

#include "rules/trigger/audit.h"
#include "storage/records/journal.h"

namespace tablecue {

// For an act on no job. Gives the entry its number and its time.
void add_audit_entry(Batch& batch, AuditEntry entry, Journal& journal, Moment now);

}  // namespace tablecue
