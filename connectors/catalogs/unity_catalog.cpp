// Unity Catalog, as Databricks and the open-source server have it.

#include <set>

#include "base/encoding.h"
#include "connectors/catalogs/rest_catalog.h"
#include "rules/definition/discovery.h"

namespace tablecue {
namespace {

constexpr std::size_t max_view_functions = 100;

bool is_view_type(Json table) {
  return table["table_type"].string() == "VIEW" || table["table_type"].string() == "METRIC_VIEW";
}

// Only Databricks has a manifest of capabilities.
bool may_be_read_outside(Json table) {
  const Json capabilities = table["securable_kind_manifest"]["capabilities"];
  return !capabilities.exists() || std::ranges::any_of(capabilities.items(), [](Json capability) {
    return capability.string() == "HAS_DIRECT_EXTERNAL_ENGINE_READ_SUPPORT";
  });
}

FoundTable unity_table(Json info, std::string name) {
  FoundTable table{.name_in_catalog = std::move(name), .id = std::string(info["table_id"].string())};
  take_location(table, info["storage_location"].string());
  const std::string_view type = info["table_type"].string();
  const std::string_view format = info["data_source_format"].string();
  if (format == "ICEBERG" ||
      info["securable_kind_manifest"]["securable_kind"].string() == "TABLE_DELTA_ICEBERG_MANAGED")
    table.format = TableFormat::iceberg;
  for (const std::string_view key : {"delta.feature.catalogManaged", "delta.feature.catalogOwned-preview"})
    table.is_catalog_managed = table.is_catalog_managed || info["properties"][key].exists();
  if ((type == "MATERIALIZED_VIEW" || type == "STREAMING_TABLE") &&
      (!may_be_read_outside(info) || table.location.empty())) {
    table.refusal = fmt::format("it is a {} that its catalog lets nobody outside read",
                                type == "STREAMING_TABLE" ? "streaming table" : "materialized view");
  } else if (!format.empty() && format != "DELTA" && format != "ICEBERG" && !format.starts_with("DELTA_UNIFORM")) {
    table.refusal = fmt::format("its format is {}", quote(format));
  }
  return table;
}

bool unity_says_missing(const OutboundReply& reply) {
  const std::string type = error_type(reply);
  return reply.status == 404 && type != "ENDPOINT_NOT_FOUND" &&
         (type.ends_with("DOES_NOT_EXIST") || type.ends_with("NOT_FOUND"));
}

class UnityCatalog final : public Catalog {
 public:
  UnityCatalog(const CatalogSpec& spec, const Caller& caller, Duration patience)
      : Catalog(spec, caller), client_(spec, caller, patience), patience_(patience) {}

  FoundTable describe(const std::string& name) override {
    const Json info =
        json({.url = fmt::format("{}/tables/{}?include_manifest_capabilities=true", root_, percent_encode(name))},
             "table " + quote(name));
    if (!info["table_type"].exists())
      throw ReadFault::damaged(fmt::format("the catalog's reply for {} is no table", quote(name)));
    if (!is_view_type(info)) return unity_table(info, name);
    FoundTable view{.name_in_catalog = name, .id = std::string(info["table_id"].string())};
    view.depends_on = tables_behind(info["view_dependencies"]);
    if (view.depends_on.empty()) view.refusal = "it is a view, and the catalog names no table under it";
    return view;
  }

  void list(std::span<const std::string> globs, const Visit& visit) override {
    for (const std::string& catalog : names_of("catalogs", "")) {
      if (!may_match_below(globs, catalog + '.')) continue;
      const std::string in_catalog = "&catalog_name=" + percent_encode(catalog);
      for (const std::string& schema : names_of("schemas", in_catalog)) {
        const std::string start = fmt::format("{}.{}.", catalog, schema);
        if (schema == "information_schema" || !may_match_below(globs, start)) continue;
        const std::string query = fmt::format("{}&schema_name={}&omit_columns=true&include_manifest_capabilities=true",
                                              in_catalog, percent_encode(schema));
        for_each_item("tables", query, [&](Json info) {
          if (!is_view_type(info)) visit(unity_table(info, start + std::string(info["name"].string())));
        });
      }
    }
  }

