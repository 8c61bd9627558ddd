#include "connectors/targets/command_target.h"

#include <cerrno>
#include <cstring>
#include <system_error>

#include <spdlog/spdlog.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/text.h"
#include "connectors/targets/attempt_files.h"
#include "connectors/targets/crash_point.h"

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

Outcome outcome_of(const ExitRecord& record) {
  constexpr std::array states{RunState::succeeded, RunState::failed, RunState::cancelled};
  return {states.at(static_cast<std::size_t>(record.verdict)), valid_utf8(record.message), record.exit_code,
          record.ended_at};
}

// The files are the only truth about an attempt. So whatever happens (a launch, a shim's end, a wait that is over)
// leads to `look`, which goes through the recovery order from the top.
class CommandFollower final : public Follower {
 public:
  CommandFollower(EventLoop& loop, const ShimSpawner& shims, Attempt attempt, AttemptObserver observer)
      : Follower(std::move(observer)),
        loop_(loop),
        shims_(shims),
        attempt_(std::move(attempt)),
        paths_(paths_of(shims.settings().data_dir, attempt_.id)) {}

  void start() override {
    crash_point("daemon_took_attempt");
    look();
  }

  void cancel() override {
    attempt_.cancelled = true;
    if (shim_) return pass_on_cancel();
    look();
  }

  void release(std::function<void()> done) override {
    crash_point("daemon_took_release");
    on_released_ = std::move(done);
    // A living shim has yet to be reaped, and to write its last file.
    if (!shim_) look();
  }

 private:
  void look() {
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

  void look_after(Duration delay) {
    timer_ = loop_.after(delay, [this] { look(); });
  }

  void recover() {
    Descriptor lock = try_lock(paths_.lock());
    if (!lock) return adopt();
    crash_point("daemon_took_lock");
    if (const auto record = decode_exit_record(read_if_present(paths_.exit_record()).value_or(""))) {
      crash_point("daemon_read_exit");
      report_start();
      return report_end(outcome_of(*record));
    }
    const auto claim = read_if_present(paths_.claim());
    // What was seen to start never starts again, even if somebody has removed its claim.
    if (claim || started()) return give_up_on(decode_claim(claim.value_or("")));

    known_unstarted_ = true;
    if (attempt_.cancelled) return report_end({RunState::cancelled, "cancelled before it started"});
    if (const auto end = std::exchange(shim_end_, std::nullopt)) return on_error(end->shortage, end->cause);
    SpawnedShim spawned = shims_.spawn(attempt_, paths_, std::move(lock));
    known_unstarted_ = false;
    child_ = spawned.pid;
    report_ = std::move(spawned.report);
    look();
  }

  bool follow_child() {
    Descriptor child = open_process(child_);
    if (!child) {
      child_ = 0;  // Reaped by the kernel, as when SIGCHLD is ignored.
      return false;
    }
    if (report_ && !report_watch_) {
      report_watch_ = loop_.watch(report_.get(), {EventLoop::Ready::to_read}, [this](auto) { read_report(); });
    }
    follow(std::move(child));
    return true;
  }

  void adopt() {
    known_unstarted_ = false;
    const auto claim = decode_claim(read_if_present(paths_.claim()).value_or(""));
    if (claim && claim->boot_id == current_boot_id()) {
      // Opened first and identified second, so that the descriptor cannot be of a later owner of the pid.
      Descriptor shim = open_process(claim->shim.pid);
      if (shim && !adopted_ && identify_process(claim->shim.pid) == claim->shim) {
        follow(std::move(shim));
        adopted_ = true;
        return report_start();
      }
    }
    // The holder is a shim on its way to its claim, or a process between fork and exec. Neither lasts.
    look_after(checks_.next());
  }

  void follow(Descriptor shim) {
    shim_watch_ = loop_.watch(shim.get(), {EventLoop::Ready::to_read}, [this](auto) { on_shim_end(); });
    shim_ = std::move(shim);
    if (attempt_.cancelled) pass_on_cancel();
  }

  void pass_on_cancel() const { syscall(SYS_pidfd_send_signal, shim_.get(), shim_cancel_signal, nullptr, 0); }

  void read_report() {
    char byte = 0;
    const ssize_t count = read(report_.get(), &byte, 1);
    report_watch_.reset();
    report_ = {};
    if (count != 1) return;
    crash_point("daemon_saw_start");
    report_start();
  }

  void on_shim_end() {
    if (report_) read_report();
    siginfo_t status{};
    waitid(P_PIDFD, shim_.get(), &status, WEXITED | WNOHANG);  // An adopted shim has another parent.
    const bool exited = status.si_code == CLD_EXITED;
    if (status.si_code == CLD_KILLED || status.si_code == CLD_DUMPED) {
      spdlog::warn("run {}: its shim was killed by signal {}", attempt_.id.key, status.si_status);
    }
    shim_end_ = {exited && is_shortage(status.si_status),
                 fmt::format("{} ended before its claim: {}", shims_.settings().shim_path,
                             exited ? std::strerror(status.si_status) : strsignal(status.si_status))};
    shim_watch_.reset();
    shim_ = {};
    child_ = 0;
    look();
  }

  // A claim alone. Whatever still runs has lost its timeout and its output, and must not overlap a later attempt.
  void give_up_on(const std::optional<Claim>& claim) {
    report_start();
    const bool this_boot = claim && claim->boot_id == current_boot_id();
    if (this_boot && group_survives(claim->command, claim->shim)) {
      if (!kill_at_) {
        kill_at_ = SteadyClock::now() + kill_grace;
        kill(-claim->command.pid, SIGTERM);
        kill(-claim->command.pid, SIGCONT);
      } else if (SteadyClock::now() >= *kill_at_) {
        kill(-claim->command.pid, SIGKILL);
      }
      return look_after(checks_.next());
    }
    const char* lost = !claim ? "the machine or the command's shim" : this_boot ? "the command's shim" : "the machine";
    end_with(RunState::unknown, fmt::format("{} died before the outcome was recorded{}", lost,
                                            kill_at_ ? "; what still ran of the command was ended" : ""));
  }

  void on_error(bool shortage, const std::string& cause) {
    if (!shortage && ++faults_ >= max_faults) {
      if (known_unstarted_) return end_with(RunState::failed, "cannot start the command: " + cause);
      return end_with(RunState::unknown, "cannot follow the command: " + cause);
    }
    const Duration delay = retries_.next();
    spdlog::warn("run {}: {}; trying again in {}", attempt_.id.key, cause, format_duration(delay));
    look_after(delay);
  }

  void end_with(RunState state, const std::string& message) {
    note_in_output(paths_, message);
    report_end({state, valid_utf8(message)});
  }

  struct ShimEnd {
    bool shortage{};
    std::string cause{};  // Matters only if it left no claim.
  };

  EventLoop& loop_;
  const ShimSpawner& shims_;
  Attempt attempt_;
  AttemptPaths paths_;
  std::function<void()> on_released_;

  pid_t child_{};    // A shim of ours that has not been reaped.
  Descriptor shim_;  // A pidfd, of that or of an adopted one.
  Descriptor report_;
  std::optional<ShimEnd> shim_end_;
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

std::unique_ptr<Follower> follow_command(EventLoop& loop, const ShimSpawner& shims, Attempt attempt,
                                         AttemptObserver observer) {
  return std::make_unique<CommandFollower>(loop, shims, std::move(attempt), std::move(observer));
}

}  // namespace tablecue
