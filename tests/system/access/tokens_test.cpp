#include <array>
#include <csignal>

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>
#include <openssl/hmac.h>

#include "connectors/client/fetch.h"
#include "http/api/webhook_signature.h"
#include "peer.h"
#include "tests/support/daemon.h"
#include "tests/support/http_target.h"

namespace tablecue::testing {
namespace {

const std::string ingest_token = "hush-ingest+1";
const std::string sales_token = "hush-sales";
const std::string read_token = "hush-read";
const std::string operate_token = "hush-operate";
const std::string signing_secret = "whsec_dGFibGVjdWUtZXhhbXBsZS1rZXktMjRi";
const std::string signing_key = "tablecue-example-key-24b";

const std::string tables = R"(
tables:
  sales.orders: {location: "s3://lake/sales/orders"}
  web.clicks: {location: "s3://lake/web/clicks"}
)";

const std::string auth = R"(
auth:
  tokens:
    - {token: hush-ingest+1, scope: ingest}
    - {token: hush-sales, scope: Ingest, tables: ["`Sales`.*", "x?"]}
    - {token: hush-read, scope: read}
    - {token: hush-operate, scope: operate}
    - {token: whsec_dGFibGVjdWUtZXhhbXBsZS1rZXktMjRi, scope: ingest, tables: [sales.orders]}
)";

Headers bearer(const std::string& token) { return {{"Authorization", "Bearer " + token}}; }