  std::optional<LoadedMetadata> load_iceberg(const std::string& name, const ReadRequest& request,
                                             const std::string& validator) override {
    return iceberg_of(name).load_iceberg(name.substr(name.find('.') + 1), request, validator);
  }

  RatifiedCommits ratified_commits(const FoundTable& table) override {
    const std::string& name = table.name_in_catalog;
    const auto [first_dot, last_dot] = std::pair(name.find('.'), name.rfind('.'));
    OutboundReply reply =
        client_.send({.url = fmt::format("{}/delta/v1/catalogs/{}/schemas/{}/tables/{}", root_,
                                         percent_encode(name.substr(0, first_dot)),
                                         percent_encode(name.substr(first_dot + 1, last_dot - first_dot - 1)),
                                         percent_encode(name.substr(last_dot + 1)))});
    // Servers from before that API have this one, whose fields have _ in place of -.
    const bool is_preview = reply.status == 404 || reply.status == 501;
    if (is_preview) reply = client_.send(preview_request(table));
    const Json state = json(reply, "table " + quote(name));
    const auto field = [&](Json object, std::string key) {
      if (is_preview) std::ranges::replace(key, '-', '_');
      return object[key];
    };
    if (const Json id = state["metadata"]["table-uuid"]; id.exists() && id.string() != table.id)
      throw ReadFault::failing(fmt::format("the catalog has another table as {} by now", quote(name)));
    RatifiedCommits ratified{.latest = field(state, "latest-table-version").integer().value_or(-1)};
    for (const Json commit : state["commits"].items()) {
      const std::string file(field(commit, "file-name").string());
      const auto size = field(commit, "file-size").integer();
      if (commit["version"].integer() < 0 || size < 0 || !is_word(file, "-._"))
        throw ReadFault::damaged(
            fmt::format("the catalog lists a commit of {} without its version or file", quote(name)));
      const WallTime time = field(commit, "file-modification-timestamp").time().value_or(WallTime{});
      ratified.staged[*commit["version"].integer()] = {file, static_cast<std::uint64_t>(*size), time, file, time};
    }
    return ratified;
  }

 private:
  CredentialSource credential_for(const FoundTable& table) override {
    if (table.format == TableFormat::iceberg) {
      FoundTable within = table;
      within.name_in_catalog.erase(0, table.name_in_catalog.find('.') + 1);
      return iceberg_of(table.name_in_catalog).credential_for(within);
    }
    return [this, table](const SharedCredential& refused) {
      return renewed(client_.key() + table.id, refused, caller_.stop, [&] { return vend(table); });
    };
  }

  Credential vend(const FoundTable& table) {
    const auto ask = [&](std::string_view version) {
      return client_.send(
          {.method = "POST",
           .url = fmt::format("{}/api/{}/unity-catalog/temporary-table-credentials", spec_.url, version),
           .headers = {{"Content-Type", "application/json"}},
           .body = fmt::format(R"({{"table_id":{},"operation":"READ"}})", json_string(table.id))});
    };
    // The open-source server has the first, and Databricks' SDK asks at the second.
    OutboundReply reply = ask("2.1");
    if (reply.status == 404 && !unity_says_missing(reply)) reply = ask("2.0");
    const std::string wanted = "credential for " + quote(table.name_in_catalog);
    // So it refuses a table with a row filter, or a metastore without external access.
    if (reply.status == 400) throw ReadFault::forbidden(client_.fault_of(reply, "a " + wanted).what());
    const Json grant = json(reply, wanted);
    const Json keys = grant[grant["r2_temp_credentials"].exists() ? "r2_temp_credentials" : "aws_temp_credentials"];
    const Json token = grant["gcp_oauth_token"]["oauth_token"];
    return {.access_key = std::string(keys["access_key_id"].string()),
            .secret_key = std::string(keys["secret_access_key"].string()),
            .session_token = std::string(keys["session_token"].string()),
            .bearer = std::string((token.exists() ? token : grant["azure_aad"]["aad_token"]).string()),
            .sas = std::string(grant["azure_user_delegation_sas"]["sas_token"].string()),
            .expires = grant["expiration_time"].time(),
            .region = spec_.region};
  }

