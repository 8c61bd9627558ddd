#pragma once

namespace tablecue {

// A container's first process inherits every orphan, and must reap it. If this is one, it forks: the child returns, and
// the parent reaps, passes signals on, and exits as the child does. Call it before any thread is started.
void fork_under_init_if_first();

}  // namespace tablecue
