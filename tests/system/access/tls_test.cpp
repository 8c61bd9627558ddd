#include <csignal>

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>
#include <openssl/prov_ssl.h>

#include "certificates.h"
#include "connectors/client/fetch.h"
#include "peer.h"
#include "tests/support/daemon.h"

namespace tablecue::testing {
namespace {

const std::string tls = "tls: {certificate: server.crt, key: server.key}\n";
const std::string health = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";

struct Secure {
  explicit Secure(const std::string& more = "") : daemon(tls + more) {
    write_file(ca_file(), authority.certificate);
    install(make_server_pair(authority));
    daemon.start();
  }

  std::string ca_file() const { return daemon.folder() / "ca.crt"; }

  void install(const KeyPair& pair) const {
    write_file(daemon.folder() / "server.crt", pair.certificate);
    write_file(daemon.folder() / "server.key", pair.key);
  }

  OutboundReply ask(const std::string& method, const std::string& path, std::string body = "",
                    Headers headers = {}) const {
    return fetch({.method = method,
                  .url = daemon.url() + path,
                  .headers = std::move(headers),
                  .body = std::move(body),
                  .outbound = {.ca_file = ca_file()}});
  }

  KeyPair authority{make_authority("first")};
  TestDaemon daemon;
};

std::size_t count_of(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

Finished check(const TemporaryFolder& folder, const std::string& config) {
  write_file(folder / "t.yaml", config);
  return run_program({built_path("tablecue"), "check", "--config", folder / "t.yaml"});
}

}  // namespace

BOOST_AUTO_TEST_SUITE(https)

BOOST_AUTO_TEST_CASE(carries_large_requests_and_replies) {
  Secure secure(R"(
tables: {t: {}}
jobs: {j: {trigger: {table_update: {table_names: [t]}}, run: {command: [seq, "400000"]}}}
)");
  BOOST_TEST(secure.daemon.url().starts_with("https://127.0.0.1:"));
  std::string lines;
  for (int version = 0; version < 5000; ++version) {
    lines += fmt::format("{{\"table\": \"t\", \"version\": {}{:500}}}\n", version, "");
  }
  BOOST_TEST(contains(secure.ask("POST", "/v1/commits", lines).body, "\"accepted\":5000"));
  std::string runs;
  wait_until("the run ends", [&] { return contains(runs = secure.ask("GET", "/v1/runs").body, "succeeded"); });
  std::string expected;
  for (int number = 1; number <= 400'000; ++number) expected += fmt::format("{}\n", number);
  BOOST_CHECK(secure.ask("GET", "/v1/runs/" + runs.substr(runs.find("tc-"), 35) + "/log").body == expected);

  BOOST_TEST(secure.ask("POST", "/v1/commits", std::string(17 << 20, ' ')).status == 413U);
  BOOST_TEST(secure.ask("GET", "/v1/jobs", "", {{"Origin", secure.daemon.url()}}).status == 200U);
  BOOST_TEST(secure.ask("GET", "/v1/jobs", "", {{"Origin", "http" + secure.daemon.url().substr(5)}}).status == 403U);
}

BOOST_AUTO_TEST_CASE(speaks_versions_from_1_2_up) {
  const Secure secure;
  BOOST_TEST(Peer(secure.daemon.port()).shake_hands(TLS1_1_VERSION) == "tlsv1 alert protocol version");
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    Peer peer(secure.daemon.port());
    BOOST_TEST_REQUIRE(peer.shake_hands(version) == "");
    for (const char byte : health) peer.send({&byte, 1});
    BOOST_TEST(peer.receive_until("}\n").starts_with("HTTP/1.1 200"));

    peer.send("POST /v1/commits HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n");
    BOOST_TEST(peer.receive_until("\r\n\r\n").starts_with("HTTP/1.1 100"));
    std::string pipelined = "[]";
    for (int count = 0; count < 500; ++count) pipelined += health;
    peer.send(pipelined + "GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    BOOST_TEST(count_of(peer.receive_all(), "HTTP/1.1 200") == 502U);
  }
}

BOOST_AUTO_TEST_CASE(refuses_what_is_not_tls) {
  const Secure secure;
  const OutboundReply plain = fetch({.url = "http" + secure.daemon.url().substr(5) + "/healthz"});
  BOOST_TEST(plain.status == 400U);
  BOOST_TEST(contains(plain.body, "https://"));
  Peer garbled(secure.daemon.port());
  garbled.send("\x16\x03\x01\xff\xff and so on");
  BOOST_TEST(!contains(garbled.receive_all(), "HTTP"));
  BOOST_TEST(secure.ask("GET", "/healthz").status == 200U);
}

BOOST_AUTO_TEST_CASE(a_handshake_has_the_deadline_of_a_request) {
  const Secure secure("limits: {request_timeout_seconds: 0.2, idle_timeout_seconds: 3600}");
  Peer silent(secure.daemon.port());
  Peer stalled(secure.daemon.port());
  stalled.send("\x16\x03\x01");
  BOOST_TEST(silent.receive_all() == "");
  BOOST_TEST(stalled.receive_all() == "");
}

BOOST_AUTO_TEST_CASE(a_handshake_counts_toward_the_cap_and_holds_up_no_stop) {
  Secure secure("limits: {max_connections: 1}");
  {
    Peer stalled(secure.daemon.port());
    stalled.send("\x16\x03\x01");
    BOOST_TEST(secure.ask("GET", "/healthz").status == 503U);
  }
  wait_until("there is room again", [&] { return secure.ask("GET", "/healthz").status == 200; });
  Peer stalled(secure.daemon.port());
  stalled.send("\x16\x03\x01");
  BOOST_TEST(secure.daemon.stop() == 0);
  BOOST_TEST(!contains(secure.daemon.log(), "did not finish in time"));
}

BOOST_AUTO_TEST_CASE(a_reload_brings_in_a_new_certificate) {
  Secure secure;
  Peer earlier(secure.daemon.port());
  BOOST_TEST_REQUIRE(earlier.shake_hands(TLS1_3_VERSION) == "");
  const KeyPair second = make_authority("second");
  secure.install(make_server_pair(second));
  BOOST_TEST(secure.ask("POST", "/v1/reload").status == 200U);
  BOOST_TEST(secure.ask("GET", "/healthz").status == 0U);
  write_file(secure.ca_file(), second.certificate);
  BOOST_TEST(secure.ask("GET", "/healthz").status == 200U);

  secure.install(make_server_pair(secure.authority));
  write_file(secure.ca_file(), secure.authority.certificate);
  secure.daemon.process().signal(SIGHUP);
  wait_until("the third certificate is served", [&] { return secure.ask("GET", "/healthz").status == 200; });
  earlier.send(health);
  BOOST_TEST(earlier.receive_until("}\n").starts_with("HTTP/1.1 200"));
}

BOOST_AUTO_TEST_CASE(a_bad_pair_refuses_the_check_the_reload_and_the_start) {
  Secure secure;
  const KeyPair good = make_server_pair(secure.authority);
  secure.daemon.write_config(tls + "tables: {t: {}}\nauth: {tokens: [{token: hush-operate, scope: operate}]}");
  for (const auto& [pair, cause] : {std::pair{KeyPair{good.certificate, secure.authority.key}, "does not belong"},
                                    {KeyPair{"", good.key}, "tls.certificate"},
                                    {KeyPair{good.key, good.certificate}, "is not a private key"},
                                    {KeyPair{good.certificate, with_passphrase(good.key)}, "passphrase"}}) {
    secure.install(pair);
    const OutboundReply reload = secure.ask("POST", "/v1/reload");
    BOOST_TEST((reload.status == 400 && contains(reload.body, cause)), reload.body);
    BOOST_TEST(secure.ask("GET", "/v1/tables/t").status == 404U);
    const Finished checked = secure.daemon.command({"check", "--config", secure.daemon.config_file()});
    BOOST_TEST((checked.status == 1 && contains(checked.errors, cause)), checked.errors);
  }
  std::filesystem::remove(secure.daemon.folder() / "server.key");
  BOOST_TEST(!secure.daemon.try_start());
  BOOST_TEST(contains(secure.daemon.log(), "server.key\" cannot be read"), secure.daemon.log());
}

BOOST_AUTO_TEST_CASE(switching_it_on_or_off_needs_a_restart) {
  Secure secure;
  secure.daemon.write_config("");
  BOOST_TEST(contains(secure.ask("POST", "/v1/reload").body, "needs a restart"));
  secure.daemon.start();
  secure.daemon.write_config(tls);
  BOOST_TEST(contains(secure.daemon.post("/v1/reload").body, "needs a restart"));
}

BOOST_AUTO_TEST_CASE(the_command_line_trusts_a_named_authority) {
  const Secure secure;
  const Finished untrusted = secure.daemon.command({"jobs"});
  BOOST_TEST((untrusted.status == 1 && contains(untrusted.errors, "--ca-file")), untrusted.errors);
  BOOST_TEST(secure.daemon.command({"jobs", "--ca-file", secure.ca_file()}).status == 0);
  const Environment environment{{"TABLECUE_URL", secure.daemon.url()}, {"TABLECUE_CA_FILE", secure.ca_file()}};
  BOOST_TEST(run_program({built_path("tablecue"), "reload"}, environment).status == 0);
  const Finished missing = secure.daemon.command({"jobs", "--ca-file", "missing.crt"});
  BOOST_TEST((missing.status == 1 && contains(missing.errors, "missing.crt")), missing.errors);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(checking)

BOOST_AUTO_TEST_CASE(listening_beyond_loopback_needs_tokens_and_wants_tls) {
  const TemporaryFolder folder;
  const KeyPair pair = make_server_pair(make_authority("first"));
  write_file(folder / "server.crt", pair.certificate);
  write_file(folder / "server.key", pair.key);
  const std::string auth = "auth: {tokens: [{token: hush-operate, scope: operate}]}\n";
  for (const char* host : {"0.0.0.0", "[::]", "192.0.2.1"}) {
    const std::string listen = fmt::format("listen: '{}:8470'\n", host);
    for (const std::string& config : {listen, listen + tls}) {
      const Finished refused = check(folder, config);
      BOOST_TEST((refused.status == 1 && contains(refused.errors, "loopback only")), refused.errors);
    }
    const Finished plain = check(folder, listen + auth);
    BOOST_TEST((plain.status == 0 && contains(plain.errors, "without TLS")), plain.errors);
    BOOST_TEST(check(folder, fmt::format("{}{}{}", listen, auth, tls)).errors == "");
  }
  for (const char* host : {"127.0.0.2", "[0::1]", "LocalHost"}) {
    BOOST_TEST(check(folder, fmt::format("listen: '{}:8470'\n", host)).errors == "");
  }
}

BOOST_AUTO_TEST_CASE(warns_of_an_expired_certificate) {
  const TemporaryFolder folder;
  const KeyPair pair = make_server_pair(make_authority("first"), -1);
  write_file(folder / "both.pem", "\uFEFF" + pair.key + pair.certificate);
  const Finished checked = check(folder, "tls: {certificate: both.pem, key: both.pem}");
  BOOST_TEST((checked.status == 0 && contains(checked.errors, "has expired")), checked.errors);
}

BOOST_AUTO_TEST_CASE(names_each_mistake_and_shows_no_token) {
  const TemporaryFolder folder;
  const auto refused = [&](const std::string& config, std::string_view cause) {
    const Finished checked = check(folder, config);
    BOOST_TEST((checked.status == 1 && contains(checked.errors, "t.yaml:1:") && contains(checked.errors, cause) &&
                !contains(checked.errors, "hush")),
               config << " gave " << checked.errors);
  };
  for (const auto& [tokens, cause] :
       {std::pair{"[]", "one or more"},
        {"hush-token", "must be a list"},
        {"[hush-token]", "must be a map"},
        {"[{hush-token: read}]", "unknown key"},
        {"[{tokne: hush-token, scope: read}]", "Did you mean \"token\""},
        {"[{token: '', scope: read}]", "is empty"},
        {"[{token: hush, scope: read}]", "too short"},
        {"[{token: hush token, scope: read}]", "holds a space"},
        {"[{token: !hush-token , scope: read}]", "in quotes"},
        {"[{token: *hush-token , scope: read}]", "not valid YAML"},
        {"[{token: hush-token, scope: read}, {token: ' hush-token', scope: ingest}]", "is repeated"},
        {"[{token: hush-token}]", "needs scope"},
        {"[{token: read, scope: hush-token}]", "ingest, read or operate"},
        {"[{token: hush-token, scope: read, tables: [a]}]", "ingest only"},
        {"[{token: hush-token, scope: ingest, tables: []}]", "leave it out"},
        {"[{token: whsec_hush-is-not-base64!, scope: ingest}]", "base64"},
        {"[{token: whsec_hushhushhushhush, scope: read}]", "must be ingest"}}) {
    refused(fmt::format("auth: {{tokens: {}}}", tokens), cause);
  }
  refused("auth: hush-token", "must be a map");
  refused("auth:", "needs tokens");
  refused("tls: {certificate: a.crt}", "needs key");
  refused("tls: {certificate: a.crt, key: '-----BEGIN PRIVATE KEY----- hush'}", "not its contents");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
