#include "app/daemon/process.h"

#include <csignal>
#include <filesystem>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/json/value.hpp>
#include <jemalloc/jemalloc.h>
#include <spdlog/async.h>
#include <spdlog/cfg/helpers.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include "app/client/terminal.h"
#include "base/environment.h"
#include "base/text.h"
#include "base/time.h"

// For jemalloc. Each arena and each thread's cache holds on to memory of its own, and few threads allocate at once.
const char* malloc_conf =
    "narenas:1,dirty_decay_ms:1000,tcache_max:2048,tcache_nslots_small_max:32,lg_tcache_nslots_mul:0";

namespace tablecue {
namespace {

// Past this many unwritten lines the oldest are dropped, so that a blocked terminal never stalls a commit.
constexpr std::size_t max_queued_log_lines = 1024;

constexpr const char* logger_name = "tablecue";

LogStyle log_style;
thread_local bool is_muted = false;

class JsonLines final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& message, spdlog::memory_buf_t& line) override {
    const auto level = spdlog::level::to_string_view(message.level);
    line.append(
        json_log_line(message.time, {level.data(), level.size()}, {message.payload.data(), message.payload.size()}));
  }
  std::unique_ptr<formatter> clone() const override { return std::make_unique<JsonLines>(); }
};

// Stands before the queue, since only there is a line still on the thread that wrote it.
class UnlessMuted final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit UnlessMuted(std::shared_ptr<spdlog::logger> queue) : queue_(std::move(queue)) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    if (!is_muted) queue_->log(message.time, message.source, message.level, message.payload);
  }
  void flush_() override { queue_->flush(); }

  std::shared_ptr<spdlog::logger> queue_;
};

// Comes last behind the queue, and pauses only in a flood. Lines that come meanwhile wake no thread, which would cost
// more than a line does.
class PauseWhenDone final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit PauseWhenDone(spdlog::details::thread_pool& queue) : queue_(queue) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    constexpr std::size_t flood_lines = 100;
    constexpr auto flood_span = std::chrono::milliseconds(100);
    if (std::chrono::abs(message.time - counted_since_) > flood_span) {
      counted_since_ = message.time;
      lines_ = 0;
    }
    if (++lines_ > flood_lines && queue_.queue_size() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  void flush_() override {}

  spdlog::details::thread_pool& queue_;
  spdlog::log_clock::time_point counted_since_;
  std::size_t lines_{};
};

void start_logging() {
  spdlog::init_thread_pool(max_queued_log_lines, 1);
  const bool is_plain = log_style.is_json || !environment_variable("NO_COLOR").value_or("").empty();
  const auto queue =
      std::make_shared<spdlog::async_logger>(logger_name,
                                             std::make_shared<spdlog::sinks::stderr_color_sink_mt>(
                                                 is_plain ? spdlog::color_mode::never : spdlog::color_mode::automatic),
                                             spdlog::thread_pool(), spdlog::async_overflow_policy::overrun_oldest);
  queue->sinks().push_back(std::make_shared<PauseWhenDone>(*spdlog::thread_pool()));
  queue->set_level(spdlog::level::trace);
  queue->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  if (log_style.is_json) queue->set_formatter(std::make_unique<JsonLines>());
  spdlog::set_default_logger(std::make_shared<spdlog::logger>(logger_name, std::make_shared<UnlessMuted>(queue)));
  const char* const level = log_style.level.empty() ? std::getenv("TABLECUE_LOG_LEVEL") : log_style.level.c_str();
  if (level != nullptr) spdlog::cfg::helpers::load_levels(level);
}

void mask_awaited_signals(int how) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  pthread_sigmask(how, &signals, nullptr);
}

}  // namespace

void set_log_style(LogStyle style) { log_style = std::move(style); }

std::string json_log_line(std::chrono::system_clock::time_point time, std::string_view level,
                          std::string_view message) {
  const std::string when = format_time(std::chrono::floor<Duration>(time));
  return client::json_line({{"time", when}, {"level", level}, {"message", valid_utf8(message)}}) + "\n";
}

MutedLog::MutedLog() {
  is_muted = true;
  // Outside the daemon, the logger is spdlog's own, and has nothing else to say.
  if (spdlog::default_logger_raw()->name() != logger_name) spdlog::set_level(spdlog::level::off);
}

MutedLog::~MutedLog() { is_muted = false; }

DaemonProcess::DaemonProcess() {
  mask_awaited_signals(SIG_BLOCK);  // They wait for the SignalListener, and interrupt no other thread.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A file-size limit then reads as a failed write, with a message.
  std::signal(SIGCHLD, SIG_DFL);  // Left ignored by our parent, it would take away our children's exit statuses.

  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }

  start_logging();
}

DaemonProcess::~DaemonProcess() {
  const auto logger = spdlog::default_logger();  // It outlives its thread, which shows ThreadSanitizer their order.
  spdlog::shutdown();
}

SignalListener::SignalListener(std::function<void(int)> on_signal)
    : thread_([on_signal = std::move(on_signal)](const std::stop_token& stop) {
        boost::asio::io_context io;
        boost::asio::signal_set signals(io, SIGHUP, SIGINT, SIGTERM);
        const std::function<void(boost::system::error_code, int)> take = [&](auto, int signal) {
          on_signal(signal);
          signals.async_wait(take);
        };
        signals.async_wait(take);
        const std::stop_callback on_stop(stop, [&] { io.stop(); });
        mask_awaited_signals(SIG_UNBLOCK);
        io.run();
        mask_awaited_signals(SIG_BLOCK);
      }) {}

void await_log() {
  constexpr int max_pauses = 100;
  int pauses = 0;
  do {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  } while (spdlog::thread_pool()->queue_size() > 0 && ++pauses < max_pauses);
}

void exit_at_once() {
  await_log();
  std::_Exit(0);
}

void return_free_memory() {
#ifndef TABLECUE_SANITIZED
  mallctl("thread.tcache.flush", nullptr, nullptr, nullptr, 0);
  mallctl(fmt::format("arena.{}.purge", MALLCTL_ARENAS_ALL).c_str(), nullptr, nullptr, nullptr, 0);
#endif
}

std::string shim_path() {
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::filesystem::path beside = folder / "tablecue-shim";
  const std::filesystem::path installed = folder.parent_path() / "libexec/tablecue/tablecue-shim";
  std::error_code ignored;
  return !exists(beside, ignored) && exists(installed, ignored) ? installed : beside;
}

}  // namespace tablecue
