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

class ResponseQueue {
 public:
  struct Item {
    Connection* to{};  // The server keeps a connection while its request is being handled.
    Response response{};
  };

  // `wake` is called, on the sender's thread, for the first response of a burst only.
  explicit ResponseQueue(std::function<void()> wake) : wake_(std::move(wake)) {}

  void send(Connection* to, Response response);

  // Replaces the contents of `items`, whose capacity serves the next burst.
  void take_all(std::vector<Item>& items);

  // From here on responses are dropped, and `wake` is not called.
  void close();

 private:
  std::mutex mutex_;
  std::function<void()> wake_;
  std::vector<Item> items_;
};

// Sees to it that a request gets exactly one response: the first that is given, or a 500 if none is.
class PendingResponse {
 public:
  PendingResponse(std::shared_ptr<ResponseQueue> responses, Connection* to)
      : responses_(std::move(responses)), to_(to) {}
  ~PendingResponse();
  PendingResponse(const PendingResponse&) = delete;
  PendingResponse& operator=(const PendingResponse&) = delete;

  void give(Response response);

 private:
  std::shared_ptr<ResponseQueue> responses_;
  Connection* to_;
  std::atomic<bool> given_{false};
};

}  // namespace tablecue
