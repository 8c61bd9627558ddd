#include <deque>
#include <optional>
#include <random>

#include <boost/test/unit_test.hpp>
#include <fmt/core.h>
#include <sys/resource.h>

#include "harness.h"
#include "http/server/request_reader.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view chunked_header = "POST / HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n";

std::string chunked(std::string_view chunks) { return std::string(chunked_header).append(chunks); }

void check_error(const Reply& reply, unsigned status, std::string_view part) {
  BOOST_CHECK_MESSAGE(reply.status == status && reply.body.starts_with(R"({"error":{"message":")") &&
                          contains(reply.body, part) && contains(reply.head, "Retry-After: ") == (status == 503),
                      "wanted " << status << " " << part << ", got " << reply.head << reply.body.substr(0, 300));
}

class DescriptorLimit {
 public:
  explicit DescriptorLimit(rlim_t most) {
    getrlimit(RLIMIT_NOFILE, &usual_);
    const rlimit lower{most, usual_.rlim_max};
    BOOST_REQUIRE_EQUAL(setrlimit(RLIMIT_NOFILE, &lower), 0);
  }
  ~DescriptorLimit() { setrlimit(RLIMIT_NOFILE, &usual_); }

 private:
  rlimit usual_{};
};

}  // namespace

BOOST_AUTO_TEST_SUITE(transport)

BOOST_AUTO_TEST_CASE(a_request_reaches_the_handler_decoded) {
  TestServer server;
  const Reply reply = RawClient(server).ask(post("/a%0D%0Ab/`c`%2F+d/?x=1+%26&flag", "hi", "X-Key:  V \r\n"));
  BOOST_CHECK_EQUAL(reply.body, "hi");
  BOOST_CHECK(contains(reply.head, "X-Content-Type-Options: nosniff\r\n") && contains(reply.head, "X-Route: a  b\r\n"));
  const Request request = server.last_request();
  BOOST_CHECK((request.path == std::vector<std::string>{"a\r\nb", "`c`/+d"}));
  BOOST_CHECK((request.query == TextMap{{"x", "1 &"}, {"flag", ""}}));
  BOOST_CHECK(request.method == "POST" && request.header("x-key") == "V" && request.header("other").empty());
}

BOOST_AUTO_TEST_CASE(pipelined_requests_are_answered_in_order_after_a_half_close) {
  TestServer server;
  RawClient client(server);
  std::string requests = post("/hold") + "HEAD /drop HTTP/1.1\r\nHost: localhost\r\n\r\n";
  for (int i = 0; i < 300; ++i) requests += post("/", std::to_string(i)) + "\r\n";
  client.send(requests);
  client.half_close();
  server.wait_for_held(1);
  server.release();
  BOOST_CHECK_EQUAL(client.receive().body, "released");
  BOOST_CHECK_EQUAL(client.receive(false).status, 500);
  for (int i = 0; i < 300; ++i) BOOST_CHECK_EQUAL(client.receive().body, std::to_string(i));
  BOOST_CHECK_EQUAL(client.receive().status, 0);
}

BOOST_AUTO_TEST_CASE(http_1_0_closes_unless_asked) {
  TestServer server;
  RawClient client(server);
  BOOST_CHECK(contains(client.ask("GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n").head, "Connection: keep-alive"));
  BOOST_CHECK(contains(client.ask("GET / HTTP/1.0\r\n\r\n").head, "Connection: close"));
  BOOST_CHECK_EQUAL(client.receive().status, 0);
}

BOOST_AUTO_TEST_CASE(continue_and_chunks) {
  TestServer server;
  RawClient client(server);
  BOOST_CHECK_EQUAL(client.ask(post_header("/", 2, "Expect: 100-Continue\r\n")).status, 100);
  BOOST_CHECK_EQUAL(client.ask("hi").body, "hi");
  BOOST_CHECK_EQUAL(client.ask(chunked("2;x=y\r\nab\r\n1\r\nc\r\n0\r\nOrigin: late\r\n\r\n")).body, "abc");
  BOOST_CHECK(server.last_request().header("origin").empty());
}

