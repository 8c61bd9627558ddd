#include "storage/records/audit.h"

#include "storage/records/keys.h"
#include "storage/records/records.h"

namespace tablecue {

void add_audit_entry(Batch& batch, AuditEntry entry, Journal& journal, Moment now) {
  entry.number = journal.next_sequence();
  entry.at = now;
  batch.put(keys::audit(entry.number), encode(entry));
}

}  // namespace tablecue
