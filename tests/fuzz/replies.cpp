// What other servers answer: engines, catalogs, Azure's store, proxies, webhooks and the issuers of credentials; and
// what commands print and key files hold. For a server, an input has a line for each reply, as serve_replies takes
// them.

#include <algorithm>
#include <mutex>

#include <boost/json/parse.hpp>

#include "base/encoding.h"
#include "connectors/alerts/webhook.h"
#include "connectors/catalogs/catalog.h"
#include "connectors/client/http_client.h"
#include "connectors/client/proxy.h"
#include "connectors/credentials/issuers.h"
#include "connectors/formats/formats.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"
#include "connectors/targets/engines/engine.h"
#include "tests/fuzz/topics.h"
#include "tests/support/http_target.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

TargetReply take_reply(std::string_view& replies) {
  if (replies.empty()) return {.status = 500};
  const std::string line = take_line(replies);
  for (const unsigned status : {400, 401, 403, 404, 409, 429}) {
    if (line.starts_with(fmt::format("{} ", status))) return {.status = status, .body = line.substr(4)};
  }
  return {.body = line};
}

// Whether the engine makes sense of the replies.
bool follow_engine(engines::Next next, std::string_view replies) {
  using enum engines::Finding::Kind;
  bool has_json = false;
  for (int calls = 1; next.call; ++calls) {
    const engines::Call call = *next.call;
    INVARIANT(calls <= 3 && call.path.starts_with('/') && is_word(call.path, "/-._~%?&="));
    INVARIANT(call.body.empty() || engines::Reply(200, call.body).is_json());
    const TargetReply sent = take_reply(replies);
    const engines::Reply reply(sent.status, sent.body);
    has_json = has_json || reply.is_json();
    next = call.then(reply);
  }
  const engines::Finding& found = next.finding;
  INVARIANT(found.settle >= Duration::zero() && found.settle <= std::chrono::hours(1));
  if (found.kind == succeeded || found.kind == failed || found.kind == cancelled) INVARIANT(!found.id.empty());
  if (found.kind == obstacle || found.kind == refused) return false;
  INVARIANT(has_json);  // A proxy's page says nothing about a run.
  return true;
}

bool check_engine(EngineTarget::Kind kind, std::string_view replies) {
  const TextMap settings{
      {"dag_id", "d"}, {"conf", "params"}, {"deployment", "f/d"}, {"job_id", "1"}, {"task_queue", "q"}};
  const Attempt attempt{.target = EngineTarget{kind, "https://example.com", settings, "{}"},
                        .document = "{}",
                        .idempotency_key = "tc-1",
                        .parameters = {{"p", "1"}}};
  const auto engine = engines::make_engine(attempt);
  follow_engine(engine->stop("7"), replies);  // Any JSON will do for this one.
  bool is_taken = false;
  for (const engines::Next& question : {engine->start(), engine->poll("7"), engine->poll(""), engine->check()})
    is_taken = follow_engine(question, replies) || is_taken;
  return is_taken;
}

bool has_no_fault(const auto& ask) try {
  ask();
  return true;
} catch (const ReadFault& fault) {
  INVARIANT(fault.status() != Reading::Status::ok && is_one_clean_line(fault.what()));
  return false;
}

// The first line is the question. Nothing here may follow a location or an endpoint that a reply names.
bool check_catalog(CatalogSpec::Kind kind, std::string_view text) {
  const std::string question = take_line(text);
  const CatalogSpec spec{.url = serve_replies(text), .kind = kind};
  const Caller caller;
  const auto catalog = open_catalog(spec, caller, Duration::zero());
  const FoundTable known{.name_in_catalog = "c.s.t", .id = "1", .location = "s3://lake/t"};
  const auto check_found = [](const FoundTable& table) {
    INVARIANT(table.refusal.empty() || is_one_clean_line(table.refusal));
    INVARIANT(!table.location.empty() || !table.refusal.empty() || table.is_view() ||
              table.format == TableFormat::iceberg);
    INVARIANT(!has_control_character(table.location));
  };
  return has_no_fault([&] {
    if (question == "list") {
      catalog->list(std::array{std::string("*")}, check_found);
    } else if (question == "credential") {
      catalog->open_files(known, known.location, nullptr);  // The store is not used.
    } else if (question == "commits") {
      for (const auto& [version, file] : catalog->ratified_commits(known).staged)
        INVARIANT(version >= 0 && !file.name.empty() && !contains(file.name, "/"));
    } else {
      check_found(catalog->describe(known.name_in_catalog));
    }
  });
}