  // Its description has the fields in the body of a GET, and Databricks takes them from the query.
  OutboundRequest preview_request(const FoundTable& table) const {
    const std::string uri = table.location.starts_with('/') ? "file://" + table.location : table.location;
    return {.url = fmt::format("{}/delta/preview/commits?start_version=0&table_id={}&table_uri={}", root_,
                               percent_encode(table.id), percent_encode(uri)),
            .headers = {{"Content-Type", "application/json"}},
            .body = fmt::format(R"({{"table_id":{},"table_uri":{},"start_version":0}})", json_string(table.id),
                                json_string(uri))};
  }

  Json json(const OutboundReply& reply, const std::string& thing) {
    if (unity_says_missing(reply)) throw ReadFault::missing("the catalog has no " + thing);
    return client_.json(reply, "the " + thing);
  }
  Json json(OutboundRequest request, const std::string& thing) { return json(client_.send(std::move(request)), thing); }

  // A function that a view calls may read tables too.
  std::vector<std::string> tables_behind(Json dependencies) {
    std::set<std::string> tables;
    std::vector<std::string> functions;
    for (std::size_t next = 0;; ++next) {
      for (const Json dependency : dependencies["dependencies"].items()) {
        if (const Json name = dependency["table"]["table_full_name"]; name.is_string()) tables.emplace(name.string());
        const std::string_view function = dependency["function"]["function_full_name"].string();
        if (!function.empty() && std::ranges::count(functions, function) == 0) functions.emplace_back(function);
      }
      if (next == functions.size()) return {tables.begin(), tables.end()};
      if (next == max_view_functions) throw ReadFault::unsupported(fmt::format("it calls over {} functions", next));
      dependencies = client_.json({.url = fmt::format("{}/functions/{}", root_, percent_encode(functions[next]))},
                                  "the function " + quote(functions[next]))["routine_dependencies"];
    }
  }

  void for_each_item(const std::string& kind, const std::string& query, const Json::Visit& visit) {
    const auto fetch = [&](const std::string& token) {
      // With 0, the server chooses the size of a page.
      const OutboundReply reply =
          client_.send({.url = fmt::format("{}/{}?max_results=0{}{}", root_, kind, query,
                                           token.empty() ? "" : "&page_token=" + percent_encode(token))});
      return !query.empty() && unity_says_missing(reply) ? Json{} : client_.json(reply, "its " + kind);
    };
    client_.for_each_page(fetch, "next_page_token", [&](Json page) { page[kind].for_each(visit); });
  }

  std::vector<std::string> names_of(const std::string& kind, const std::string& query) {
    std::vector<std::string> names;
    for_each_item(kind, query, [&](Json item) { names.emplace_back(item["name"].string()); });
    return names;
  }

  // Databricks has its Iceberg REST catalog at the first path, and the open-source server at the second.
  RestCatalog& iceberg_of(const std::string& name) {
    const std::string catalog = name.substr(0, name.find('.'));
    if (!iceberg_ && !iceberg_.emplace(spec_, caller_, patience_, root_ + "/iceberg-rest", catalog).is_served())
      iceberg_.emplace(spec_, caller_, patience_, root_ + "/iceberg", catalog);
    return *iceberg_;
  }

  CatalogClient client_;
  Duration patience_;
  std::string root_{spec_.url + "/api/2.1/unity-catalog"};
  std::optional<RestCatalog> iceberg_;
};

}  // namespace

std::unique_ptr<Catalog> open_unity_catalog(const CatalogSpec& spec, const Caller& caller, Duration patience) {
  return std::make_unique<UnityCatalog>(spec, caller, patience);
}

}  // namespace tablecue
