#pragma once

#include <csignal>
#include <functional>
#include <optional>
#include <vector>

#include "bench/system.h"

namespace tablecue::bench {

struct Program {
  std::vector<std::string> arguments{};
  std::filesystem::path log{};             // Gets its output and errors.
  std::vector<std::string> environment{};  // NAME=VALUE, on top of this process's.
  int stop_signal{SIGTERM};
};

// A process in a session of its own. At the end it gets its stop signal, and then it and its descendants are killed.
class Child {
 public:
  explicit Child(Program program);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  pid_t pid() const { return pid_; }
  Time spawned_at() const { return spawned_at_; }
  std::string log() const { return read_text(program_.log); }

  void signal_with_descendants(int number) const;

  // These throw, with the end of the log, if it fails or takes more than five minutes.
  void wait_until_ready(Span interval, const std::function<bool()>& is_ready);
  std::string wait_for_url();  // The one that it logs after "listening on".
  void wait_for_success();

 private:
  // It is left unreaped, so that its id cannot pass to a stranger.
  std::optional<int> exit_status() const;
  [[noreturn]] void fail(std::string_view how) const;

  Program program_;
  pid_t pid_{};
  Time spawned_at_;
};

}  // namespace tablecue::bench
