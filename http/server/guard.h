#pragma once

#include "http/server/gate.h"

namespace tablecue {

// The Gate of a daemon that has no tokens, which keeps web pages away. Throws a forbidden Refusal for a Host that is
// not loopback, as after DNS rebinding, and for an Origin other than that Host. Browsers always send Host, so it may
// be absent.
Pass admit_local_caller(const Request& request);

}  // namespace tablecue
