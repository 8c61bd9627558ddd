#pragma once

// Carries responses from any thread to the server's.

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "http/server/message.h"

namespace tablecue {

class Connection;

class Outbox {
 public:
  struct Letter {
    Connection* to{};  // The server keeps a connection while a response is owed to it.
    Response response{};
  };

  // `wake` is called, on the sender's thread, for the first letter of a burst only.
  explicit Outbox(std::function<void()> wake) : wake_(std::move(wake)) {}

  void send(Connection* to, Response response);

  // Replaces the contents of `letters`, whose capacity serves the next burst.
  void take_all(std::vector<Letter>& letters);

  // From here on letters are dropped, and `wake` is not called.
  void close();

 private:
  std::mutex mutex_;
  std::function<void()> wake_;
  std::vector<Letter> letters_;
};

// Sees to it that a request gets exactly one response: the first that is given, or a 500 if none is.
class OwedResponse {
 public:
  OwedResponse(std::shared_ptr<Outbox> outbox, Connection* to) : outbox_(std::move(outbox)), to_(to) {}
  ~OwedResponse();
  OwedResponse(const OwedResponse&) = delete;
  OwedResponse& operator=(const OwedResponse&) = delete;

  void give(Response response);

 private:
  std::shared_ptr<Outbox> outbox_;
  Connection* to_;
  std::atomic<bool> given_{false};
};

}  // namespace tablecue
