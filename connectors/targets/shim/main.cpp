// tablecue-shim runs one attempt of a command, at most once, and records its end whether or not the daemon lives.

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <tuple>

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "connectors/targets/crash_point.h"
#include "connectors/targets/shim/supervisor.h"

namespace tablecue {
namespace {

constexpr int wrong_usage = 2;

bool cancel_is_pending() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, shim_cancel_signal) == 1;
}

ProcessId identify(pid_t pid) {
  const auto process = identify_process(pid);
  if (!process) throw std::system_error(ESRCH, std::generic_category());
  return *process;
}

// Once this returns, no crash lets the attempt start again.
void claim_attempt(const AttemptPaths& paths, pid_t command) {
  const std::string claim = encode(Claim{current_boot_id(), identify(getpid()), identify(command)});
  const Descriptor file = open_file(paths.claim(), O_WRONLY | O_CREAT | O_EXCL);
  crash_point("shim_created_claim");
  try {
    checked(fsync(file.get()), "claim");
    sync_folder(paths.folder());
    crash_point("shim_synced_claim");
    // Only that the file exists has to survive a power cut. The processes that it names do not.
    write_all(file, claim, "claim");
  } catch (const std::system_error&) {
    unlink(paths.claim().c_str());  // Nothing has started, so the daemon may try again.
    throw;
  }
  crash_point("shim_wrote_claim");
}

// Outwaits a full disk, with the lock held: giving up would turn a known outcome into an unknown one.
void publish_exit(const AttemptPaths& paths, const ExitRecord& record) {
  for (;; sleep(1)) {
    try {
      const Descriptor file = open_file(paths.exit_draft(), O_WRONLY | O_CREAT | O_TRUNC);
      write_all(file, encode(record), "exit record");
      checked(fdatasync(file.get()), "exit record");
      crash_point("shim_drafted_exit");
      checked(std::rename(paths.exit_draft().c_str(), paths.exit_record().c_str()), "exit record");
      crash_point("shim_published_exit");
      sync_folder(paths.folder());
      return;
    } catch (const std::system_error& error) {
      if (!is_shortage(error.code().value())) throw;
    }
  }
}

void run_attempt(const ShimOrder& order) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // Orphans come here, so that none lingers in the group as a zombie.
  const Descriptor signals = open_supervisor_signals();
  CommandProcess command(order);
  crash_point("shim_forked");
  if (cancel_is_pending()) return command.abandon();
  try {
    claim_attempt(order.paths, command.pid());
  } catch (const std::system_error&) {
    command.abandon();
    throw;
  }
  command.let_go();
  crash_point("shim_started_command");
  CappedLog log(order.paths.log(), order.max_log_bytes);
  std::ignore = write(shim_report_descriptor, "s", 1);  // The daemon may be gone.
  const ExitRecord record = supervise(command, signals, log, order.timeout);
  crash_point("shim_saw_end");
  publish_exit(order.paths, record);
}

int run_shim() {
  if (fcntl(shim_lock_descriptor, F_GETFD) < 0) {
    std::fputs("tablecue-shim is started by `tablecue serve`, not by hand.\n", stderr);
    return wrong_usage;
  }
  const Descriptor input(shim_order_descriptor);
  const auto order = decode_order(read_all(input, "order"));
  if (!order) return EPROTO;
  crash_point("shim_read_order");
  run_attempt(*order);
  return 0;
}

}  // namespace
}  // namespace tablecue

int main() {
  try {
    return tablecue::run_shim();
  } catch (const std::system_error& error) {
    return error.code().value();
  } catch (const std::exception&) {
    return ENOMEM;
  }
}
