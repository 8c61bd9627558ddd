#include "connectors/targets/shim/supervisor.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tablecue {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;
using Time = std::chrono::time_point<std::chrono::steady_clock, microseconds>;
using Verdict = ExitRecord::Verdict;

constexpr Time never = Time::max();
// How stale the end of a capped log may be.
constexpr auto flush_interval = 1s;
// No event says that a group is empty.
constexpr auto group_check_interval = 20ms;

Time now() { return std::chrono::time_point_cast<microseconds>(std::chrono::steady_clock::now()); }

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? std::string("SIG") + name : "signal " + std::to_string(signal);
}

std::string seconds_text(microseconds duration) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.12g s", std::chrono::duration<double>(duration).count());
  return text.data();
}

class Supervisor {
 public:
  Supervisor(const CommandProcess& command, const Descriptor& signals, CappedLog& log, microseconds timeout)
      : command_(command), signals_(signals), log_(log), timeout_(timeout) {}

  ExitRecord run() {
    const Time timeout_at = timeout_ > 0s ? now() + timeout_ : never;
    while (!status_ && !stop_) {
      wait(timeout_at);
      if (status_) break;
      if (cancel_asked_) {
        stop_ = {.verdict = Verdict::cancelled, .message = "cancelled"};
      } else if (now() >= timeout_at) {
        stop_ = {.verdict = Verdict::failed, .message = "timed out after " + seconds_text(timeout_)};
      }
    }
    if (stop_) end_group();
    ExitRecord record = judge();
    record.ended_at = std::chrono::time_point_cast<microseconds>(std::chrono::system_clock::now());
    drain_output();
    if (record.verdict != Verdict::succeeded && (stop_ || !record.exit_code)) log_.note(record.message);
    log_.flush();
    if (output_open_ && fork() == 0) keep_late_output();
    return record;
  }

 private:
  // Handles what happens next, or returns at the deadline.
  void wait(Time deadline) {
    const auto left = std::clamp<microseconds>(std::min(deadline, flush_at_) - now(), 0s, 24h);
    std::array<pollfd, 2> watched{
        {{signals_.get(), POLLIN, 0}, {output_open_ ? command_.output().get() : -1, POLLIN, 0}}};
    poll(watched.data(), watched.size(), static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count()));
    if (watched[0].revents != 0) read_signals();
    if (watched[1].revents != 0) read_output();
    if (now() >= flush_at_) {
      log_.flush();
      flush_at_ = never;
    }
  }

  void read_signals() {
    signalfd_siginfo signal{};
    while (read(signals_.get(), &signal, sizeof signal) > 0) cancel_asked_ |= signal.ssi_signo == shim_cancel_signal;
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (child == command_.pid() && !status_) status_ = status;
    }
  }

  int read_output() {
    std::array<char, 65536> buffer;
    const ssize_t count = read(command_.output().get(), buffer.data(), buffer.size());
    output_open_ = count > 0;
    if (output_open_) log_.append({buffer.data(), static_cast<std::size_t>(count)});
    if (log_.needs_flush() && flush_at_ == never) flush_at_ = now() + flush_interval;
    return static_cast<int>(count);
  }

  void drain_output() {
    // All that the command itself wrote is kept, however slow the disk.
    int waiting = 0;
    ioctl(command_.output().get(), FIONREAD, &waiting);
    while (output_open_ && waiting > 0) waiting -= read_output();
    wait(now());  // Finds the pipe's end, unless a process that was left behind holds it open.
  }

  // What the command left behind would die of SIGPIPE if nobody read. A process of its own does, so the run can end.
  [[noreturn]] void keep_late_output() {
    close(shim_lock_descriptor);
    close(shim_report_descriptor);
    while (output_open_) wait(never);
    log_.flush();
    _exit(0);
  }

  void end_group() {
    signal_group(SIGTERM);
    signal_group(SIGCONT);  // A stopped process would not hear it.
    if (await_empty_group()) return;
    signal_group(SIGKILL);
    await_empty_group();
    while (!status_) wait(never);
  }

  void signal_group(int signal) const {
    kill(-command_.pid(), signal);
    if (!status_ && getpgid(command_.pid()) != command_.pid()) kill(command_.pid(), signal);
  }

  bool await_empty_group() {
    for (const Time limit = now() + kill_grace; !status_ || kill(-command_.pid(), 0) == 0;) {
      if (now() >= limit) return false;
      wait(now() + group_check_interval);
    }
    return true;
  }

  ExitRecord judge() const {
    if (std::string failure = command_.start_failure(); !failure.empty()) {
      return {.verdict = Verdict::failed, .message = std::move(failure)};
    }
    // A command that answers SIGTERM with status 0 has still not done its work.
    ExitRecord record = stop_.value_or(ExitRecord{.verdict = Verdict::failed});
    if (WIFEXITED(*status_)) record.exit_code = WEXITSTATUS(*status_);
    if (stop_) return record;
    if (!record.exit_code) {
      record.message = "killed by " + signal_name(WTERMSIG(*status_));
    } else if (*record.exit_code != 0) {
      record.message = "exited with status " + std::to_string(*record.exit_code);
    } else {
      record.verdict = Verdict::succeeded;
    }
    return record;
  }

  const CommandProcess& command_;
  const Descriptor& signals_;
  CappedLog& log_;
  microseconds timeout_;
  Time flush_at_{never};
  bool output_open_{true};
  bool cancel_asked_{};
  std::optional<int> status_;
  std::optional<ExitRecord> stop_;  // Why the shim ends the command.
};

}  // namespace

Descriptor open_supervisor_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, shim_cancel_signal);
  return Descriptor(checked(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
}

ExitRecord supervise(const CommandProcess& command, const Descriptor& signals, CappedLog& log, microseconds timeout) {
  return Supervisor(command, signals, log, timeout).run();
}

}  // namespace tablecue
