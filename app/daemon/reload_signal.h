#pragma once

// A reload by SIGHUP whose sender learns how it went, with no token and no address. The sender listens on an abstract
// Unix socket that is named by the daemon's process id. The daemon connects before it reloads, so the answer is never
// that of an earlier reload.

#include <functional>
#include <string>

#include <sys/types.h>

namespace tablecue {

// In the daemon. `reload` returns a summary, or throws a Refusal, which is logged.
void answer_reload_signal(const std::function<std::string()>& reload);

// Sends the signal and returns the summary. Throws a std::runtime_error with the refusal, or if there is no answer.
std::string reload_by_signal(pid_t daemon);

}  // namespace tablecue
