// tablecue-shim runs one attempt of a command, at most once, and records its end whether or not the daemon lives.

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <tuple>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "connectors/targets/crash_point.h"
#include "connectors/targets/shim/fork_server.h"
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
  // A second name for the lock costs less than a new file, where the file system has such names.
  const bool is_link = link(paths.lock().c_str(), paths.claim().c_str()) == 0;
  const Descriptor file = open_file(paths.claim(), O_WRONLY | (is_link ? 0 : O_CREAT | O_EXCL));
  TC_CRASH_POINT("shim_created_claim");
  try {
    // A lock that was removed keeps out no other shim, and that one may have run and been cleared up by now.
    struct stat lock{};
    checked(fstat(shim_lock_descriptor, &lock), "lock");
    if (lock.st_nlink == 0) throw std::system_error(ENOENT, std::generic_category());
    // Only if need be: ext4 writes a truncated file to the disk as soon as it is closed.
    if (is_link && lock.st_size > 0) checked(ftruncate(file.get(), 0), "claim");
    checked(fsync(file.get()), "claim");
    sync_folder(paths.folder());
    TC_CRASH_POINT("shim_synced_claim");
    // Only that the file exists has to survive a power cut. The processes that it names do not.
    write_all(file, claim, "claim");
  } catch (const std::system_error&) {
    unlink(paths.claim().c_str());  // Nothing has started, so the daemon may try again.
    throw;
  }
  TC_CRASH_POINT("shim_wrote_claim");
}

// Outlasts a full disk or a removed folder, with the lock held: giving up would make a known outcome unknown.
void publish_exit(const AttemptPaths& paths, const std::string& record) {
  for (;; sleep(1)) {
    try {
      make_attempt_folders(paths.data_dir);
      const Descriptor file = open_file(paths.exit_draft(), O_WRONLY | O_CREAT | O_TRUNC);
      write_all(file, record, "exit record");
      checked(fdatasync(file.get()), "exit record");
      TC_CRASH_POINT("shim_drafted_exit");
      checked(std::rename(paths.exit_draft().c_str(), paths.exit_record().c_str()), "exit record");
      TC_CRASH_POINT("shim_published_exit");
      sync_folder(paths.folder());
      return;
    } catch (const std::system_error& error) {
      const bool is_removed = error.code().value() == ENOENT && access(paths.data_dir.c_str(), F_OK) == 0;
      if (!is_removed && !is_shortage(error.code().value())) throw;
    }
  }
}

// The daemon's journal syncs many outcomes at once, where a file of the shim's own would take two syncs for each.
bool is_stored_soon() {
  if (TC_CRASHES_AT("shim_drafted_exit")) return false;
  if (TC_CRASHES_AT("shim_published_exit")) return false;
  constexpr int patience_milliseconds = 50;
  pollfd daemon{shim_report_descriptor, POLLIN, 0};
  char stored = 0;
  return poll(&daemon, 1, patience_milliseconds) > 0 && read(shim_report_descriptor, &stored, 1) == 1;
}

void run_attempt(const ShimOrder& order, CommandProcess& command) {
  const Descriptor signals = open_supervisor_signals();
  const Descriptor document = open_file(order.paths.document(), O_RDONLY);
  TC_CRASH_POINT("shim_forked");
  if (cancel_is_pending()) return;
  claim_attempt(order.paths, command.pid());
  CappedLog log(order.paths.log(), order.max_log_bytes);  // First, as it stands in for a claim that is lost.
  command.let_go(document);
  TC_CRASH_POINT("shim_started_command");
  std::ignore = write(shim_report_descriptor, "s", 1);  // The daemon may be gone.
  const std::string record = encode(supervise(command, signals, log, order.timeout));
  TC_CRASH_POINT("shim_saw_end");
  std::ignore = write(shim_report_descriptor, record.data(), record.size());
  if (!is_stored_soon()) publish_exit(order.paths, record);
}

void run_query(const ShimOrder& order, CommandProcess& command) {
  const Descriptor signals = open_supervisor_signals();
  CappedLog no_log("/dev/null", 0);
  command.let_go(open_file("/dev/null", O_RDONLY));
  const std::string record = encode(supervise(command, signals, no_log, order.timeout));
  kill(-command.pid(), SIGKILL);  // What each poll left behind would pile up.
  std::ignore = write(shim_report_descriptor, record.data(), record.size());
}

// While the shim waits for its order, if there is room for a process now.
std::optional<CommandProcess> fork_early() try {
  return std::optional<CommandProcess>(std::in_place);
} catch (const std::system_error&) {
  return std::nullopt;
}

int run_shim(bool is_fork_server) {
  if (fcntl(shim_lock_descriptor, F_GETFD) < 0) {
    std::fputs("tablecue-shim is started by `tablecue serve`, not by hand.\n", stderr);
    return wrong_usage;
  }
  if (is_fork_server && !serve_forks()) return 0;
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // Orphans come here, so that none lingers in the group as a zombie.
  std::optional<CommandProcess> command = fork_early();
  if (is_fork_server && !await_order()) return 0;
  const Descriptor input(shim_order_descriptor);
  const auto order = decode_order(read_all(input, "order"));
  if (!order) return EPROTO;
  TC_CRASH_POINT("shim_read_order");
  if (!command || !command->is_waiting()) command.emplace();
  order->is_query() ? run_query(*order, *command) : run_attempt(*order, *command);
  return 0;
}

}  // namespace
}  // namespace tablecue

int main(int count, char** arguments) {
  try {
    return tablecue::run_shim(count == 2 && std::string_view(arguments[1]) == tablecue::fork_server_argument);
  } catch (const std::system_error& error) {
    return error.code().value();
  } catch (const std::exception&) {
    return ENOMEM;
  }
}
