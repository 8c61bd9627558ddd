// What callers of the API send, apart from commits and events.

#include "app/daemon/simulate_request.h"
#include "app/simulate/memory_journal.h"
#include "base/encoding.h"
#include "http/api/arguments.h"
#include "http/api/auth.h"
#include "http/api/job_index.h"
#include "http/api/webhook_signature.h"
#include "http/server/request_reader.h"
#include "tests/fuzz/topics.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

// Those before the first fault. Which fault it is, and how soon it shows, may depend on the pieces.
std::vector<Request> requests_in(std::string_view bytes, std::size_t piece_bytes) {
  Budget budget(std::size_t{1} << 20);
  Charge charge(budget);
  RequestReader reader(charge, [](Request&) { return BodyPolicy{.max_body_bytes = 1000}; });
  std::vector<Request> requests;
  try {
    is_accepted([&] {
      std::string unused;
      for (std::size_t at = 0; at < bytes.size(); at += piece_bytes) {
        unused += bytes.substr(at, piece_bytes);
        for (unused.erase(0, reader.put(unused)); reader.whole(); unused.erase(0, reader.put(unused))) {
          requests.push_back(reader.take());
          reader.reset();
        }
      }
    });
  } catch (const ProtocolError& error) {
    INVARIANT((error.status() == 415 || error.status() == 431) && is_one_clean_line(error.what()));
  }
  return requests;
}

bool check_http(std::string_view bytes) {
  const std::vector<Request> whole = requests_in(bytes, bytes.size());
  const auto parts = [](const Request& it) { return std::tie(it.method, it.path, it.query, it.headers, it.body); };
  for (const std::size_t piece_bytes : {std::size_t{1}, 2 + (bytes.size() % 61)})
    INVARIANT(std::ranges::equal(whole, requests_in(bytes, piece_bytes), {}, parts, parts));
  for (const Request& request : whole) {
    INVARIANT(request.body.size() <= 1000 && request.headers.size() <= max_header_fields);
    for (const auto& [name, value] : request.headers)
      INVARIANT(name == ascii_lower(name) && (name + value).find_first_of("\r\n") == std::string::npos);
  }
  return !whole.empty();
}

bool check_authorization(std::string_view value) {
  static const Authority authority({{.token = "to-ingest", .scope = TokenSpec::Scope::ingest}});
  const auto admits = [&](Access (*access_to)(const Request&)) {
    Request request{.headers = {{"authorization", std::string(value)}}};
    try {
      return is_accepted([&] { authority.admit(request, access_to); });
    } catch (const Denial& denial) {
      INVARIANT(denial.response().status == 401 && !request.caller.has_value());
      return false;
    }
  };
  const bool as_bearer = admits([](const Request&) { return Access::ingest; });
  const bool as_feed = admits([](const Request&) { return Access::feed; });
  const std::string_view credential = trimmed(value.substr(value.find(' ') + 1));
  INVARIANT(as_bearer == (ascii_lower(value).starts_with("bearer ") && credential == "to-ingest"));
  INVARIANT(as_feed == as_bearer || (as_feed && base64_decoded(credential).value().ends_with(":to-ingest")));
  return as_feed;
}

// The id, the timestamp and the signatures on a line each, and then the body.
bool check_signature(std::string_view text) {
  constexpr std::int64_t now = 1'767'258'000;
  Request request;
  for (const char* name : {"webhook-id", "webhook-timestamp", "webhook-signature"})
    request.headers.emplace_back(name, take_line(text));
  request.body = text;
  const auto sent = to_number(request.header("webhook-timestamp"));
  INVARIANT(has_fresh_timestamp(request, std::chrono::sys_seconds(std::chrono::seconds(now))) ==
            (sent >= now - 300 && sent <= now + 300));
  if (!is_signed_with(request, "key")) return false;
  INVARIANT(request.header("webhook-id") == "m1" && sent == now && text == R"({"n": 1})");
  INVARIANT(claims_signature(request) && !is_signed_with(request, "another key"));
  return true;
}

bool check_page_token(std::string_view text) {
  const PageRequest page{.token = std::string(text)};
  INVARIANT(name_in_token(token_for_name(text)) == text);
  const std::array lists{
      is_accepted([&] { INVARIANT(token_for_name(name_in_token(page.token)) == text); }),
      is_accepted([&] { INVARIANT(offset_in_token(page.token) == to_number<std::size_t>(text).value_or(0)); }),
      is_accepted([&] { INVARIANT(list_runs(MemoryDisk{}, {}, page).next_token.empty()); }),
      is_accepted([&] { INVARIANT(JobIndex().job_list()->names({.by_worst = true}, page).items.empty()); })};
  return std::ranges::count(lists, true) > 0;
}

