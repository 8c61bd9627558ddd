#pragma once

// What the daemon asks of the operating system.

#include <chrono>
#include <functional>
#include <string>
#include <thread>

namespace tablecue {

struct LogStyle {
  bool is_json{};
  std::string level{};  // If empty, TABLECUE_LOG_LEVEL or info.
};

// For the DaemonProcess that is made next.
void set_log_style(LogStyle style);

// {"time", "level", "message"} and a line break. Valid JSON, whatever bytes the message has.
std::string json_log_line(std::chrono::system_clock::time_point time, std::string_view level, std::string_view message);

// While it lives, what this thread logs is dropped. A replay's actors tell of runs that never happen.
class MutedLog {
 public:
  MutedLog();
  ~MutedLog();
  MutedLog(const MutedLog&) = delete;
  MutedLog& operator=(const MutedLog&) = delete;
};

// Sets up signals, the descriptor limit and logging. Make it before any thread; at its end the log is flushed.
class DaemonProcess {
 public:
  DaemonProcess();
  ~DaemonProcess();
  DaemonProcess(const DaemonProcess&) = delete;
  DaemonProcess& operator=(const DaemonProcess&) = delete;
};

// Calls back, on a thread of its own, for each SIGHUP, SIGINT and SIGTERM since DaemonProcess was made.
class SignalListener {
 public:
  explicit SignalListener(std::function<void(int)> on_signal);

 private:
  std::jthread thread_;
};

// Gives the log a moment to write what it has queued.
void await_log();

// With status 0, while other threads still run. The next start takes it as a crash.
[[noreturn]] void exit_at_once();

// Hands back to the system what loading a configuration has freed.
void return_free_memory();

// tablecue-shim, beside this program or where `cmake --install` puts it.
std::string shim_path();

}  // namespace tablecue
