#include "connectors/catalogs/rest_catalog.h"

#include <algorithm>
#include <mutex>

#include "base/encoding.h"
#include "connectors/feeds/locations.h"
#include "rules/definition/discovery.h"

namespace tablecue {
namespace {

constexpr std::size_t max_etag_bytes = 256;     // A longer one is not used.
constexpr std::size_t max_known_routes = 1000;  // Past that, all are forgotten.
constexpr std::ptrdiff_t max_namespace_depth = 16;

// What all the tables of one catalog share.
class KnownRoutes {
 public:
  std::optional<RestCatalog::Routes> get(const std::string& key) {
    const std::lock_guard lock(mutex_);
    return routes_.contains(key) ? std::optional(routes_[key]) : std::nullopt;
  }

  void set(const std::string& key, RestCatalog::Routes routes) {
    const std::lock_guard lock(mutex_);
    if (routes_.size() >= max_known_routes) routes_.clear();
    routes_[key] = std::move(routes);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, RestCatalog::Routes> routes_;
};

KnownRoutes& known_routes() {
  static KnownRoutes all;
  return all;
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

// Takes the keys of Iceberg's FileIO. Those of Azure end in the account's name.
void take_vended(Json settings, Credential& credential) {
  settings.for_each_member([&](std::string_view key, Json value) {
    if (key == "s3.access-key-id") credential.access_key = value.string();
    if (key == "s3.secret-access-key") credential.secret_key = value.string();
    if (key == "s3.session-token") credential.session_token = value.string();
    if (key == "client.region" || key == "s3.region") credential.region = value.string();
    if (key == "s3.endpoint" || key == "gcs.service.host")
      credential.endpoint = value.string().substr(0, value.string().find_last_not_of('/') + 1);
    if (key == "gcs.oauth2.token") credential.bearer = value.string();
    if (key == "adls.sas-token" || key.starts_with("adls.sas-token.")) credential.sas = value.string();
    if (key == "s3.session-token-expires-at-ms" || key == "gcs.oauth2.token-expires-at" ||
        key.starts_with("adls.sas-token-expires-at-ms"))
      credential.expires = value.time();
  });
}

}  // namespace

RestCatalog::RestCatalog(const CatalogSpec& spec, const Caller& caller, Duration patience, std::string root,
                         std::string warehouse)
    : Catalog(spec, caller),
      client_(spec, caller, patience),
      root_(std::move(root)),
      warehouse_(std::move(warehouse)),
      key_(fmt::format("{} {} {}", client_.key(), root_, warehouse_)),
      routes_(known_routes().get(key_)) {}

OutboundReply RestCatalog::ask_for_config() {
  return client_.send(
      {.url = root_ + "/v1/config" + (warehouse_.empty() ? "" : "?warehouse=" + percent_encode(warehouse_))});
}

// Only the routes are taken: a "uri" in the reply is an address that the configuration does not name.
void RestCatalog::take_config(const OutboundReply& reply) {
  const Json config = client_.json(reply, "its configuration");
  const auto setting = [&](std::string_view key) {
    return config[config["overrides"][key].exists() ? "overrides" : "defaults"][key].string();
  };
  const std::string separator = percent_decoded(setting("namespace-separator"));
  routes_ = {encoded_prefix(setting("prefix")), percent_encode(separator.empty() ? "\x1f" : separator)};
  known_routes().set(key_, *routes_);
}

bool RestCatalog::is_served() {
  if (routes_) return true;
  const OutboundReply reply = ask_for_config();
  if (reply.status != 404) take_config(reply);
  return routes_.has_value();
}

std::string RestCatalog::url_of(std::string_view path) const {
  return fmt::format("{}/v1/{}{}", root_, routes_->prefix, path);
}

std::string RestCatalog::encoded(std::string_view dotted_namespace) const {
  std::string levels;
  for (const char& letter : dotted_namespace)
    levels += letter == '.' ? routes_->separator : percent_encode({&letter, 1});
  return levels;
}

// The reply is a 200, or a 304.
OutboundReply RestCatalog::load_table(const std::string& name, std::string_view query, const Headers& headers) {
  const auto last_dot = name.rfind('.');
  if (last_dot == std::string::npos) throw ReadFault::missing(fmt::format("{} names no namespace", quote(name)));
  const auto get = [&] {
    return client_.send({.url = url_of(fmt::format("namespaces/{}/tables/{}{}", encoded(name.substr(0, last_dot)),
                                                   percent_encode(name.substr(last_dot + 1)), query)),
                         .headers = headers});
  };
  const std::optional<Routes> known = routes_;
  if (!known) take_config(ask_for_config());
  OutboundReply reply = get();
  if (reply.status == 404 && known) {  // A warehouse that is made again may have another prefix.
    take_config(ask_for_config());
    if (routes_ != known) reply = get();
  }
  if (says_no_such_table(reply)) throw ReadFault::missing(fmt::format("the catalog has no table {}", quote(name)));
  if (reply.status == 200 || (reply.status == 304 && !headers.empty())) return reply;
  throw client_.fault_of(reply, "the table " + quote(name));
}

FoundTable RestCatalog::describe(const std::string& name) {
  load_table(name, "?snapshots=refs", {});
  return {.name_in_catalog = name, .format = TableFormat::iceberg};
}

std::optional<LoadedMetadata> RestCatalog::load_iceberg(const std::string& name, const ReadRequest& request,
                                                        const std::string& validator) {
  // A check is a GET too, since the 404 to a HEAD does not say who gave it.
  const OutboundReply reply = load_table(name, request.only_check ? "?snapshots=refs" : "",
                                         validator.empty() ? Headers{} : Headers{{"If-None-Match", validator}});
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

// A request of its own, since a catalog may refuse a credential to one who may read the metadata.
Credential RestCatalog::vend(const FoundTable& table) {
  const Json loaded = client_.json(
      load_table(table.name_in_catalog, "?snapshots=refs", {{"X-Iceberg-Access-Delegation", "vended-credentials"}}),
      "a credential");
  Credential credential;
  take_vended(loaded["config"], credential);
  Json best;
  for (const Json offer : loaded["storage-credentials"].items()) {
    const std::string_view prefix = offer["prefix"].string();
    const bool fits =
        table.location.starts_with(prefix) || lies_in(table.location, normal_location(prefix).value_or(""));
    if (fits && prefix.size() >= best["prefix"].string().size()) best = offer;
  }
  take_vended(best["config"], credential);
  if (cloud_of(table.location) == Cloud::azure) credential.endpoint.clear();
  return credential;
}

CredentialSource RestCatalog::credential_for(const FoundTable& table) {
  return [this, table](const SharedCredential& refused) {
    const std::string key = fmt::format("{} {} {} {}", key_, table.name_in_catalog, table.id, table.location);
    const SharedCredential vended = renewed(key, refused, caller_.stop, [&] { return vend(table); });
    // S3 Tables vends none: its files are read with the keys that sign for the catalog.
    const bool uses_own =
        !spec_.signing_name.empty() && vended->access_key.empty() && cloud_of(table.location) == Cloud::aws;
    return uses_own ? client_.aws_credential()(refused) : vended;
  };
}

std::vector<std::string> RestCatalog::namespaces_in(const std::string& parent) {
  std::vector<std::string> names;
  const auto fetch = [&](const std::string& token) {
    const OutboundReply reply =
        client_.send({.url = url_of(fmt::format("namespaces?pageToken={}{}", percent_encode(token),
                                                parent.empty() ? "" : "&parent=" + encoded(parent)))});
    // Some catalogs have only one level.
    const bool has_none = reply.status == 400 || reply.status == 404 || reply.status == 406 || reply.status == 501;
    return has_none && !parent.empty() ? Json{} : client_.json(reply, "its namespaces");
  };
  client_.for_each_page(fetch, "next-page-token", [&](Json page) {
    for (const Json levels : page["namespaces"].items()) {
      std::string name;
      for (const Json level : levels.items()) name.append(name.empty() ? "" : ".").append(level.string());
      if (parent.empty() || name.starts_with(parent + '.')) names.push_back(std::move(name));
    }
  });
  return names;
}

void RestCatalog::list(std::span<const std::string> globs, const Visit& visit) {
  take_config(ask_for_config());
  for (std::vector<std::string> left = namespaces_in(""); !left.empty();) {
    const std::string space = std::move(left.back());
    left.pop_back();
    if (!may_match_below(globs, space + '.')) continue;
    const auto fetch = [&](const std::string& token) {
      const OutboundReply reply = client_.send(
          {.url = url_of(fmt::format("namespaces/{}/tables?pageToken={}", encoded(space), percent_encode(token)))});
      return says_no_such_table(reply) ? Json{} : client_.json(reply, "the tables of " + quote(space));
    };
    client_.for_each_page(fetch, "next-page-token", [&](Json page) {
      for (const Json table : page["identifiers"].items())
        visit({.name_in_catalog = fmt::format("{}.{}", space, table["name"].string()), .format = TableFormat::iceberg});
    });
    if (std::ranges::count(space, '.') < max_namespace_depth)
      std::ranges::move(namespaces_in(space), std::back_inserter(left));
  }
}

}  // namespace tablecue
