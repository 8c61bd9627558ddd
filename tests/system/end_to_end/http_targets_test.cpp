// Runs that are a POST to a service.

#include <algorithm>

#include <boost/json/parse.hpp>
#include <boost/test/unit_test.hpp>

#include "fixture.h"
#include "tests/support/http_target.h"

namespace tablecue::testing {
namespace {

namespace json = boost::json;

std::string posts_to(const HttpTargetServer& target, std::string_view http_keys = "", std::string_view job_keys = "") {
  return tables_then_jobs +
         job("j", fmt::format("run: {{http: {{url: '{}', {}}}}}, {}", target.url(), http_keys, job_keys));
}

// Gives these replies in turn, and then 200.
HttpTargetServer::Responder in_turn(std::vector<TargetReply> replies) {
  return [replies = std::move(replies)](const ReceivedRequest& request) {
    return request.index < replies.size() ? replies[request.index] : TargetReply{};
  };
}

ReceivedRequest wait_for_request(const HttpTargetServer& target, std::size_t index) {
  wait_until("the target gets a request", [&] { return target.request_count() > index; });
  return target.requests().at(index);
}

Answer call_back(const TestDaemon& daemon, const ReceivedRequest& request, std::string body) {
  return daemon.post(path_of(json::parse(request.body), "/resolve"), std::move(body),
                     {{"Tablecue-Callback-Token", request.header("tablecue-callback-token")}});
}

const std::string success = R"({"state": "succeeded"})";

BOOST_AUTO_TEST_SUITE(http_targets)

BOOST_AUTO_TEST_CASE(the_target_gets_the_document_under_the_runs_key) {
  const HttpTargetServer target;
  const RunningDaemon daemon(tables_then_jobs + job("a/b c", "run: {http: {url: '" + target.url("/{{job.name}}") +
                                                                 "', headers: {X-Job: '{{job.name}}'}}}"));
  daemon.commit("t", 5);
  const std::string key = at(daemon.wait_for_run("a/b c", 0, "succeeded"), "/key");
  BOOST_TEST(target.request_count() == 1U);
  const ReceivedRequest request = target.requests().at(0);
  BOOST_TEST(request.method + " " + request.target == "POST /a%2Fb%20c");
  BOOST_TEST(request.header("idempotency-key") == key);
  BOOST_TEST(request.header("content-type") == "application/json");
  BOOST_TEST(request.header("x-job") == "a/b c");
  BOOST_TEST(request.header("tablecue-callback-token").empty());
  BOOST_TEST(at(json::parse(request.body), "/key") == key);
  BOOST_TEST(ranges_of(json::parse(request.body)) == "t -1..5");
}

BOOST_AUTO_TEST_CASE(a_refusal_fails_the_attempt_and_the_next_has_a_key_of_its_own) {
  const HttpTargetServer target(in_turn({{.status = 400}, {.status = 404, .body = "no such report"}}));
  const RunningDaemon daemon(posts_to(target, "", "max_retries: 1"));
  daemon.commit("t", 1);
  const json::value run = daemon.wait_for_run("j", 0, "failed");
  check_contains(at(run, "/message"), R"(answered 404: "no such report")");
  daemon.post_json(path_of(run, "/retry"));
  daemon.wait_for_run("j", 0, "succeeded");
  std::string keys;
  for (const ReceivedRequest& request : target.requests()) keys += request.header("idempotency-key") + " ";
  BOOST_TEST(keys == fmt::format("{0} {0}-2 {0}-3 ", at(run, "/key")));
}

BOOST_AUTO_TEST_CASE(a_passing_fault_resends_the_same_request) {
  const std::vector<TargetReply> faults{TargetReply::drop(), {408}, {409}, {429}, {500}, {503}};
  const HttpTargetServer target([&](const ReceivedRequest& request) {
    const bool is_first = std::ranges::count(target.requests(), request.target, &ReceivedRequest::target) == 1;
    return is_first ? faults.at(std::stoul(request.target.substr(1))) : TargetReply{};
  });
  std::string config = tables_then_jobs;
  for (std::size_t index = 0; index < faults.size(); ++index) {
    config += job(std::to_string(index), "run: {http: {url: '" + target.url("/{{job.name}}") + "'}}");
  }
  const RunningDaemon daemon(config);
  daemon.commit("t", 1);
  for (std::size_t index = 0; index < faults.size(); ++index) {
    BOOST_TEST(at(daemon.wait_for_run(std::to_string(index), 0, "succeeded"), "/attempt") == "1");
    std::vector<ReceivedRequest> requests = target.requests();
    std::erase_if(requests, [&](const auto& request) { return request.target != fmt::format("/{}", index); });
    BOOST_REQUIRE(requests.size() == 2);
    BOOST_CHECK(requests[0].headers == requests[1].headers && requests[0].body == requests[1].body);
  }
}

BOOST_AUTO_TEST_CASE(an_unanswered_request_is_sent_again_after_a_restart) {
  const HttpTargetServer target(in_turn({TargetReply::hold()}));
  RunningDaemon daemon(posts_to(target, "wait_for_callback: true"));
  daemon.commit("t", 1);
  const ReceivedRequest first = wait_for_request(target, 0);
  daemon.kill();
  daemon.start();
  const ReceivedRequest second = wait_for_request(target, 1);
  BOOST_CHECK(first.headers == second.headers && first.body == second.body);
  BOOST_TEST(call_back(daemon, first, success).status == 200U);
  BOOST_TEST(each(daemon.runs("j"), "/state") == "succeeded");
}

BOOST_AUTO_TEST_CASE(only_the_latest_attempts_token_resolves_a_run) {
  const HttpTargetServer target;
  const RunningDaemon daemon(posts_to(target, "wait_for_callback: true", "max_retries: 1"));
  daemon.commit("t", 1);
  const ReceivedRequest first = wait_for_request(target, 0);
  const json::value run = daemon.wait_for_run("j", 0, "running");
  check_refused(daemon.post(path_of(run, "/resolve"), success, {{"Tablecue-Callback-Token", "wrong"}}), 403, "Token");
  check_refused(call_back(daemon, first, R"({"state": "done"})"), 400, "state must be");
  check_contains(call_back(daemon, first, R"({"state": "failed", "message": "out of memory"})").body, "out of memory");

  const ReceivedRequest second = wait_for_request(target, 1);
  check_refused(call_back(daemon, first, success), 403, "latest attempt");
  BOOST_TEST(at(daemon.wait_for_run("j", 0, "running"), "/attempt") == "2");
  BOOST_TEST(at(call_back(daemon, second, success).json(), "/state") == "succeeded");
  BOOST_TEST(call_back(daemon, second, success).status == 200U);
  check_refused(call_back(daemon, second, R"({"state": "failed"})"), 409, "has succeeded");

  const std::string shown = daemon.log() + daemon.get("/v1/runs").body + daemon.get(path_of(run, "/log")).body;
  BOOST_TEST(!contains(shown, second.header("tablecue-callback-token")));
}

BOOST_AUTO_TEST_CASE(a_missing_callback_makes_the_run_unknown_until_it_comes) {
  const HttpTargetServer target;
  const RunningDaemon daemon(posts_to(target, "wait_for_callback: true", "timeout_seconds: 0.5"));
  daemon.commit("t", 1);
  daemon.wait_for_run("j", 0, "unknown");
  daemon.wait_for_job("j", "blocked");
  BOOST_TEST(at(call_back(daemon, wait_for_request(target, 0), success).json(), "/state") == "succeeded");
  daemon.wait_for_job("j", "idle");
}

BOOST_AUTO_TEST_CASE(an_idempotent_job_repeats_an_unknown_request_with_the_same_key_and_body) {
  const HttpTargetServer target(in_turn({TargetReply::hold()}));
  const RunningDaemon daemon(posts_to(target, "", "timeout_seconds: 1, idempotent: true"));
  daemon.commit("t", 1);
  const json::value run = daemon.wait_for_run("j", 0, "succeeded");
  const std::vector<ReceivedRequest> requests = target.requests();
  BOOST_REQUIRE(requests.size() > 1);
  for (const ReceivedRequest& request : requests) {
    BOOST_TEST(request.header("idempotency-key") == at(run, "/key"));
    BOOST_TEST(request.body == requests.front().body);
  }
}

BOOST_AUTO_TEST_CASE(cancel_gives_up_a_request) {
  const HttpTargetServer target(in_turn({TargetReply::hold()}));
  const RunningDaemon daemon(posts_to(target));
  daemon.commit("t", 1);
  daemon.post_json(path_of(json::parse(wait_for_request(target, 0).body), "/cancel"));
  daemon.wait_for_run("j", 0, "cancelled");
  wait_until("the connection closes", [&] { return target.held_count() == 0; });
  BOOST_TEST(target.request_count() == 1U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
