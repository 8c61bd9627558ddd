#pragma once

namespace tablecue {

// See fork_server_argument. Returns true in each new shim, and false in this process once the daemon has gone.
bool serve_forks();

// In a new shim: puts the order and the lock in their places. False if the daemon goes first.
bool await_order();

}  // namespace tablecue
