#pragma once

namespace tablecue {

// See fork_server_argument. Returns true in each new shim that has its order, and false once the daemon has gone.
bool serve_forks();

}  // namespace tablecue