bool check_azure_reply(std::string_view replies) {
  const StoreAccess access{.endpoint = serve_replies(replies), .credential = [](const SharedCredential& refused) {
                             return refused ? refused : std::make_shared<const Credential>();
                           }};
  return has_no_fault([&] {
    const Listing listing = open_azure_store(access, "abfss://c@a/t", {})->list({.after = "a", .recursive = true});
    INVARIANT(std::ranges::is_sorted(listing.files, {}, &StoredFile::name));
    for (const StoredFile& file : listing.files) INVARIANT(file.name > "a" && !contains(file.tag, "\""));
  });
}

// What goes into a header must not be able to end it.
bool has_sound_keys(const CredentialSpec& spec, const Caller& caller) {
  return has_no_fault([&] {
    const Credential keys = issue_aws_credential({spec, "us-east-1", {}, caller});
    INVARIANT(!keys.secret_key.empty() && is_one_clean_line(keys.access_key) &&
              !has_control_character(keys.session_token));
  });
}

// Stands in for a command, so that none is run.
Caller printing(std::string_view text) {
  return {.run_query = [text](const QueryCommand&, const std::stop_token&) { return std::string(text); }};
}

bool check_probe_output(std::string_view text) {
  const auto table = std::make_shared<const TableSpec>(TableSpec{.probe = std::make_shared<const QueryCommand>()});
  return has_no_fault([&] {
    Reading first;
    Reading second;
    read_probe({{table}, printing(text)}, first);
    read_probe({{table, first.cursor}, printing(text)}, second);
    for (const auto& commit : first.commits)
      INVARIANT(commit.id.size() <= max_name_bytes && valid_utf8(commit.id) == commit.id);
    INVARIANT(second.commits.empty() && second.cursor == first.cursor);
  });
}

bool check_printed_keys(std::string_view text) {
  return has_sound_keys({.kind = CredentialSpec::Kind::command}, printing(text));
}

bool check_sts_reply(std::string_view replies) {
  const TextMap settings{
      {"access_key", "a"}, {"secret_key", "s"}, {"role_arn", "r"}, {"token_url", serve_replies(replies)}};
  return has_sound_keys({CredentialSpec::Kind::keys, settings}, {});
}

bool check_bearer(std::string_view text) {
  return has_no_fault([&] {
    const std::string token = parse_bearer(text).bearer;
    INVARIANT(is_one_clean_line(token) && !contains(token, " ") && parse_bearer(token).bearer == token);
  });
}

// A token, the role's name, and then its keys.
bool check_instance_role(std::string_view replies) {
  return has_sound_keys({CredentialSpec::Kind::instance_role, {{"instance_role", serve_replies(replies)}}}, {});
}

// Whether it is a token or a refusal. Catalogs, the mail server and Google read an OAuth2 reply with the same code.
bool check_login(std::string_view replies) try {
  const CredentialSpec spec{CredentialSpec::Kind::client_secret, {{"token_url", serve_replies(replies)}}};
  const Credential token = issue_azure_credential({spec, "", {}, {}});
  INVARIANT(is_one_clean_line(token.bearer) && !contains(token.bearer, " "));
  INVARIANT(token.expires.value_or(WallTime{}) >= WallTime{});
  return true;
} catch (const ReadFault& fault) {
  INVARIANT(is_one_clean_line(fault.what()));
  return fault.status() == Reading::Status::forbidden;
}

