// Loads a table from an Iceberg REST catalog.

#include <algorithm>
#include <mutex>

#include "base/encoding.h"
#include "base/text.h"
#include "connectors/catalogs/iceberg_source.h"
#include "connectors/client/http_client.h"
#include "connectors/client/repeatable_fetch.h"
#include "connectors/formats/json.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

using SteadyTime = std::chrono::steady_clock::time_point;

constexpr std::size_t max_small_reply_bytes = std::size_t{1} << 20;
constexpr std::size_t max_etag_bytes = 256;  // A longer one is not used.
constexpr std::int64_t default_token_seconds = 3600;
constexpr std::int64_t max_token_seconds = 86'400;
constexpr std::size_t max_sessions = 1000;  // Past that, all are forgotten.
constexpr unsigned token_expired_status = 419;

struct Routes {
  std::string prefix{};     // Encoded; empty, or ending in "/".
  std::string separator{};  // Encoded; it stands between the levels of a namespace.

  bool operator==(const Routes&) const = default;
};

// What all the tables of one catalog share.
struct Session {
  std::optional<Routes> routes{};
  std::string token{};
  SteadyTime renew_at{};
};

// No request is made under its lock, so a catalog that hangs holds up only its own readings.
class Sessions {
 public:
  Session get(const std::string& key) {
    const std::lock_guard lock(mutex_);
    return sessions_.contains(key) ? sessions_[key] : Session{};
  }

