#pragma once

// What the daemon asks of the operating system.

#include <functional>
#include <string>
#include <thread>

namespace tablecue {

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
  ~SignalListener();

 private:
  std::jthread thread_;
};

// Hands back to the system what loading a configuration has freed.
void return_free_memory();

// tablecue-shim, beside this program.
std::string shim_path();

}  // namespace tablecue