bool check_printed_azure_credential(std::string_view text) {
  return has_no_fault([&] {
    const Credential printed =
        issue_azure_credential({{.kind = CredentialSpec::Kind::command}, "", {}, printing(text)});
    INVARIANT(printed.sas.empty() ? is_one_clean_line(printed.bearer)
                                  : printed.bearer.empty() && contains(text, printed.sas));
  });
}

// The request is not sent. No text of the file may add to what the assertion claims.
bool check_service_account(std::string_view text) {
  return has_no_fault([&] {
    const OutboundRequest request = service_account_request({{}, "", {}, {}}, text);
    TextMap fields = decode_fields(request.body + '&');
    std::string assertion = fields["assertion"];
    INVARIANT(fields.size() == 2 && is_word(assertion, "-_.") && std::ranges::count(assertion, '.') == 2);
    std::ranges::replace(assertion, '-', '+');
    std::ranges::replace(assertion, '_', '/');
    std::ranges::replace(assertion, '.', '\n');
    std::string_view parts = assertion;
    const auto next_part = [&] {
      std::string part = take_line(parts);
      part.append((4 - (part.size() % 4)) % 4, '=');
      return boost::json::parse(base64_decoded(part).value()).as_object();
    };
    const boost::json::object header = next_part();
    const boost::json::object claims = next_part();
    INVARIANT(header.size() == 3 && header.at("alg") == "RS256" && !parts.empty());
    INVARIANT(claims.size() == 5 && std::string_view(claims.at("aud").as_string()) == request.url);
  });
}

bool check_retry_after(std::string_view text) {
  constexpr std::int64_t day = 86'400;
  const std::int64_t seconds = retry_after({.headers = {{"retry-after", std::string(text)}}}).count();
  INVARIANT(seconds >= 0 && seconds <= day);
  if (const auto number = to_number(text)) INVARIANT(seconds == std::clamp<std::int64_t>(*number, 0, day));
  return seconds > 0;
}

// The status, the status line, and the values of three headers, on a line each.
bool check_proxy_reply(std::string_view text) {
  OutboundReply reply{.status = to_number<unsigned>(take_line(text)).value_or(0)};
  const std::string status_line = take_line(text);
  for (const char* name : {"server", "proxy-status", "x-squid-error"})
    reply.headers.emplace_back(name, take_line(text));
  const std::string why = proxy_refusal(reply, status_line);
  if (why.empty()) return false;
  // A request that a proxy has refused is sent again, so no other answer may pass for a refusal.
  INVARIANT(reply.status == 401 || reply.status == 403 || reply.status == 407 || reply.status / 100 == 5);
  INVARIANT(is_one_clean_line(why) && why.ends_with(fmt::format("(HTTP {})", reply.status)));
  return true;
}

// Whether it is a refusal that gives a reason. Teams is the one recipient whose 200 has a text to read.
bool check_webhook_reply(std::string_view text) {
  static const Recipient recipient{
      .is_webhook = true,
      .address = "https://example.com/hook/key-of-the-hook",
      .webhook = std::make_shared<const WebhookSpec>(WebhookSpec{.format = WebhookSpec::Format::teams})};
  const TargetReply sent = take_reply(text);
  const SendResult result = result_of({.status = sent.status, .body = sent.body + std::string(text)}, recipient);
  INVARIANT(sent.status == 200 || !result.error.empty());
  if (result.reason.empty()) return false;
  INVARIANT(is_one_clean_line(result.described()) && result.reason.size() <= 300);
  INVARIANT(!contains(result.reason, "key-of-the-hook"));
  return true;
}

