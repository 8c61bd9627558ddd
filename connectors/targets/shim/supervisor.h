#pragma once

#include "connectors/targets/shim/capped_log.h"
#include "connectors/targets/shim/command_process.h"
#include "connectors/targets/shim_protocol.h"

namespace tablecue {

// A descriptor that reads the signals which `supervise` acts on.
Descriptor open_supervisor_signals();

// Follows a command that has been let go to its end: keeps its output, and ends its group on a timeout or a cancel.
// What a command leaves in the background when it ends by itself is left alone, and its output is still kept.
ExitRecord supervise(const CommandProcess& command, const Descriptor& signals, CappedLog& log,
                     std::chrono::microseconds timeout);

}  // namespace tablecue
