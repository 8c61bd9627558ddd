#include <cerrno>
#include <climits>
#include <cstring>
#include <system_error>

#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/text.h"
#include "connectors/client/event_loop.h"
#include "connectors/targets/crash_point.h"
#include "connectors/targets/follower.h"
#include "connectors/targets/shim_spawner.h"

namespace tablecue {
namespace {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;

// After this many errors that are no shortage, the attempt is failed if it is known not to have started, and
// unknown otherwise. A shim that dies before its claim is one.
constexpr int max_faults = 3;

Descriptor open_process(pid_t pid) {
  const long number = syscall(SYS_pidfd_open, pid, 0);
  if (number < 0 && (errno == ESRCH || errno == EINVAL || errno == ENOENT)) return {};
  return Descriptor(checked(number, "pidfd_open"));
}

// Whatever happens (a launch, a shim's end, a wait that is over) leads to `check`, which goes through the recovery
// order from the top. Any file may have been removed, so a command is started only if nothing at all says that it
// began.
class CommandFollower final : public Follower {
 public:
  CommandFollower(EventLoop& loop, ShimSpawner& shims, Launch launch)
      : Follower(std::move(launch)), loop_(loop), shims_(shims) {}

  void start() override {
    TC_CRASH_POINT("daemon_took_attempt");
    // In a burst, outcomes must not wait behind all the starts, or each shim would store its own.
    timer_ = loop_.in_turn([this] { check(); });
  }

  void cancel() override {
    attempt_.cancelled = true;
    if (shim_) return pass_on_cancel();
    check();
  }