BOOST_AUTO_TEST_CASE(chunks_that_begin_with_a_zero_may_come_byte_by_byte) {
  for (const auto& [chunks, body] : {std::pair{"0\r\n\r\n", ""}, {"01\r\n0\r\n00\r\n\r\n", "0"}}) {
    Budget budget(1 << 20);
    Charge charge(budget);
    RequestReader reader(charge);
    std::string unparsed;
    for (const char byte : chunked(chunks)) unparsed.erase(0, reader.put(unparsed += byte));
    BOOST_TEST_REQUIRE(reader.whole());
    BOOST_TEST(reader.take().body == body);
  }
}

BOOST_AUTO_TEST_CASE(a_request_reads_the_same_however_it_is_split) {
  std::mt19937 random(4);
  Budget budget(1 << 20);
  Charge charge(budget);
  RequestReader reader(charge);
  const std::string bytes = "\r\n" + post("/a", "abc", "A: b\r\n") + chunked("2\r\nab\r\n1\r\nc\r\n0\r\nA: b\r\n\r\n");
  for (std::size_t round = 0; round < 1000; ++round) {
    std::string unparsed;
    std::string bodies;
    for (std::size_t at = 0; at < bytes.size();) {
      const std::size_t size = 1 + random() % (1 + round % 40);
      unparsed += bytes.substr(at, size);
      at += size;
      for (unparsed.erase(0, reader.put(unparsed)); reader.whole(); unparsed.erase(0, reader.put(unparsed))) {
        bodies += reader.take().body + ";";
        reader.reset();
      }
    }
    BOOST_REQUIRE_EQUAL(bodies, "abc;abc;");
  }
}

BOOST_AUTO_TEST_CASE(gzip_is_unpacked_or_named) {
  TestServer server;
  RawClient client(server);
  const std::string_view declared = "Content-Encoding: GZIP\r\n";
  BOOST_CHECK_EQUAL(client.ask(post("/", gzip("ab"), declared)).body, "ab");
  BOOST_CHECK_EQUAL(client.ask(post("/", gzip("ab") + gzip("") + gzip("c") + '\0')).body, "abc");
  check_error(client.ask(post("/", "plain", declared)), 400, "gzip");
  check_error(client.ask(post("/", gzip("ab") + gzip("cd").substr(0, 15))), 400, "cut short");
  check_error(client.ask(post("/", gzip("ab") + "more")), 400, "gzip");
  check_error(client.ask(post("/", "x", "Content-Encoding: br\r\n")), 415, "br");
}

BOOST_AUTO_TEST_CASE(the_largest_body_fits_any_budget_and_one_byte_more_does_not) {
  TestServer server({.max_bytes_in_flight = 4096});
  std::string body(max_body_bytes, 'x');
  BOOST_CHECK(RawClient(server).ask(post("/", body)).body == body);
  BOOST_CHECK(RawClient(server).ask(post("/", gzip(body))).body == body);
  check_error(RawClient(server).ask(chunked("1000000\r\n" + body + "\r\n1\r\nx\r\n0\r\n\r\n")), 413, "16 MiB");
  body += 'x';
  check_error(RawClient(server).ask(post("/", body)), 413, "16 MiB");
  check_error(RawClient(server).ask(post("/", gzip(body))), 413, "after gunzip");
  check_error(RawClient(server).ask(post_header("/", body.size(), "Expect: 100-continue\r\n")), 413, "16 MiB");
}

