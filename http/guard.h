#pragma once

#include "http/message.h"

namespace tablecue {

// Keeps web pages away from a daemon that has no tokens. Throws a forbidden Refusal for a Host that is not loopback,
// as after DNS rebinding, and for an Origin other than that Host. Browsers always send Host, so it may be absent.
void require_local_caller(const Request& request);

}  // namespace tablecue