bool check_act_body(std::string_view text) {
  return is_accepted([&] {
    const Body body(Request{.body = std::string(text)});
    body.allow_only({"reason", "force", "where"});
    body.flag("force");
    const std::string reason = body.text("reason", 20).value_or("");
    INVARIANT(reason.size() <= 20 && valid_utf8(reason) == reason);
    if (const auto where = body.object("where")) {
      for (const std::string& value : where->values("day", 10)) INVARIANT(valid_utf8(value) == value);
    }
  });
}

// Ends a simulation where its request has been read. A replay of years of ticks may rightly take half a minute.
struct UnreadHistory final : Reader {
  struct Reached {};

  std::optional<std::string> get(const std::string&) const override { throw Reached{}; }
  std::unique_ptr<KeyIterator> iterate(const std::string&) const override { throw Reached{}; }
};

bool check_simulate_body(std::string_view text) {
  const OneSecret secret;
  try {
    simulate_request(std::string(text), UnreadHistory{});
  } catch (const UnreadHistory::Reached&) {
    return true;
  } catch (const Refusal& refusal) {
    const std::string_view message = refusal.what();  // A line for each mistake.
    INVARIANT(refusal.kind() == Refusal::Kind::bad_input && !message.empty() && valid_utf8(message) == message);
    INVARIANT(!OneSecret::is_leaked(message, text));
    return false;
  }
  throw std::logic_error("the history was not read");
}

const std::vector<std::string> simulate_bodies{
    R"({"config": "tables: {a: {}}\njobs: {j: {trigger: {table_update: {table_names: [a]}}, run: {command: [x]}}}", )"
    R"("since": "2026-01-01", "until": "2026-01-02T09:00:00+01:00", "job": "j", "fail": ["j"], "run_seconds": 1.5, )"
    R"("limit": 3})",
    R"({"job": null, "config": "instance: i\nretention_days: 7\nlisten: 0.0.0.0:1\npools: {p: {slots: 1}}\n)"
    R"(tables: {a: {catalog: c, name_in_catalog: s.a}, b: {probe: [x]}}\nviews: {v: {depends_on: [a, b]}}\njobs:\n)"
    R"(  j: &j {trigger: {table_update: {table_names: [v]}}, pool: p, parameters: {n: 1}}\n)"
    R"(  k: {<<: *j, trigger: {schedule: {cron: '0 2 * * *'}}}"})"};

std::vector<std::string> http_requests() {
  using namespace std::string_literals;
  return {"GET /v1/jobs/a%2Fb/?limit=5&search=x+y HTTP/1.1\r\nHost: a\r\n\r\n\r\nHEAD / HTTP/1.0\r\n\r\n",
          "POST /v1/commits HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n{}",
          "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1;x=y\r\n{\r\n1\r\n}\r\n0\r\nA: b\r\n\r\n",
          "POST / HTTP/1.1\r\nHost: a\r\nContent-Encoding: gzip\r\nContent-Length: 22\r\n\r\n"
          "\x1f\x8b\x08\0\0\0\0\0\0\x03\xab\xae\x05\0\x43\xbf\xa6\xa3\x02\0\0\0"s};
}

}  // namespace

std::vector<FuzzTarget> request_targets() {
  return {{"http-request", check_http, http_requests()},
          {"authorization", check_authorization, {"bearer  to-ingest", basic_authorization("some-user", "to-ingest")}},
          {"webhook-signature",
           check_signature,
           {"m1\n1767258000\nv1a,AAAA v1,mmDGZLY5nf9xMLuC3oOFfUrZzB0Hsy4CZPSr4kDvYW0=\n{\"n\": 1}"}},
          {"page-token", check_page_token, {"6a6f62", "26a6f62", "100", "17-2-0"}},
          {"simulate-body", check_simulate_body, simulate_bodies, 1000},
          {"act-body",
           check_act_body,
           {R"({"reason": "caf\u00e9", "force": true, "where": {"day": ["a", 1]}, "x": null})"}}};
}

}  // namespace tablecue::testing
