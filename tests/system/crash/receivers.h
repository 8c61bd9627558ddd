#pragma once

#include <deque>
#include <mutex>

#include "tests/support/daemon.h"
#include "tests/support/http_target.h"
#include "tests/system/crash/audit.h"

namespace tablecue::testing {

// The jobs of the kill rounds: commands and HTTP targets that keep their own record of what they receive.
class Receivers {
 public:
  // Writes the daemon's configuration.
  explicit Receivers(const TestDaemon& daemon);

  // Reports the outcomes that the callback target owes. False if the daemon gave no answer; they stay owed.
  bool call_back();

  // From here on no new attempt fails, and no reply is dropped.
  void stop_failing();

  bool command_succeeded(std::string_view key, std::int64_t attempt) const;

  void add_to(Evidence& evidence) const;
  std::size_t dropped_replies() const;
  std::size_t callbacks() const { return callbacks_; }

 private:
  struct Callback {
    std::string key{};
    std::string token{};
    bool succeeded{};
  };

  TargetReply respond(const ReceivedRequest& request);

  const TestDaemon& daemon_;
  std::vector<WatchingJob> jobs_;
  std::size_t callbacks_{};

  mutable std::mutex mutex_;  // For what follows, which the server's thread uses.
  std::vector<Receipt> requests_;
  std::map<std::string, std::map<std::string, bool>> outcomes_;  // By job and Idempotency-Key; true is success.
  std::deque<Callback> owed_;
  std::size_t dropped_replies_{};
  bool failing_{true};

  HttpTargetServer server_{[this](const ReceivedRequest& request) { return respond(request); }};
};

}  // namespace tablecue::testing