  void release(std::function<void()> done) override {
    TC_CRASH_POINT("daemon_took_release");
    // No sooner, since a restart would take the log for a sign that the command began.
    if (!start_failure_.empty()) note_in_output(paths_, start_failure_);
    on_released_ = std::move(done);
    if (report_) send(report_.get(), "s", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    report_watch_.reset();
    report_ = {};  // Its slot is another command's by now.
    // A living shim has yet to be reaped, and may be writing its last file.
    if (!shim_) check();
  }

 private:
  void check() {
    timer_.reset();
    try {
      if (child_ != 0 && follow_child()) return;
      if (on_released_) {
        remove_attempt_files(paths_);
        return on_released_();
      }
      recover();
    } catch (const std::system_error& error) {
      on_error(is_shortage(error.code().value()), error.what());
    }
  }

  void check_after(Duration delay) {
    timer_ = loop_.after(delay, [this] { check(); });
  }

  void recover() {
    if (ended()) return;
    make_attempt_folders(paths_.data_dir);
    Descriptor lock = try_lock(paths_.lock());
    TC_CRASH_POINT("daemon_took_lock");
    const auto claim = read_if_present(paths_.claim());
    const bool began = claim || started() || attempt_.only_adopt || has_trace_of_start(paths_);
    known_unstarted_ = lock && !began;
    if (began && adopt(decode_claim(claim.value_or("")))) return;
    // The holder is a shim on its way to its claim, or a process between fork and exec. Neither lasts.
    if (!lock) return check_after(checks_.next());
    if (began) return conclude(claim);

    if (attempt_.cancelled) return report_end({RunState::cancelled, "cancelled before it started"});
    if (const auto end = std::exchange(shim_end_, std::nullopt)) return on_error(end->shortage, end->cause);
    SpawnedShim spawned = shims_.spawn(attempt_, paths_, std::move(lock));
    known_unstarted_ = false;
    child_ = spawned.pid;
    report_ = std::move(spawned.report);
    check();
  }

  bool follow_child() {
    Descriptor child = open_process(child_);
    if (!child) {
      child_ = 0;  // Reaped by the kernel, as when SIGCHLD is ignored.
      return false;
    }
    if (report_) {
      report_watch_ = loop_.watch(report_.get(), {EventLoop::Ready::to_read}, [this](auto) { read_report(); });
    }
    follow(std::move(child));
    return true;
  }

  // Follows a shim that another process started. A free lock does not show that it is dead: the file may be new.
  bool adopt(const std::optional<Claim>& claim) {
    if (adopted_ || (claim && claim->boot_id != current_boot_id())) return false;
    const auto wanted = claim ? claim->shim : find_shim();
    // Opened first and identified second, so that the descriptor cannot be of a later owner of the pid.
    Descriptor shim = wanted ? open_process(wanted->pid) : Descriptor();
    if (!shim || identify_process(wanted->pid) != wanted) return false;
    follow(std::move(shim));
    report_start();
    return adopted_ = true;
  }

  // Without a claim, the attempt's processes are known by a variable that they inherit.
  std::vector<pid_t> find_processes() const {
    return processes_with_variable(fmt::format("{}={}", run_file_variable, paths_.document()));
  }

  std::optional<ProcessId> find_shim() const {
    for (const pid_t pid : find_processes()) {
      if (const pid_t leader = getsid(pid); runs_program(leader, "tablecue-shim")) return identify_process(leader);
    }
    return std::nullopt;
  }

  void follow(Descriptor shim) {
    shim_watch_ = loop_.watch(shim.get(), {EventLoop::Ready::to_read}, [this](auto) { on_shim_end(); });
    shim_ = std::move(shim);
    if (attempt_.cancelled) pass_on_cancel();
  }

  void pass_on_cancel() const { syscall(SYS_pidfd_send_signal, shim_.get(), shim_cancel_signal, nullptr, 0); }

  void read_report() {
    std::array<char, PIPE_BUF> bytes;
    ssize_t count = 0;
    while ((count = recv(report_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT)) > 0) {
      TC_CRASH_POINT("daemon_saw_start");
      report_start();
      if (const auto record = decode_exit_record({bytes.data(), static_cast<std::size_t>(count)})) finish(*record);
    }
    if (count == 0 || errno != EAGAIN) report_watch_.reset();
  }

  void on_shim_end() {
    if (report_) read_report();
    report_watch_.reset();
    report_ = {};
    siginfo_t status{};
    waitid(P_PIDFD, shim_.get(), &status, WEXITED | WNOHANG);  // An adopted shim has another parent.
    const bool exited = status.si_code == CLD_EXITED;
    shim_killed_ = status.si_code == CLD_KILLED || status.si_code == CLD_DUMPED;
    if (shim_killed_) spdlog::warn("run {}: its shim was killed by signal {}", attempt_.id.key, status.si_status);
    shim_end_ = {exited && is_shortage(status.si_status),
                 fmt::format("{} ended before its claim: {}", shims_.settings().shim_path,
                             exited ? std::strerror(status.si_status) : strsignal(status.si_status))};
    shim_watch_.reset();
    shim_ = {};
    child_ = 0;
    check();
    shims_.prepare();
  }

  void finish(const ExitRecord& record) {
    constexpr std::array states{RunState::succeeded, RunState::failed, RunState::cancelled};
    TC_CRASH_POINT("daemon_read_exit");
    report_start();
    report_end({states.at(static_cast<std::size_t>(record.verdict)), valid_utf8(record.message), record.exit_code,
                record.ended_at});
  }

  // The command may have begun, and its shim is gone.
  void conclude(const std::optional<std::string>& claim_file) {
    for (const std::string& path : {paths_.exit_record(), paths_.exit_draft()}) {
      if (const auto record = decode_exit_record(read_if_present(path).value_or(""))) return finish(*record);
    }
    report_start();
    const auto claim = decode_claim(claim_file.value_or(""));
    const bool this_boot = claim && claim->boot_id == current_boot_id();
    // Whatever still runs has lost its timeout and its output, and must not overlap a later attempt.
    std::vector<pid_t> survivors = claim ? std::vector<pid_t>() : find_processes();
    if (this_boot && group_survives(claim->command, claim->shim)) survivors.push_back(-claim->command.pid);
    if (!survivors.empty()) return end_processes(survivors);

    const char* lost = !claim ? "the machine or the command's shim" : this_boot ? "the command's shim" : "the machine";
    std::string cause = fmt::format("{} died before the outcome was recorded", lost);
    if (!shim_killed_) {
      cause = claim_file ? cause + ", or that record was removed"
                         : "the command may have begun, but its files in attempts/ were removed";
    }
    end_unknown(cause + (kill_at_ ? "; what still ran of the command was ended" : ""));
  }

  // Takes pids as kill() does.
  void end_processes(const std::vector<pid_t>& pids) {
    for (const pid_t pid : pids) {
      if (!kill_at_) {
        kill(pid, SIGTERM);
        kill(pid, SIGCONT);
      } else if (SteadyClock::now() >= *kill_at_) {
        kill(pid, SIGKILL);
      }
    }
    kill_at_ = kill_at_.value_or(SteadyClock::now() + kill_grace);
    check_after(checks_.next());
  }

  void on_error(bool shortage, const std::string& cause) {
    if (!shortage && ++faults_ >= max_faults) {
      if (!known_unstarted_) return end_unknown("cannot follow the command: " + cause);
      start_failure_ = valid_utf8("cannot start the command: " + cause);
      return report_end({RunState::failed, start_failure_});
    }
    const Duration delay = retries_.next();
    spdlog::warn("run {}: {}; trying again in {}", attempt_.id.key, cause, format_duration(delay));
    check_after(delay);
  }

  void end_unknown(const std::string& message) {
    note_in_output(paths_, message);
    report_end({RunState::unknown, valid_utf8(message)});
  }

  struct ShimEnd {
    bool shortage{};
    std::string cause{};  // Matters only if it left no claim.
  };

  EventLoop& loop_;
  ShimSpawner& shims_;
  std::function<void()> on_released_;

  pid_t child_{};    // A shim of ours that has not been reaped.
  Descriptor shim_;  // A pidfd, of that or of an adopted one.
  Descriptor report_;
  std::string start_failure_;
  std::optional<ShimEnd> shim_end_;
  bool shim_killed_{};
  bool adopted_{};
  bool known_unstarted_{};
  int faults_{};
  std::optional<SteadyClock::time_point> kill_at_;
  Backoff checks_{1ms, 250ms};
  Backoff retries_{50ms, 5s};

  // Last, so that they end before their descriptors close.
  Pending shim_watch_;
  Pending report_watch_;
  Pending timer_;
};

}  // namespace

std::unique_ptr<Follower> follow_command(EventLoop& loop, ShimSpawner& shims, Launch launch) {
  return std::make_unique<CommandFollower>(loop, shims, std::move(launch));
}

}  // namespace tablecue
