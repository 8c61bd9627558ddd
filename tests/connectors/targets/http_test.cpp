#include <boost/test/unit_test.hpp>

#include "connectors/client/http_client.h"
#include "connectors/targets/request_turns.h"
#include "fixture.h"
#include "rules/run/references.h"
#include "tests/support/http_target.h"

namespace tablecue::testing {

using namespace std::chrono_literals;

namespace {

struct HttpFixture : LaunchFixture {
  Attempt post(const std::string& url, TextMap headers = {}, bool wait_for_callback = false) const {
    return {.id = id,
            .target = HttpTarget{url, std::move(headers), wait_for_callback},
            .document = R"({"job":"revenue"})",
            .idempotency_key = "tc-1-2",
            .callback_token = "callback-secret"};
  }
};

HttpTargetServer::Responder always(const TargetReply& reply) {
  return [reply](const ReceivedRequest&) { return reply; };
}

void await_held(const HttpTargetServer& server, std::size_t count) {
  wait_until("the held requests", [&] { return server.held_count() == count; });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(fetching)

BOOST_AUTO_TEST_CASE(a_request_goes_out_as_given_past_any_proxy) {
  const HttpTargetServer proxy;
  const ScopedVariable variable("http_proxy", proxy.url());
  const HttpTargetServer server(always({302, {{"Location", proxy.url()}}, "moved"}));
  const std::string body(2 << 20, '\0');
  const OutboundReply reply = fetch({"POST", server.url("/a?b"), {{"X-Empty", ""}}, body});
  BOOST_TEST(reply.status == 302U);
  BOOST_TEST(reply.body == "moved");
  BOOST_TEST(reply.header("location") == proxy.url());
  BOOST_TEST(proxy.request_count() == 0U);
  const ReceivedRequest request = server.requests().at(0);
  BOOST_TEST(request.target == "/a?b");
  BOOST_CHECK(request.body == body);
  BOOST_TEST(request.headers.contains("x-empty"));
  BOOST_TEST(!request.headers.contains("expect"));
}

BOOST_AUTO_TEST_CASE(a_reply_is_capped_in_size_and_time) {
  const HttpTargetServer large(always({.body = std::string(100'000, 'x')}));
  const OutboundReply reply = fetch({.url = large.url(), .max_reply_bytes = 3});
  BOOST_TEST(reply.status == 200U);
  BOOST_TEST(reply.body == "xxx");
  const HttpTargetServer silent(always(TargetReply::hold()));
  BOOST_TEST(contains(fetch({.url = silent.url(), .timeout = 20ms}).error, "timed out"));
}

BOOST_AUTO_TEST_CASE(other_protocols_and_split_headers_are_refused) {
  const TemporaryFolder folder;
  write_file(folder / "file", "content");
  BOOST_TEST(fetch({.url = "file://" + (folder / "file").string()}).unsendable);
  const HttpTargetServer server;
  BOOST_TEST(fetch({.url = server.url(), .headers = {{"A", "b\r\nC: d"}}}).unsendable);
  BOOST_TEST(server.request_count() == 0U);
}

BOOST_AUTO_TEST_CASE(the_client_never_resends_by_itself) {
  const HttpTargetServer server(
      [](const auto& request) { return request.index == 0 ? TargetReply{} : TargetReply::drop(); });
  EventLoop loop;
  HttpClient client(loop);
  std::vector<unsigned> statuses;
  const OutboundRequest request{"POST", server.url()};
  Pending pending = client.send(request, [&](const OutboundReply& first) {
    statuses.push_back(first.status);
    pending = client.send(request, [&](const OutboundReply& second) {
      statuses.push_back(second.status);
      loop.stop();
    });
  });
  loop.run();
  BOOST_TEST(statuses == (std::vector<unsigned>{200, 0}));
  BOOST_TEST(server.request_count() == 2U);
}

BOOST_AUTO_TEST_CASE(origins_and_retry_after_are_read) {
  BOOST_TEST(origin_of("https://user:password@Example.test/a?token=b") == "https://example.test:443");
  const auto wait = [](const char* text) { return retry_after({.headers = {{"retry-after", text}}}).count(); };
  BOOST_TEST(wait("7") == 7);
  BOOST_TEST(wait("soon") == 0);
  BOOST_TEST(wait("-1") == 0);
  BOOST_TEST(wait("Wed, 21 Oct 2015 07:28:00 GMT") == 0);
  BOOST_TEST(wait("Fri, 01 Jan 2100 00:00:00 GMT") > 0);
}

BOOST_AUTO_TEST_CASE(an_endless_retry_after_asks_for_a_day) {
  for (const char* text : {"9223372036854775807", "99999999999999999999", "Fri, 31 Dec 9999 00:00:00 GMT"})
    BOOST_CHECK_MESSAGE(retry_after({.headers = {{"retry-after", text}}}) == 24h, text);
  BOOST_CHECK(retry_after({.headers = {{"retry-after", "-99999999999999999999"}}}) == 0s);
}

BOOST_AUTO_TEST_CASE(slow_tasks_keep_their_order_and_let_other_work_in_between) {
  EventLoop loop;
  std::string order;
  std::map<char, Pending> held;
  for (const char name : {'a', 'x', 'b', 'c'}) {
    held[name] = loop.in_turn([&, name] {
      order += name;
      loop.post([&] { order += '-'; });
    });
  }
  held.erase('x');
  const Pending last = loop.in_turn([&] { loop.stop(); });
  loop.run();
  BOOST_TEST(order == "a-b-c-");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(http_targets, HttpFixture)

BOOST_AUTO_TEST_CASE(a_configured_content_type_replaces_the_default) {
  const HttpTargetServer server;
  launch(post(server.url(), {{"content-type", "application/vnd.jobs+json"}}))->await_end();
  BOOST_TEST(server.requests().at(0).header("content-type") == "application/vnd.jobs+json");
}

BOOST_AUTO_TEST_CASE(success_posts_the_document_and_writes_no_file) {
  const HttpTargetServer server(always({.status = 202}));
  const auto heard = launch(post(server.url(), {{"X-Team", "sales"}, {"idempotency-key", "mine"}}));
  BOOST_TEST(heard->await_end().state == RunState::succeeded);
  BOOST_TEST(heard->starts == 1);
  const ReceivedRequest request = server.requests().at(0);
  BOOST_TEST(request.method == "POST");
  BOOST_TEST(request.body == R"({"job":"revenue"})");
  BOOST_TEST(request.header("content-type") == "application/json");
  BOOST_TEST(request.header("idempotency-key") == "tc-1-2");
  BOOST_TEST(request.header("x-team") == "sales");
  BOOST_TEST(!request.headers.contains("tablecue-callback-token"));
  BOOST_TEST(!has_attempt_files());
  BOOST_TEST(heard->await_troubles(0).empty());
  BOOST_TEST(std::filesystem::is_empty(paths.log_folder()));
}

BOOST_AUTO_TEST_CASE(passing_trouble_resends_the_same_request) {
  for (const TargetReply& trouble : {TargetReply::drop(), {408}, {409}, {500}, {429, {{"Retry-After", "1"}}}}) {
    const HttpTargetServer server([&](const auto& request) { return request.index == 0 ? trouble : TargetReply{}; });
    ++id.attempt;
    BOOST_TEST(run(post(server.url())).state == RunState::succeeded);
    const auto requests = server.requests();
    BOOST_REQUIRE(requests.size() == 2);
    BOOST_CHECK(requests[0].headers == requests[1].headers && requests[0].body == requests[1].body);
    BOOST_CHECK(requests[1].received_at - requests[0].received_at >= (trouble.status == 429 ? 1000ms : 250ms));
    BOOST_TEST(contains(output(), "try 1: "));
  }
}

BOOST_AUTO_TEST_CASE(any_other_answer_fails_and_shows_no_secret) {
  const HttpTargetServer server([](const ReceivedRequest& request) {
    return TargetReply{.status = 403,
                       .body = request.header("authorization") + " " + request.header("tablecue-callback-token") + " " +
                               request.target};
  });
  BOOST_TEST(failure_of(post(server.url("/?key=query-secret"), {{"Authorization", "Bearer header-secret"}}, true)) ==
             server.url("") + R"( answered 403: "Bearer *** *** /?***")");
  BOOST_TEST(contains(failure_of(post(server.url(), {{"A", "b\nc"}})), "cannot be sent"));
  BOOST_TEST(contains(failure_of(post(server.url("/a b"))), "cannot be sent"));
  BOOST_TEST(server.request_count() == 1U);
}

BOOST_AUTO_TEST_CASE(the_rest_of_the_timeout_ends_in_unknown_with_the_last_cause) {
  const HttpTargetServer server(always({.status = 503, .body = "busy"}));
  Attempt attempt = post(server.url());
  attempt.elapsed = 24h - 1s;
  const Outcome outcome = run(attempt);
  BOOST_TEST(outcome.state == RunState::unknown);
  BOOST_TEST(contains(outcome.message, R"(503: "busy")"));
}

BOOST_AUTO_TEST_CASE(an_open_attempt_takes_its_jobs_mended_proxy) {
  const HttpTargetServer proxy(always({.status = 407}));
  const HttpTargetServer server;
  Attempt attempt = post(server.url("/days/1"));
  attempt.job = "revenue";
  std::get<HttpTarget>(attempt.target).outbound.proxy = proxy.url();
  const auto heard = launch(attempt);
  BOOST_TEST(contains(heard->await_troubles(1).at(0), "HTTP 407"));
  const RunSpec mended{.target = HttpTarget{server.url("/days/{{job.partition}}")}};
  launcher->renew_access(
      {std::make_shared<const JobSpec>(JobSpec{.name = "revenue", .run = std::make_shared<const RunSpec>(mended)})});
  BOOST_TEST(heard->await_end().state == RunState::succeeded);
  BOOST_TEST(server.requests().at(0).target == "/days/1");
}

BOOST_AUTO_TEST_CASE(an_overdue_or_cancelled_attempt_sends_nothing) {
  const HttpTargetServer server;
  Attempt attempt = post(server.url());
  attempt.elapsed = 25h;
  BOOST_TEST(run(attempt).state == RunState::unknown);
  ++attempt.id.attempt;
  attempt.cancelled = true;
  BOOST_TEST(run(attempt).state == RunState::cancelled);
  BOOST_TEST(server.request_count() == 0U);
}

BOOST_AUTO_TEST_CASE(a_callback_is_awaited_until_release_or_the_timeout) {
  const HttpTargetServer server;
  Attempt attempt = post(server.url(), {}, true);
  attempt.timeout = 1s;
  const auto released = launch(attempt);
  launcher->release(id);
  ++attempt.id.attempt;
  const Outcome outcome = run(attempt);
  BOOST_TEST(outcome.state == RunState::unknown);
  BOOST_TEST(contains(outcome.message, "did not call back"));
  BOOST_TEST(released->ends == 0);
  BOOST_TEST(server.requests().at(0).header("tablecue-callback-token") == "callback-secret");
}

BOOST_AUTO_TEST_CASE(cancel_closes_the_request) {
  const HttpTargetServer server(always(TargetReply::hold()));
  const auto heard = launch(post(server.url()));
  await_held(server, 1);
  launcher->cancel(id);
  BOOST_TEST(heard->await_end().state == RunState::cancelled);
  await_held(server, 0);
}

BOOST_AUTO_TEST_CASE(a_value_never_changes_the_route) {
  const HttpTargetServer server;
  // The path that arrives, if one does.
  const auto path_with = [&](const std::string& path, const std::string& value) -> std::string {
    ++id.attempt;
    Attempt attempt = post(server.url(path));
    attempt.target = expand_references(attempt.target, Run{.job = value});
    const std::size_t before = server.request_count();
    const Outcome outcome = run(attempt);
    if (server.request_count() > before) return server.requests().back().target;
    return outcome.state == RunState::failed && contains(outcome.message, "another route") ? "refused"
                                                                                           : outcome.message;
  };
  for (const auto& [path, value, expected] :
       std::vector<std::array<std::string, 3>>{{"/a/{{job.name}}/b", "..", "refused"},
                                               {"/a/{{job.name}}", ".", "refused"},
                                               {"/a/{{job.name}}?b", "..", "refused"},
                                               {"/a/{{job.name}};v=1/b", "..", "refused"},
                                               {"/a/{{job.name}}{{job.name}}/b", ".", "refused"},
                                               {"/a/.{{job.name}}/b", ".", "refused"},
                                               {"/a/{{job.name}}../b", "", "refused"},
                                               {"/a/..{{job.name}}/b", "", "refused"},
                                               {"/a/%2e{{job.name}}/b", ".", "refused"},
                                               {"/a/%2{{job.name}}/b", "E", "refused"},
                                               {"/a/{{job.name}}/b", "...", "/a/.../b"},
                                               {"/a/{{job.name}}.csv", ".", "/a/..csv"},
                                               {"/a/{{job.name}}/b", "%2e%2e", "/a/%252e%252e/b"},
                                               {"/a/{{job.name}}/b", "../c?d#e", "/a/..%2Fc%3Fd%23e/b"},
                                               {"/a?b=/{{job.name}}", "..", "/a?b=/.."},
                                               {"/a/../{{job.name}}", "b", "/b"}}) {
    BOOST_TEST(path_with(path, value) == expected, path << " with " << value);
  }
}

BOOST_AUTO_TEST_CASE(a_hung_job_gets_its_share_says_so_and_delays_no_other) {
  HttpTargetServer server(
      [](const auto& request) { return request.index < max_requests_per_job ? TargetReply::hold() : TargetReply{}; });
  std::vector<std::shared_ptr<Heard>> all;
  Attempt hung = post(server.url());
  hung.job = "hung";
  for (; hung.id.attempt <= 500; ++hung.id.attempt) all.push_back(launch(hung));
  await_held(server, max_requests_per_job);
  id = hung.id;
  BOOST_TEST(run(post(server.url())).state == RunState::succeeded);
  const std::string why = fmt::format(
      R"(It waits for a connection: the limit of 64 requests at once from the job "hung" to {} is reached.)",
      server.url(""));
  BOOST_TEST(all.back()->await_troubles(1).front() == why);
  BOOST_TEST(server.request_count() == max_requests_per_job + 1);
  BOOST_TEST(all.back()->starts == 0);
  server.answer_held();
  for (const auto& heard : all) BOOST_TEST(heard->await_end().state == RunState::succeeded);
  BOOST_TEST(all.back()->await_troubles(2) == (std::vector<std::string>{why, ""}));
  BOOST_TEST(server.request_count() == all.size() + 1);
}

BOOST_AUTO_TEST_CASE(turns_are_bounded_for_a_job_an_origin_and_all_and_each_wait_names_its_limit) {
  EventLoop loop;
  RequestTurns turns(loop, 8);
  std::string granted;
  std::map<char, std::string> waits;
  std::map<char, Pending> held;
  const auto ask = [&](std::string_view names, const std::string& job, const std::string& origin) {
    for (const char name : names) {
      const auto on_wait = [&, name](const std::string& sentence) {
        if (!sentence.empty()) waits[name] = sentence;
        if (waits.size() == 3) loop.stop();
      };
      held[name] = turns.wait(job, origin, {}, on_wait, [&, name] { granted += name; });
    }
  };
  ask("abJ", "one", "x");
  ask("cd", "two", "x");
  ask("O", "three", "x");
  ask("ef", "four", "y");
  ask("gh", "five", "z");
  ask("A", "six", "z");
  loop.run();
  BOOST_TEST(granted == "abcdefgh");
  BOOST_TEST(contains(waits['J'], R"(2 requests at once from the job "one" to x)"));
  BOOST_TEST(contains(waits['O'], "4 requests at once to x"));
  BOOST_TEST(contains(waits['A'], "8 requests at once to all targets"));
}

BOOST_AUTO_TEST_CASE(a_freed_turn_goes_to_the_higher_priority_before_the_longest_wait) {
  EventLoop loop;
  RequestTurns turns(loop, 4);
  std::vector<std::string> granted;
  std::vector<Pending> held;
  for (const std::string job : {"busy", "busy", "other", "new"}) {
    const Rank rank{.negated_priority = job == "new" ? -1 : 0};
    held.push_back(turns.wait(job, "x", rank, [](const std::string&) {}, [&, job] { granted.push_back(job); }));
  }
  loop.post([&] {
    held.front().reset();
    loop.post([&] { loop.stop(); });
  });
  loop.run();
  BOOST_TEST(granted == (std::vector<std::string>{"busy", "other", "new"}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