const std::vector<std::string> airflow_replies{
    R"({"dag_id": "d", "params": {"p": {"value": 2, "schema": {"type": ["integer", "null"]}}}}
409 {"detail": [{"msg": "exists"}]}
{"state": "success"})",
    R"({"state": "failed", "start_date": "2026-01-01"})"};

const std::vector<std::string> temporal_replies{
    R"({"workflowExecutionInfo": {"status": "WORKFLOW_EXECUTION_STATUS_FAILED", "historyLength": "5"}, )"
    R"("pendingActivities": [{"lastStartedTime": "t", "activityOptions": {"heartbeatTimeout": "1.5s"}}]}
{"history": {"events": []}})",
    R"(409 {"code": 6})", "{\"namespaceInfo\": {}}\n{\"pollers\": [{}]}"};

const std::vector<std::string> prefect_replies{
    R"({"id": "a", "parameter_openapi_schema": {"properties": {"p": {"anyOf": [{"type": "integer"}]}, "tablecue_run": {}}}}
{"id": "b", "state_type": "COMPLETED"})",
    R"([{"id": "b", "state_type": "CRASHED", "state": {"message": "lost"}}])"};

const std::vector<std::string> databricks_replies{
    R"({"run_id": 7, "job_id": 1, "settings": {"triggers": [{"pause_status": "PAUSED"}]}})",
    R"({"state": {"life_cycle_state": "TERMINATED", "result_state": "FAILED"}, "tasks": [{"status": {"state": "RUNNING"}}]})",
    R"(400 {"error_code": "INVALID_PARAMETER_VALUE", "message": "Run 7 does not exist"})"};

const std::vector<std::string> kubernetes_replies{
    R"({"metadata": {"name": "tc-1"}, "status": {"conditions": [{"type": "Failed", "status": "True"}], "terminating": 1}}
{"items": []})",
    R"(403 {"message": "exceeded quota"}
{"metadata": {"name": "tc-1"}})",
    R"({"metadata": {"name": "tc-1"}, "status": {"startTime": "t", "active": 1, "failed": 1}})"};

const std::vector<std::string> unity_replies{
    R"(table
{"table_type": "MANAGED", "table_id": "1", "data_source_format": "DELTA", "storage_location": "s3://lake/t"})",
    R"(view
{"table_type": "VIEW", "view_dependencies": {"dependencies": [{"function": {"function_full_name": "c.s.f"}}]}}
{"routine_dependencies": {"dependencies": [{"table": {"table_full_name": "c.s.u"}}]}})",
    R"(list
{"catalogs": [{"name": "c"}]}
{"schemas": [{"name": "s"}]}
{"tables": [{"name": "t", "table_type": "STREAMING_TABLE"}], "next_page_token": "n"}
404 {"error_code": "SCHEMA_DOES_NOT_EXIST", "message": "It has gone."})",
    R"(commits
{"latest-table-version": 7, "commits": [{"version": 7, "file-name": "7.a.json", "file-size": 1}]})",
    R"(credential
{"aws_temp_credentials": {"access_key_id": "a", "secret_access_key": "s"}, "expiration_time": 1767258000000})"};