  void set(const std::string& key, Session session) {
    const std::lock_guard lock(mutex_);
    if (sessions_.size() >= max_sessions) sessions_.clear();
    sessions_[key] = std::move(session);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Session> sessions_;
};

Sessions& sessions() {
  static Sessions all;
  return all;
}

// The catalog's or OAuth2's name for the error. Its message may repeat a credential, and is never shown.
std::string error_type(const OutboundReply& reply) {
  try {
    JsonParser parser;
    const Json error = parse_object(parser, std::string_view(reply.body).substr(0, max_small_reply_bytes))["error"];
    return std::string(error.is_object() ? error["type"].string() : error.string());
  } catch (const ReadFault&) {
    return {};
  }
}

bool says_no_such_table(const OutboundReply& reply) {
  if (reply.status != 404) return false;
  const std::string type = error_type(reply);
  return type.starts_with("NoSuchTable") || type.starts_with("NoSuchNamespace") ||
         type.starts_with("NoSuchIcebergTable");
}

// Catalogs give a prefix encoded or not, and with slashes that part segments.
std::string encoded_prefix(std::string_view prefix) {
  std::string path;
  for (const char& letter : prefix) path += letter == '%' ? "%" : percent_encode({&letter, 1}, "/:");
  return path.empty() || path.ends_with('/') ? path : path + "/";
}

class Catalog {
 public:
  Catalog(const CatalogSpec& spec, std::stop_token stop)
      : spec_(spec),
        stop_(std::move(stop)),
        key_(fingerprint(fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}", spec.url, spec.warehouse, spec.token, spec.client_id,
                                     spec.client_secret, spec.token_url, spec.scope))),
        session_(sessions().get(key_)) {}

  // The reply is a 200, or a 304 to `etag`.
  OutboundReply load_table(const std::string& name, std::string_view query, const std::string& etag) {
    const std::optional<Routes> known = session_.routes;
    if (!known) load_config();
    OutboundReply reply = get(table_path(name).append(query), etag, max_metadata_bytes + 1);
    if (reply.status == 404 && known) {  // A warehouse that is made again may have another prefix.
      load_config();
      if (session_.routes != known) reply = get(table_path(name).append(query), etag, max_metadata_bytes + 1);
    }
    if (says_no_such_table(reply)) throw ReadFault::missing(fmt::format("the catalog has no table {}", quote(name)));
    if (reply.status == 200 || (reply.status == 304 && !etag.empty())) return reply;
    throw fault_of(reply, spec_.url, "the table " + quote(name));
  }

 private:
  std::string table_path(const std::string& name) const {
    const auto last_dot = name.rfind('.');
    if (last_dot == std::string::npos) throw ReadFault::missing(fmt::format("{} names no namespace", quote(name)));
    std::string levels;
    for (const char& letter : std::string_view(name).substr(0, last_dot)) {
      levels += letter == '.' ? session_.routes->separator : percent_encode({&letter, 1});
    }
    return fmt::format("{}namespaces/{}/tables/{}", session_.routes->prefix, levels,
                       percent_encode(name.substr(last_dot + 1)));
  }

  // Only the routes are taken: a "uri" in the reply is an address that the configuration does not name.
  void load_config() {
    const std::string query = spec_.warehouse.empty() ? "" : "?warehouse=" + percent_encode(spec_.warehouse);
    const OutboundReply reply = get("config" + query, "", max_small_reply_bytes);
    if (reply.status != 200) throw fault_of(reply, spec_.url, "its configuration");
    JsonParser parser;
    const Json config = parse(parser, reply, "the catalog's configuration");
    const auto setting = [&](std::string_view key) {
      return config[config["overrides"][key].exists() ? "overrides" : "defaults"][key].string();
    };
    const std::string separator = percent_decoded(setting("namespace-separator"));
    session_.routes = {encoded_prefix(setting("prefix")), percent_encode(separator.empty() ? "\x1f" : separator)};
    sessions().set(key_, session_);
  }

  void log_in() {
    const std::string url = spec_.token_url.empty() ? spec_.url + "/v1/oauth/tokens" : spec_.token_url;
    const SteadyTime asked_at = std::chrono::steady_clock::now();
    const OutboundReply reply =
        send({.method = "POST",
              .url = url,
              .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
              .body = fmt::format("grant_type=client_credentials&client_id={}&client_secret={}&scope={}",
                                  percent_encode(spec_.client_id), percent_encode(spec_.client_secret),
                                  percent_encode(spec_.scope.empty() ? "catalog" : spec_.scope)),
              .max_reply_bytes = max_small_reply_bytes});
    // OAuth2 refuses a client or its scope with a 400.
    if (reply.status == 400) throw ReadFault::forbidden(fault_of(reply, url, "a token").what());
    if (reply.status != 200) throw fault_of(reply, url, "a token");
    JsonParser parser;
    const Json grant = parse(parser, reply, "the reply to a request for a token");
    session_.token = grant["access_token"].string();
    if (session_.token.empty()) throw ReadFault::damaged("the reply to a request for a token has no access_token");
    const std::int64_t seconds = grant["expires_in"].integer().value_or(default_token_seconds);
    // At nine tenths of its life.
    session_.renew_at =
        asked_at + std::chrono::milliseconds(900 * std::clamp<std::int64_t>(seconds, 0, max_token_seconds));
    sessions().set(key_, session_);
  }

  OutboundReply get(const std::string& path, const std::string& etag, std::size_t max_bytes) {
    const bool uses_oauth = !spec_.client_id.empty() || !spec_.client_secret.empty();
    const auto attempt = [&] {
      OutboundRequest request{.url = fmt::format("{}/v1/{}", spec_.url, path), .max_reply_bytes = max_bytes};
      const std::string& token = uses_oauth ? session_.token : spec_.token;
      if (!token.empty()) request.headers.emplace_back("Authorization", "Bearer " + token);
      if (!etag.empty()) request.headers.emplace_back("If-None-Match", etag);
      return send(std::move(request));
    };
    if (!uses_oauth) return attempt();
    if (!session_.token.empty() && std::chrono::steady_clock::now() < session_.renew_at) {
      OutboundReply reply = attempt();
      if (reply.status != 401 && reply.status != token_expired_status) return reply;
    }
    log_in();
    return attempt();
  }

  OutboundReply send(OutboundRequest request) const {
    OutboundReply reply = fetch_repeatable(std::move(request), stop_);
    throw_if_stopped(stop_);
    return reply;
  }

  static Json parse(JsonParser& parser, const OutboundReply& reply, const std::string& what) {
    try {
      return parse_object(parser, reply.body);
    } catch (const ReadFault& fault) {
      throw fault.in(what);
    }
  }

  static ReadFault fault_of(const OutboundReply& reply, const std::string& url, std::string_view wanted) {
    if (reply.status == 0) return ReadFault::failing(fmt::format("no answer from {}: {}", origin_of(url), reply.error));
    const std::string type = error_type(reply);
    const std::string cause = fmt::format("{} answers {}{} to a request for {}", origin_of(url), reply.status,
                                          type.empty() ? "" : " " + quote(type), wanted);
    if (reply.status == 401 || reply.status == 403 || reply.status == token_expired_status) {
      return ReadFault::forbidden(cause);
    }
    return reply.status < 400 ? ReadFault::damaged(cause) : ReadFault::failing(cause);
  }

  const CatalogSpec& spec_;
  std::stop_token stop_;
  std::string key_;
  Session session_;
};

}  // namespace

std::optional<LoadedMetadata> load_from_catalog(const ReadRequest& request, const std::string& validator) {
  const TableSpec& table = *request.table;
  const std::string& name = table.catalog_name.empty() ? table.name.value : table.catalog_name;
  // A probe is a GET too, since the 404 to a HEAD does not say who gave it.
  const OutboundReply reply =
      Catalog(*table.catalog, request.stop).load_table(name, request.only_probe ? "?snapshots=refs" : "", validator);
  if (reply.status == 304) return std::nullopt;
  try {
    if (reply.body.size() > max_metadata_bytes) {
      throw ReadFault::damaged(fmt::format("it is over the limit of {} bytes", max_metadata_bytes));
    }
    LoadedMetadata loaded{.metadata = parse_iceberg_metadata(reply.body)};
    const std::string_view etag = reply.header("etag");
    if (etag.size() <= max_etag_bytes && !has_control_character(etag)) loaded.validator = etag;
    return loaded;
  } catch (const ReadFault& fault) {
    throw fault.in("the catalog's reply for " + quote(name));
  }
}

}  // namespace tablecue
