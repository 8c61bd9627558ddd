#pragma once

// A leader that has lost its lease starts afresh, as after a crash: that is the one recovery path. It keeps its process
// id and its listening socket, so that neither a supervisor nor a sender sees it go.

#include <optional>

namespace tablecue {

// Replaces the process with the same program and arguments. Other threads may be running.
[[noreturn]] void restart(int listening_socket);

// Call it first. After a restart it returns the socket, closes all else that was open, and sees to it that the
// children from before are reaped.
std::optional<int> resume_after_restart();

}  // namespace tablecue
