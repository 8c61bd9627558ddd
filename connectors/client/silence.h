#pragma once

// Which servers take requests and do not answer. fetch_repeatable keeps the account. Safe from any thread.

#include <optional>
#include <string>
#include <thread>

#include "base/time.h"

namespace tablecue {

// Lives as long as the calling thread waits for the server.
class AwaitedServer {
 public:
  explicit AwaitedServer(std::string origin);
  ~AwaitedServer();
  AwaitedServer(const AwaitedServer&) = delete;
  AwaitedServer& operator=(const AwaitedServer&) = delete;

  // It has sent something, or has refused the connection.
  void note_answer() const;

 private:
  std::string origin_;
};

// The origin that the thread waits for, if requests have waited for it for `patience` in all since its last answer.
std::optional<std::string> silent_server_of(std::thread::id thread, Duration patience);

}  // namespace tablecue
