#pragma once

// A process that shares its work with others may act only while it holds their lease. After a freeze, any thread may
// wake in the middle of such an act, so each asks here just before it starts a program or sends a request.

#include "base/time.h"

namespace tablecue {

// A clock that is never set, and goes on while the machine sleeps.
Duration time_since_boot();

// By that clock. Until the first call, the process needs no lease.
void set_lease_end(Duration end);

// Returns at once while the lease holds. Otherwise it waits for a renewal, or for the end of the process.
void require_lease();

}  // namespace tablecue