const std::vector<std::string> rest_catalog_replies{
    R"(list
{"overrides": {"prefix": "a/b%20"}, "defaults": {"namespace-separator": "%2E"}}
{"namespaces": [["c", "s"]]}
{"identifiers": [{"name": "t"}], "next-page-token": null}
404 {"error": {"type": "NoSuchNamespaceException"}})",
    R"(credential
{}
{"config": {"s3.region": "r"}, "storage-credentials": [{"prefix": "s3://lake", "config": {"s3.access-key-id": "a", )"
    R"("s3.session-token-expires-at-ms": "1767258000000"}}]})"};

const std::vector<std::string> glue_replies{
    R"(table
{"Table": {"Parameters": {"table_type": "DELTA"}, "StorageDescriptor": {"Location": "s3://lake/t"}}})",
    R"(list
{"DatabaseList": [{"Name": "s"}]}
{"TableList": [{"Name": "t", "Parameters": {"table_type": "ICEBERG"}}], "NextToken": "n"}
400 {"__type": "glue#EntityNotFoundException"})"};

const std::vector<std::string> azure_replies{
    R"(<EnumerationResults><Blobs><Blob><Name Encoded="true">t/day%3D1/b</Name><Properties><Etag>"e"</Etag>)"
    "<Content-Length>7</Content-Length><Last-Modified>Thu, 01 Jan 2026 09:00:00 GMT</Last-Modified></Properties></Blob>"
    "</Blobs><NextMarker>n</NextMarker></EnumerationResults>\n"
    "<EnumerationResults><Blobs><BlobPrefix><Name>t/d/</Name></BlobPrefix></Blobs></EnumerationResults>"};

const std::vector<std::string> printed_keys{
    R"({"Credentials": {"AccessKeyId": "a", "SecretAccessKey": "s", "Token": "t", "Expiration": "2026-01-01T09:00:00Z"}})",
    "[profile default]\naws_access_key_id = a\naws_secret_access_key = s\n# note\naws_session_token = t"};

const std::vector<std::string> sts_replies{
    "<R><Credentials><AccessKeyId>a</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>"
    "<Expiration>2026-01-01T09:00:00Z</Expiration></Credentials></R>"};

const std::vector<std::string> bearer_replies{"ya29.a-b_c", R"({"access_token": "a.b", "expires_in": 3600})",
                                              R"({"accessToken": "a.b", "expires_on": "1767258000"})"};

const std::vector<std::string> instance_role_replies{R"(AQAEAFt0ken==
reader
{"Code": "Success", "AccessKeyId": "a", "SecretAccessKey": "s", "Token": "t", "Expiration": "2026-01-01T09:00:00Z"})"};

const std::vector<std::string> login_replies{
    R"({"token_type": "Bearer", "expires_in": 3599, "ext_expires_in": 3599, "access_token": "eyJ0.eyJh.c2ln"})",
    R"(401 {"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret provided."})",
    R"(403 {"error": {"code": 403, "status": "PERMISSION_DENIED"}})",
    "400 <ErrorResponse><Error><Code>InvalidIdentityToken</Code></Error></ErrorResponse>"};

const std::vector<std::string> printed_azure_credentials{
    R"("se=2026-01-01T09%3A00Z&sp=rl&sv=2022-11-02&sr=c&sig=c2ln%3D")",
    R"({"accessToken": "a.b", "expiresOn": "2026-01-01 09:00:00.000000", "expires_on": 1767258000})"};

// The key was made for this file and opens nothing. It is short so that signing is quick.
const std::vector<std::string> service_accounts{
    R"({"type": "service_account", "project_id": "p", "private_key_id": "key-1", )"
    R"("client_email": "reader@p.example.com", "token_uri": "https://example.com/token", "private_key": ")"
    R"(-----BEGIN PRIVATE KEY-----\n)"
    R"(MIIBVQIBADANBgkqhkiG9w0BAQEFAASCAT8wggE7AgEAAkEAqw2SL/A4N8c4zBJU\n)"
    R"(ybh/J+Ld/++LbuUKxZjCP6PRn29ow40cMY7cip7hyNX6No5FqxdvYBDoU/MsuiOL\n)"
    R"(97XcuwIDAQABAkBSWUs6tvxppgiq/lxBbQgSbL8R2wIWlj/0VxGVT8m4ZkGH0Spx\n)"
    R"(rldWp8K52YeXBpaSaTac7nIAq0VDWz578scRAiEA3a75qSC3GbNyvREysxJoNJBZ\n)"
    R"(Eo2x7pBrJ5Hlavm5eLkCIQDFiC0qCMeGbtXuQqZ4n4CIB3VvZKezWdR8T+QVKy+f\n)"
    R"(EwIhAKmH8af0u/IsuLd8WoB1uDlSlrvInuVpjnjha0hnF/8JAiAD1j5SV7NQeCyt\n)"
    R"(oRvMsgR0H/j2/fSH9lG7TG34v0sAgwIhAJq3vqdHMIjs3H074P1zm6mZFI/SoKR4\n)"
    R"(HpcopzIo49/F\n)"
    R"(-----END PRIVATE KEY-----\n)"
    R"("})"};

