#include "app/process.h"

#include <csignal>
#include <filesystem>

#include <malloc.h>
#include <spdlog/async.h>
#include <spdlog/cfg/helpers.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

namespace tablecue {
namespace {

// Past this many unwritten lines the oldest are dropped, so that a blocked terminal never stalls a commit.
constexpr std::size_t max_queued_log_lines = 1024;

sigset_t awaited_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  return signals;
}

}  // namespace

DaemonProcess::DaemonProcess() {
  const sigset_t signals = awaited_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A file-size limit then reads as a failed write, with a message.
  std::signal(SIGCHLD, SIG_DFL);  // Left ignored by our parent, it would take away our children's exit statuses.

  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }

  spdlog::init_thread_pool(max_queued_log_lines, 1);
  spdlog::set_default_logger(spdlog::create_async_nb<spdlog::sinks::stderr_color_sink_mt>("tablecue"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  if (const char* const level = std::getenv("TABLECUE_LOG_LEVEL")) spdlog::cfg::helpers::load_levels(level);
}

DaemonProcess::~DaemonProcess() { spdlog::shutdown(); }

SignalListener::SignalListener(std::function<void(int)> on_signal)
    : thread_([on_signal = std::move(on_signal)](const std::stop_token& stop) {
        const sigset_t signals = awaited_signals();
        for (int signal = 0; sigwait(&signals, &signal) == 0 && !stop.stop_requested();) on_signal(signal);
      }) {}

SignalListener::~SignalListener() {
  thread_.request_stop();
  pthread_kill(thread_.native_handle(), SIGHUP);
}

void return_free_memory() { malloc_trim(0); }

std::string shim_path() { return std::filesystem::read_symlink("/proc/self/exe").replace_filename("tablecue-shim"); }

}  // namespace tablecue
