#pragma once

// A real server on loopback, and a client that can send any bytes.

#include <mutex>
#include <thread>

#include "http/server/server.h"

namespace tablecue::testing {

// Echoes the body. /hold answers on release(); /drop never does; /refuse and /fail throw.
class TestServer {
 public:
  explicit TestServer(const Limits& limits = {});
  ~TestServer();

  std::uint16_t port() const { return server_.port(); }
  Request last_request();
  void wait_for_held(std::size_t count);
  void release();
  void stop() { server_.stop(); }
  void join() { thread_.join(); }

 private:
  void handle(Request request, Respond respond);

  std::mutex mutex_;
  Request last_;
  std::vector<Respond> held_;
  Server server_;
  std::thread thread_;
};

struct Reply {
  unsigned status{};  // 0 if the connection ended first.
  std::string head{};
  std::string body{};
};

// Throws if the server resets the connection or stays silent for a minute.
class RawClient {
 public:
  RawClient();
  explicit RawClient(const TestServer& server) : RawClient() { connect(server); }
  ~RawClient();
  RawClient(const RawClient&) = delete;
  RawClient& operator=(const RawClient&) = delete;

  void connect(const TestServer& server) const;
  void send(std::string_view bytes) const;
  void half_close() const;
  Reply receive(bool with_body = true);
  Reply ask(std::string_view bytes);

 private:
  bool read_more();

  int socket_;
  std::string input_;
};

// Each of `headers` ends in CRLF.
std::string post_header(std::string_view target, std::size_t length, std::string_view headers = {});
std::string post(std::string_view target, std::string_view body = {}, std::string_view headers = {});

std::string gzip(std::string_view plain);

}  // namespace tablecue::testing
