#pragma once

#include "connectors/credentials/credential.h"
#include "rules/definition/spec.h"

namespace tablecue {

// The OAuth token for the mail server; null if it takes a password or nothing. `refused` is the one that the server
// has just refused, or null. Throws a ReadFault.
SharedCredential mail_token(const SmtpSpec& smtp, const SharedCredential& refused, const std::stop_token& stop);

}  // namespace tablecue