const std::vector<std::string> retry_afters{"120", "9223372036854", "Fri, 01 Jan 2100 00:00:00 GMT",
                                            "Friday, 01-Jan-2100 00:00:00 GMT", "Fri Jan  1 00:00:00 2100"};

const std::vector<std::string> proxy_replies{
    "407\nHTTP/1.1 407 Proxy Authentication Required", "403\nHTTP/1.0 403 Filtered\ntinyproxy/1.11.1",
    "500\nHTTP/1.0 500 Unable to connect\ntinyproxy/1.11.1",
    "502\nHTTP/1.1 502 Bad Gateway\nenvoy\nedge; error=connection_refused",
    "503\nHTTP/1.1 503 Service Unavailable\nsquid/5.7\n\nERR_CONNECT_FAIL 111"};

const std::vector<std::string> webhook_replies{
    "Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error 429 with ContextId a",
    R"(404 {"message": "Unknown Webhook \/hook\/key-of-the-hook", "code": 10015})",
    "400 <html>\n" + std::string(285, '.') + "\u00e9\u2028\u20ac\u00e9</html>"};

}  // namespace

std::string serve_replies(std::string_view replies) {
  static std::mutex mutex;
  static std::string script;
  static std::string_view left;
  static std::optional<HttpTargetServer> server;
  static std::size_t served = 0;
  if (served++ % 10'000 == 0) {  // A server keeps all that it was sent.
    server.emplace([](const ReceivedRequest&) {
      const std::lock_guard lock(mutex);
      return take_reply(left);
    });
  }
  const std::lock_guard lock(mutex);
  left = script = replies;
  return server->url(fmt::format("/{}", served));
}

std::vector<FuzzTarget> reply_targets() {
  using enum EngineTarget::Kind;
  return {{"engine-airflow", std::bind_front(check_engine, airflow), airflow_replies, 1000},
          {"engine-temporal", std::bind_front(check_engine, temporal), temporal_replies, 1000},
          {"engine-prefect", std::bind_front(check_engine, prefect), prefect_replies, 1000},
          {"engine-databricks", std::bind_front(check_engine, databricks), databricks_replies, 1000},
          {"engine-kubernetes", std::bind_front(check_engine, kubernetes), kubernetes_replies, 1000},
          {"catalog-unity", std::bind_front(check_catalog, CatalogSpec::Kind::unity), unity_replies, 500},
          {"catalog-rest", std::bind_front(check_catalog, CatalogSpec::Kind::iceberg_rest), rest_catalog_replies, 300},
          {"catalog-glue", std::bind_front(check_catalog, CatalogSpec::Kind::glue), glue_replies, 300},
          {"azure-reply", check_azure_reply, azure_replies, 300},
          {"sts-reply", check_sts_reply, sts_replies, 300},
          {"aws-keys", check_printed_keys, printed_keys},
          {"probe-output", check_probe_output, {"2026-01-01 09:00:00\t17\n"}},
          {"bearer-token", check_bearer, bearer_replies},
          {"instance-role", check_instance_role, instance_role_replies, 300},
          {"login-reply", check_login, login_replies, 500},
          {"azure-credential", check_printed_azure_credential, printed_azure_credentials},
          {"service-account", check_service_account, service_accounts, 300},
          {"retry-after", check_retry_after, retry_afters},
          {"proxy-reply", check_proxy_reply, proxy_replies},
          {"webhook-reply", check_webhook_reply, webhook_replies}};
}

}  // namespace tablecue::testing
