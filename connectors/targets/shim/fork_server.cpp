#include "connectors/targets/shim/fork_server.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "connectors/targets/posix.h"
#include "connectors/targets/shim_protocol.h"

namespace tablecue {
namespace {

// In place, since /proc shows only the environment that a program was loaded with.
void set_run_file(const std::string& path) {
  char* const value = std::getenv(run_file_variable);
  if (value != nullptr) std::strncpy(value, path.c_str(), std::strlen(value));
}

}  // namespace

bool serve_forks() {
  prctl(PR_SET_NAME, "tablecue-idle");
  const Descriptor daemon(checked(dup(STDIN_FILENO), "dup"));
  while (true) {
    const auto [report, note] = receive_descriptors(daemon);
    if (note.empty()) return false;
    errno = EMFILE;
    // With CLONE_PARENT it is the daemon's child, so the daemon learns how it ended.
    const long pid = report.empty() ? -1 : syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    if (pid != 0) {
      const int answer = pid > 0 ? static_cast<int>(pid) : -errno;
      send(daemon.get(), &answer, sizeof answer, MSG_NOSIGNAL);
      continue;
    }
    setsid();
    dup2(report.front().get(), shim_report_descriptor);
    dup2(STDERR_FILENO, STDIN_FILENO);  // Or the daemon would not see the fork server end.
    return true;
  }
}

bool await_order() {
  const auto [descriptors, run_file] = receive_descriptors(Descriptor(checked(dup(shim_report_descriptor), "dup")));
  if (descriptors.size() != 2) return false;
  prctl(PR_SET_NAME, "tablecue-shim");
  set_run_file(run_file);
  dup2(descriptors[0].get(), shim_order_descriptor);
  dup2(descriptors[1].get(), shim_lock_descriptor);
  return true;
}

}  // namespace tablecue
