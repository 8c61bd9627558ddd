#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tablecue::testing {

struct ReceivedRequest {
  std::string method{};
  std::string target{};                          // Path and query.
  std::map<std::string, std::string> headers{};  // Names in lower case; repeated ones joined by ", ".
  std::string body{};
  std::size_t index{};  // How many requests came before it.
  std::chrono::steady_clock::time_point received_at{};

  // Empty if it is absent.
  std::string header(const std::string& lower_name) const;
};

struct TargetReply {
  enum class Action { answer, drop, hold };

  unsigned status{200};
  std::map<std::string, std::string> headers{};
  std::string body{};
  Action action{};

  // Closes the connection without a word.
  static TargetReply drop() { return {.action = Action::drop}; }
  // Says nothing until `answer_held`.
  static TargetReply hold() { return {.action = Action::hold}; }
};

// An HTTP server on a free loopback port, for the daemon to call. It keeps connections alive, as real ones do.
// Its methods are safe from any thread.
class HttpTargetServer {
 public:
  // Called on the server's one thread, after the request is recorded.
  using Responder = std::function<TargetReply(const ReceivedRequest&)>;

  explicit HttpTargetServer(Responder responder = [](const ReceivedRequest&) { return TargetReply{}; });
  ~HttpTargetServer();

  std::string url(std::string_view path = "/") const;
  std::vector<ReceivedRequest> requests() const;
  std::size_t request_count() const;

  // Held requests whose client still waits.
  std::size_t held_count() const;
  void answer_held(const TargetReply& reply = {});

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

}  // namespace tablecue::testing
