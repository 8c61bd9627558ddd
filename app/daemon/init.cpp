#include "app/daemon/init.h"

#include <csignal>
#include <cstdlib>
#include <system_error>

#include <sys/wait.h>
#include <unistd.h>

namespace tablecue {

// Apart from the daemon, whose launcher must be the only one to reap its shims.
void fork_under_init_if_first() {
  constexpr int killed_by_signal = 128;
  if (getpid() != 1) return;
  sigset_t awaited;
  sigset_t before;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM}) sigaddset(&awaited, signal);
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &awaited, &before);
  const pid_t daemon = fork();
  if (daemon < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (daemon == 0) {
    setpgid(0, 0);  // Or a terminal's interrupt would reach it twice.
    sigprocmask(SIG_SETMASK, &before, nullptr);
    return;
  }
  while (true) {
    if (const int signal = sigwaitinfo(&awaited, nullptr); signal > 0 && signal != SIGCHLD) kill(daemon, signal);
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == daemon) std::_Exit(WIFEXITED(status) ? WEXITSTATUS(status) : killed_by_signal + WTERMSIG(status));
    }
  }
}

}  // namespace tablecue