std::string base64(std::string_view bytes) {
  std::string text(bytes.size() * 2 + 5, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return text;
}

Headers signed_headers(const std::string& body, std::int64_t age_seconds = 0, const std::string& key = signing_key) {
  const std::string timestamp = std::to_string(std::time(nullptr) - age_seconds);
  const std::string text = fmt::format("msg_1.{}.{}", timestamp, body);
  std::string digest(32, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), reinterpret_cast<const unsigned char*>(text.data()),
       text.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return {{"webhook-id", "msg_1"},
          {"webhook-timestamp", timestamp},
          {"webhook-signature", "v1a,AAAA v1,AAAA v1," + base64(digest)}};
}

std::string s3_event(std::string_view folder, int version) {
  return fmt::format(R"({{"Records":[{{"eventName":"ObjectCreated:Put","s3":{{"bucket":{{"name":"lake"}},)"
                     R"("object":{{"key":"{}/_delta_log/{:020}.json","size":9,"sequencer":"{:02}"}}}}}}]}})",
                     folder, version, version);
}

std::string job_that_runs(const std::string& run) {
  return fmt::format("jobs:\n  j:\n    trigger: {{table_update: {{table_names: [sales.orders]}}}}\n    run: {}\n", run);
}

// Whatever a test does, no token may show in a reply or in the log.
struct Guarded {
  explicit Guarded(const std::string& config = tables + auth, const Environment& environment = {}) : daemon(config) {
    daemon.start(environment);
  }

  void stop() {
    BOOST_TEST(daemon.stop() == 0);
    for (const char* secret : {"hush", "dGFibGVjdWU"}) BOOST_TEST(!contains(daemon.log() + replies, secret));
  }

  Answer ask(const std::string& method, const std::string& path, Headers headers = {}, std::string body = "") {
    OutboundReply reply =
        fetch({.method = method, .url = daemon.url() + path, .headers = std::move(headers), .body = std::move(body)});
    replies += reply.body;
    for (const auto& [name, value] : reply.headers) replies += value;
    return {reply.status, std::move(reply.body), std::move(reply.headers)};
  }

  Answer feed(const Headers& headers, const std::string& body, const std::string& query = "") {
    return ask("POST", "/v1/feeds/s3" + query, headers, body);
  }

  std::string force_run() {
    const Answer answer = ask("POST", "/v1/jobs/j/runs", bearer(operate_token), R"({"full": true})");
    BOOST_TEST_REQUIRE(answer.status == 200U, answer.body);
    return std::string(answer.json().at("id").as_string());
  }

  void wait_for_state(const std::string& key, std::string_view state) {
    wait_until(state, [&] {
      return ask("GET", "/v1/runs/" + key, bearer(operate_token)).json().at("state").as_string() == state;
    });
  }

  TestDaemon daemon;
  std::string replies{};
};

std::string challenges_of(const Answer& answer) {
  std::string schemes;
  for (const auto& [name, value] : answer.headers) {
    if (name == "www-authenticate") schemes += value.substr(0, value.find(' ') + 1);
  }
  return schemes;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(tokens)

BOOST_AUTO_TEST_CASE(each_route_needs_its_scope) {
  Guarded guarded;
  const auto expect = [&](const std::string& method, const std::string& path, const std::string& entitled) {
    BOOST_TEST_CONTEXT(method << " " << path) {
      const Answer without = guarded.ask(method, path);
      BOOST_TEST(without.status == 401U);
      BOOST_TEST(contains(challenges_of(without), "Bearer"));
      for (const std::string& unknown : {read_token + "x", read_token.substr(1), signing_secret, std::string()}) {
        BOOST_TEST(guarded.ask(method, path, bearer(unknown)).status == 401U);
      }
      for (const std::string& token : {ingest_token, read_token, operate_token}) {
        const unsigned status = guarded.ask(method, path, bearer(token)).status;
        BOOST_TEST((status == 403) == (token != entitled && token != operate_token), token << " gave " << status);
        BOOST_TEST((status != 401 && status != 405 && status >= 200 && status < 500));
      }
    }
  };
  for (const char* path : {"/v1/commits", "/v1/feeds/s3", "/api/v1/lineage"}) expect("POST", path, ingest_token);
  expect("OPTIONS", "/v1/feeds/cloudevents", ingest_token);
  for (const char* path : {"tables", "tables/t", "tables/t/commits", "jobs", "jobs/j", "runs", "runs/k", "runs/k/log",
                           "runs/k/commits", "alerts", "feeds"}) {
    expect("GET", fmt::format("/v1/{}", path), read_token);
  }
  for (const char* path : {"tables/t/reset", "jobs/j/pause", "jobs/j/resume", "jobs/j/runs", "runs/k/retry",
                           "runs/k/cancel", "runs/k/resolve", "reload", "backup"}) {
    expect("POST", fmt::format("/v1/{}", path), operate_token);
  }
  BOOST_TEST(guarded.ask("GET", "/healthz").status == 200U);
  BOOST_TEST(guarded.ask("GET", "/v1/jobs", {{"Authorization", "bEARER  " + read_token}}).status == 200U);
  guarded.stop();
}

BOOST_AUTO_TEST_CASE(only_a_known_caller_learns_that_a_route_is_missing) {
  Guarded guarded;
  for (const auto& [path, status] : {std::pair{"/nowhere", 404U}, {"/v1/jobs", 405U}, {"/healthz", 405U}}) {
    BOOST_TEST(guarded.ask("POST", path).status == 401U);
    BOOST_TEST(guarded.ask("POST", path, bearer(ingest_token)).status == status);
  }
}

BOOST_AUTO_TEST_CASE(an_ingest_token_is_limited_to_its_tables) {
  Guarded guarded;
  const auto commit = [&](const std::string& body) {
    return guarded.ask("POST", "/v1/commits", bearer(sales_token), body);
  };
  const Answer mixed = commit(R"([{"table": "sales.orders", "version": 1}, {"table": "web.clicks", "version": 1}])");
  BOOST_TEST(mixed.status == 403U);
  BOOST_TEST(contains(mixed.body, "web.clicks"));
  BOOST_TEST(commit(R"({"table": "SALES.orders", "version": 1})").json().at("accepted").as_int64() == 1);
  BOOST_TEST(commit(R"({"table": "x1", "version": 1})").status == 200U);
  BOOST_TEST(commit(R"({"table": "x12", "version": 1})").status == 403U);
  BOOST_TEST(commit(R"({"table": "presales.orders", "version": 1})").status == 403U);

  BOOST_TEST(guarded.feed(bearer(sales_token), s3_event("web/clicks", 1)).json().at("ignored").as_int64() == 1);
  BOOST_TEST(guarded.feed(bearer(ingest_token), s3_event("web/clicks", 1)).json().at("accepted").as_int64() == 1);
  guarded.stop();
}

BOOST_AUTO_TEST_CASE(feeds_alone_take_the_token_in_other_places) {
  Guarded guarded;
  const std::string event = s3_event("sales/orders", 1);
  BOOST_TEST(challenges_of(guarded.feed({}, event)) == "Basic Bearer ");
  BOOST_TEST(challenges_of(guarded.ask("GET", "/v1/jobs")) == "Bearer ");
  for (const auto& [token, status] : {std::pair{ingest_token, 200U}, {read_token, 403U}, {"hush-wrong", 401U}}) {
    const std::vector<std::pair<Headers, std::string>> ways{
        {{{"Authorization", "Basic " + base64("anyone:" + token)}}, ""},
        {{{"X-API-Key", token}}, ""},
        {{}, "?access_token=" + token},
        {bearer("the.senders.own"), "?access_token=" + token}};
    for (const auto& [headers, query] : ways) {
      BOOST_TEST(guarded.feed(headers, event, query).status == status);
      BOOST_TEST(guarded.ask("POST", "/v1/commits" + query, headers).status == 401U);
      BOOST_TEST(guarded.ask("GET", "/v1/jobs" + query, headers).status == 401U);
    }
  }
  for (const std::string& broken : {std::string("Basic"), std::string("Basic %%%"), "Basic " + base64(ingest_token)}) {
    BOOST_TEST(guarded.feed({{"Authorization", broken}}, event).status == 401U);
  }
  const Headers handshake{{"WebHook-Request-Origin", "sender.test"}};
  BOOST_TEST(guarded.ask("OPTIONS", "/v1/feeds/azure?access_token=" + sales_token, handshake).status == 200U);
  guarded.stop();
}

BOOST_AUTO_TEST_CASE(a_known_signature_is_recognised) {
  Request request{.headers = {{"webhook-id", "msg_1"},
                              {"webhook-timestamp", "1767225600"},
                              {"webhook-signature", "v1,8nlp8kc5YfZugqRapfoO4iCIXnBHvlblF7aR5u21COw="}},
                  .body = R"({"a":1})"};
  BOOST_TEST(is_signed_with(request, signing_key_in(signing_secret).value()));
  for (const int age : {-301, -300, 0, 300, 301}) {
    const auto now = std::chrono::system_clock::from_time_t(1767225600 + age);
    BOOST_TEST(has_fresh_timestamp(request, now) == (std::abs(age) <= 300));
  }
  request.body += '\n';
  BOOST_TEST(!is_signed_with(request, signing_key));
}

BOOST_AUTO_TEST_CASE(a_signature_covers_the_body_as_it_was_sent) {
  Guarded guarded;
  const std::string event = s3_event("sales/orders", 1);
  BOOST_TEST(guarded.feed(signed_headers(event), event + " ").status == 401U);
  BOOST_TEST(guarded.feed(signed_headers(event, 0, "another key"), event).status == 401U);
  for (const int age : {3600, -3600}) {
    const Answer stale = guarded.feed(signed_headers(event, age), event);
    BOOST_TEST(stale.status == 401U);
    BOOST_TEST(contains(stale.error_message(), "webhook-timestamp"));
  }
  BOOST_TEST(guarded.ask("POST", "/v1/commits", signed_headers("[]"), "[]").status == 401U);

  write_file(guarded.daemon.folder() / "event", event);
  const std::string packed = run_program({"gzip", "-c", guarded.daemon.folder() / "event"}).output;
  BOOST_TEST(guarded.feed(signed_headers(event), packed).status == 401U);
  BOOST_TEST(guarded.feed(signed_headers(packed), packed).json().at("accepted").as_int64() == 1);
  BOOST_TEST(guarded.feed(signed_headers(event), event).json().at("duplicates").as_int64() == 1);
  const std::string foreign = s3_event("web/clicks", 1);
  BOOST_TEST(guarded.feed(signed_headers(foreign), foreign).json().at("ignored").as_int64() == 1);
  guarded.stop();
}

BOOST_AUTO_TEST_CASE(a_refusal_comes_before_the_body) {
  Guarded guarded;
  const auto reply_to = [&](const std::string& target, const std::string& fields) {
    Peer peer(guarded.daemon.port());
    peer.send(target + " HTTP/1.1\r\nHost: a\r\nContent-Length: 9000000\r\nExpect: 100-continue\r\n" + fields + "\r\n");
    return peer.receive_until("\r\n").substr(9, 3);
  };
  BOOST_TEST(reply_to("POST /v1/commits", "") == "401");
  BOOST_TEST(reply_to("POST /v1/commits", "Authorization: Bearer hush-read\r\n") == "403");
  BOOST_TEST(reply_to("POST /v1/commits", "Authorization: Bearer hush-sales\r\n") == "100");
  BOOST_TEST(reply_to("POST /v1/feeds/s3", "webhook-id: 1\r\nwebhook-timestamp: 1\r\nwebhook-signature: v1,A\r\n") ==
             "401");
  BOOST_TEST(reply_to("POST /v1/runs/k/resolve", "Tablecue-Callback-Token: 0\r\n") == "413");
  BOOST_TEST(reply_to("GET /healthz", "") == "413");
  BOOST_TEST(guarded.ask("GET", "/healthz", {{"Transfer-Encoding", "chunked"}}, "body").status == 413U);
  // A client that does not wait still gets to read it.
  BOOST_TEST(guarded.ask("POST", "/v1/commits", {}, std::string(std::size_t{9} << 20, ' ')).status == 401U);
}

BOOST_AUTO_TEST_CASE(a_callback_token_resolves_its_own_attempt_and_nothing_else) {
  const HttpTargetServer target;
  Guarded guarded(tables + auth +
                  job_that_runs(fmt::format("{{http: {{url: '{}', wait_for_callback: true}}}}", target.url())));
  const auto callback_of = [&](std::size_t index) -> Headers {
    wait_until("the target is called", [&] { return target.request_count() > index; });
    return {{"Tablecue-Callback-Token", target.requests()[index].header("tablecue-callback-token")}};
  };
  const auto resolve = [&](const std::string& key, const Headers& headers, const std::string& state) {
    return guarded.ask("POST", "/v1/runs/" + key + "/resolve", headers, fmt::format(R"({{"state": "{}"}})", state));
  };
  const std::string key = guarded.force_run();
  const Headers first = callback_of(0);
  const Headers wrong{{"Tablecue-Callback-Token", std::string(32, '0')}};
  const Answer stranger = resolve(key, {}, "failed");
  for (const Answer& answer : {resolve(key, wrong, "failed"), resolve(key, wrong, "nonsense"),
                               resolve("tc-0", wrong, "failed"), resolve("tc-0", first, "failed")}) {
    BOOST_TEST(answer.status == 401U);
    BOOST_TEST(answer.body == stranger.body);
    BOOST_CHECK(answer.headers.back() == stranger.headers.back());
  }
  BOOST_TEST(guarded.ask("GET", "/v1/runs/" + key, first).status == 401U);
  BOOST_TEST(guarded.ask("POST", "/v1/runs/" + key + "/cancel", first).status == 401U);
  BOOST_TEST(resolve(key, first, "failed").status == 200U);
  guarded.wait_for_state(key, "failed");

  BOOST_TEST(guarded.ask("POST", "/v1/runs/" + key + "/retry", bearer(operate_token)).status == 200U);
  const Headers second = callback_of(1);
  BOOST_TEST(resolve(key, first, "succeeded").status == 401U);
  BOOST_TEST(resolve(key, second, "succeeded").status == 200U);
  guarded.wait_for_state(key, "succeeded");
  guarded.stop();
}

BOOST_AUTO_TEST_CASE(a_reload_replaces_the_tokens_and_the_host_guard_follows) {
  Guarded guarded(tables);
  const auto status = [&](const std::string& token, const std::string& name, const std::string& value) {
    return guarded.ask("GET", "/v1/jobs", {{"Authorization", "Bearer " + token}, {name, value}}).status;
  };
  const auto expect_from_afar = [&](const std::string& token, unsigned expected) {
    BOOST_TEST(status(token, "Host", "tablecue.test") == expected);
    BOOST_TEST(status(token, "Origin", "https://sender.test") == expected);
  };
  expect_from_afar(read_token, 403);

  guarded.daemon.write_config(tables + auth);
  BOOST_TEST(guarded.ask("POST", "/v1/reload").status == 200U);
  expect_from_afar(read_token, 200);

  const std::string rotated = "auth: {tokens: [{token: hush-rotated, scope: operate}]}\n";
  guarded.daemon.write_config(rotated + "tabels: {}\n");
  BOOST_TEST(guarded.ask("POST", "/v1/reload", bearer(operate_token)).status == 400U);
  expect_from_afar("hush-rotated", 401);

  guarded.daemon.write_config(rotated);
  guarded.daemon.process().signal(SIGHUP);
  wait_until("the new token works", [&] { return status("hush-rotated", "Accept", "*/*") == 200; });
  expect_from_afar(read_token, 401);

  guarded.daemon.write_config(tables);
  BOOST_TEST(guarded.ask("POST", "/v1/reload", bearer("hush-rotated")).status == 200U);
  expect_from_afar("hush-rotated", 403);
  BOOST_TEST(guarded.ask("GET", "/v1/jobs").status == 200U);
  guarded.stop();
}

BOOST_AUTO_TEST_CASE(commands_inherit_no_secret_unless_their_job_passes_it) {
  const HttpTargetServer store([](const ReceivedRequest&) { return TargetReply{.status = 404}; });
  const auto config_with = [&](const std::string& variable) {
    return fmt::format(R"(
auth: {{tokens: [{{token: hush-operate, scope: operate}}, {{token: "${{env.{1}}}", scope: read}}]}}
stores: {{"s3://unused": {{endpoint: "{0}", region: r, access_key: "${{env.KEY_ID}}", secret_key: "${{env.KEY}}"}}}}
catalogs: {{unused: {{url: "{0}", token: "${{env.CATALOG}}"}}}}
tables: {{sales.orders: {{}}}}
)",
                       store.url(""), variable) +
           job_that_runs(R"({command: 'cat /proc/$PPID/environ > shim; env > seen', env: {PASSED: "${env.KEY}"}})");
  };
  Guarded guarded(config_with("OLD"), {{"OLD", "hush-old-one\n"},
                                       {"NEW", "hush-new-one"},
                                       {"COPY", operate_token},
                                       {"KEY_ID", "hush-key-id"},
                                       {"KEY", "hush-store"},
                                       {"CATALOG", "hush-catalog"},
                                       {"PLAIN", "kept"}});
  guarded.daemon.write_config(config_with("NEW"));
  BOOST_TEST(guarded.ask("POST", "/v1/reload", bearer(operate_token)).status == 200U);
  guarded.wait_for_state(guarded.force_run(), "succeeded");

  std::string seen = read_file(guarded.daemon.folder() / "seen");
  const std::string passed = "PASSED=hush-store\n";
  BOOST_TEST(contains(seen, "PLAIN=kept\n"));
  BOOST_TEST_REQUIRE(contains(seen, passed));
  seen.erase(seen.find(passed), passed.size());
  const std::string shim = read_file(guarded.daemon.folder() / "shim");
  BOOST_TEST(contains(shim, "PLAIN=kept"));
  for (const char* secret : {"hush-old", "hush-new", "hush-operate", "hush-key-id", "hush-store", "hush-catalog"}) {
    BOOST_TEST(!contains(seen + shim, secret), secret << " is inherited");
  }
  guarded.stop();
}

BOOST_AUTO_TEST_CASE(the_command_line_sends_its_token) {
  const Guarded guarded;
  const auto jobs = [&](const std::string& token) {
    return run_program({built_path("tablecue"), "jobs", "--url", guarded.daemon.url()}, {{"TABLECUE_TOKEN", token}});
  };
  BOOST_TEST(jobs(read_token + "\n").status == 0);
  BOOST_TEST(contains(jobs("").errors, "Set TABLECUE_TOKEN"));
  BOOST_TEST(contains(jobs(ingest_token).errors, "needs read or operate"));
  const Finished unknown = jobs("hush-wrong");
  BOOST_TEST(unknown.status == 1);
  BOOST_TEST((contains(unknown.errors, "does not know the token") && !contains(unknown.errors, "hush")));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