BOOST_AUTO_TEST_CASE(malformed_http_is_named_and_ends_the_connection) {
  TestServer server;
  const auto check = [&](const std::string& bytes, unsigned status, std::string_view part) {
    RawClient client(server);
    check_error(client.ask(bytes), status, part);
    BOOST_CHECK_EQUAL(client.receive().status, 0);
  };
  check("hello\r\n\r\n", 400, "not valid HTTP");
  check("GET / HTTP/1.1\r\n\r\n", 400, "Host");
  check(post("/", "", "Host: localhost\r\n"), 400, "twice");
  check(post("/", "a", "Content-Length: 2\r\n"), 400, "Content-Length");
  check(post("/", "a", "Transfer-Encoding: chunked\r\n"), 400, "Transfer-Encoding");
  check(post("/", "", "Transfer-Encoding: gzip\r\n"), 400, "Transfer-Encoding");
  check(post("/%zz"), 400, "%25");
  check(post("/?a=1&a=2"), 400, "twice");
  check(chunked("zz\r\n"), 400, "chunk");
  check(chunked("1;" + std::string(100'000, 'x')), 400, "chunk");
  check(post("/", "", "A: " + std::string(max_header_bytes, 'x') + "\r\n"), 431, "header");
  std::string fields;
  for (std::size_t i = 0; i < max_header_fields; ++i) fields += "A: b\r\n";
  check(post("/", "", fields), 431, "fields");

  RawClient client(server);
  client.send(post_header("/", 5) + "ab");
  client.half_close();
  check_error(client.receive(), 400, "middle of the request");
}

BOOST_AUTO_TEST_CASE(only_loopback_hosts_and_the_own_origin_pass) {
  TestServer server;
  const auto status = [&](std::string_view host, std::string_view more = {}) {
    return RawClient(server).ask(fmt::format("GET / HTTP/1.1\r\nHost: {}\r\n{}\r\n", host, more)).status;
  };
  for (const auto* host : {"LocalHost:1", "127.0.0.1", "127.9.8.7:8470", "[::1]", "[::1]:80"}) {
    BOOST_CHECK_EQUAL(status(host), 200);
  }
  for (const auto* host : {"", "a.test", "127.0.0.1.test", "localhost.test:80", "localhost:80@a.test", "[::2]"}) {
    BOOST_CHECK_EQUAL(status(host), 403);
  }
  BOOST_CHECK_EQUAL(status("localhost:1", "Origin: http://localhost:1\r\n"), 200);
  for (const auto* origin : {"http://localhost:2", "https://localhost:1", "http://a.test", "null", ""}) {
    BOOST_CHECK_EQUAL(status("localhost:1", fmt::format("Origin: {}\r\n", origin)), 403);
  }
}

BOOST_AUTO_TEST_CASE(a_handler_that_throws_or_forgets_still_gets_one_reply) {
  TestServer server;
  RawClient client(server);
  int kind = 0;
  for (const unsigned status : {400, 403, 404, 409, 413, 503}) {
    check_error(client.ask(post("/refuse", std::to_string(kind++))), status, "no \\\"\uFFFD\\\"");
  }
  check_error(client.ask(post("/fail")), 500, "log has the cause");
  check_error(client.ask(post("/drop")), 500, "without an answer");
  BOOST_CHECK_EQUAL(client.ask(post("/", "fine")).body, "fine");
}

BOOST_AUTO_TEST_CASE(a_slow_request_times_out_but_a_slow_handler_does_not) {
  TestServer server({.request_timeout = 100ms});
  RawClient waiting(server);
  waiting.send(post("/hold"));
  server.wait_for_held(1);
  check_error(RawClient(server).ask("POST / HT"), 408, "0.1 s");
  check_error(RawClient(server).ask(post_header("/", 5) + "ab"), 408, "0.1 s");
  server.release();
  BOOST_CHECK_EQUAL(waiting.receive().body, "released");
}

BOOST_AUTO_TEST_CASE(an_idle_connection_is_closed) {
  TestServer server({.idle_timeout = 50ms});
  BOOST_CHECK_EQUAL(RawClient(server).receive().status, 0);
}

BOOST_AUTO_TEST_CASE(bytes_count_as_they_arrive_and_until_the_response) {
  TestServer server({.max_bytes_in_flight = 100'000});
  RawClient promiser(server);
  BOOST_CHECK_EQUAL(promiser.ask(post_header("/", max_body_bytes, "Expect: 100-continue\r\n")).status, 100);
  const std::string large(200'000, 'x');
  RawClient holder(server);
  holder.send(post("/hold", gzip(large)));
  server.wait_for_held(1);
  check_error(RawClient(server).ask(post("/", large)), 503, "in flight");
  check_error(RawClient(server).ask(post("/", gzip(large))), 503, "in flight");
  BOOST_CHECK_EQUAL(RawClient(server).ask(post("/", "small")).status, 200);
  server.release();
  BOOST_CHECK_EQUAL(holder.receive().status, 200);
  BOOST_CHECK_EQUAL(RawClient(server).ask(post("/", large)).status, 200);
}

BOOST_AUTO_TEST_CASE(an_empty_request_has_a_cost_too) {
  TestServer server({.max_bytes_in_flight = 1500});
  const RawClient holder(server);
  holder.send(post("/hold"));
  server.wait_for_held(1);
  check_error(RawClient(server).ask(post("/")), 503, "in flight");
}

BOOST_AUTO_TEST_CASE(past_the_cap_a_client_is_told) {
  TestServer server({.max_connections = 1});
  {
    RawClient first(server);
    BOOST_CHECK_EQUAL(first.ask(post("/")).status, 200);
    check_error(RawClient(server).ask(post("/", "x")), 503, "too many connections");
  }
  wait_until("the slot is free", [&] { return RawClient(server).ask(post("/")).status == 200; });
}

BOOST_AUTO_TEST_CASE(the_descriptor_limit_lowers_the_cap) {
  std::optional<TestServer> server;
  {
    const DescriptorLimit limit(64);  // Half is room, of which 4 are for those who wait for a refusal.
    server.emplace();
  }
  std::deque<RawClient> clients;
  for (int i = 0; i < 28; ++i) BOOST_CHECK_EQUAL(clients.emplace_back(*server).ask(post("/")).status, 200);
  for (int i = 0; i < 4; ++i) clients.emplace_back(*server);
  check_error(RawClient(*server).receive(), 503, "too many connections");
}

BOOST_AUTO_TEST_CASE(accepting_resumes_after_descriptors_ran_out) {
  TestServer server;
  RawClient served(server);
  BOOST_CHECK_EQUAL(served.ask(post("/")).status, 200);
  RawClient queued;
  {
    const DescriptorLimit limit(0);
    queued.connect(server);
    // Each exchange takes a turn of the server's loop, so it has tried to accept by the end.
    for (int i = 0; i < 3; ++i) BOOST_CHECK_EQUAL(served.ask(post("/")).status, 200);
  }
  BOOST_CHECK_EQUAL(queued.ask(post("/")).status, 200);
}

BOOST_AUTO_TEST_CASE(a_stop_answers_what_is_in_flight) {
  TestServer server;
  RawClient idle(server);
  RawClient partial(server);
  RawClient waiting(server);
  BOOST_CHECK_EQUAL(idle.ask(post("/")).status, 200);
  BOOST_CHECK_EQUAL(partial.ask(post_header("/", 5, "Expect: 100-continue\r\n")).status, 100);
  waiting.send(post("/hold") + post("/"));
  server.wait_for_held(1);
  server.stop();
  BOOST_CHECK_EQUAL(idle.receive().status, 0);
  check_error(partial.receive(), 503, "shutting down");
  server.release();
  BOOST_CHECK_EQUAL(waiting.receive().body, "released");
  check_error(waiting.receive(), 503, "shutting down");
  partial.half_close();
  waiting.half_close();
  server.join();
}

BOOST_AUTO_TEST_CASE(the_drain_is_bounded_and_a_late_response_is_harmless) {
  TestServer server({.request_timeout = 50ms});
  RawClient client(server);
  client.send(post("/hold"));
  server.wait_for_held(1);
  server.stop();
  server.join();
  server.release();
  BOOST_CHECK_EQUAL(client.receive().status, 0);
}

BOOST_AUTO_TEST_CASE(a_port_in_use_is_named) {
  const TestServer server;
  BOOST_CHECK_EXCEPTION(Server({.port = server.port()}, {}, {}), std::runtime_error, [&](const auto& error) {
    return contains(error.what(), std::to_string(server.port())) && contains(error.what(), "in use");
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
