// The AWS Glue Data Catalog. It vends nothing: a table's files are read with the keys that sign for it.

#include "base/encoding.h"
#include "connectors/catalogs/catalog.h"
#include "connectors/catalogs/catalog_client.h"
#include "connectors/feeds/locations.h"
#include "rules/definition/discovery.h"

namespace tablecue {
namespace {

bool is_glue_view(Json table) { return table["TableType"].string() == "VIRTUAL_VIEW"; }

FoundTable glue_table(Json info, std::string name) {
  FoundTable table{.name_in_catalog = std::move(name)};
  const Json storage = info["StorageDescriptor"];
  const auto says = [&](std::string_view key, std::string_view format) {
    return ascii_lower(info["Parameters"][key].string()) == format;
  };
  // Spark puts a placeholder in Location, and the real one here.
  const Json path = storage["SerdeInfo"]["Parameters"]["path"];
  take_location(table, (path.is_string() ? path : storage["Location"]).string());
  if (says("table_type", "iceberg")) {
    table.format = TableFormat::iceberg;
    table.refusal.clear();  // Its metadata says where it is.
  } else if (is_glue_view(info)) {
    table.refusal = "it is a view, and Glue does not name the tables under one. Declare it under views";
  } else if (!says("table_type", "delta") && !says("spark.sql.sources.provider", "delta")) {
    table.refusal = "it is neither a Delta nor an Iceberg table";
  }
  return table;
}

class GlueCatalog final : public Catalog {
 public:
  GlueCatalog(const CatalogSpec& spec, const Caller& caller, Duration patience)
      : Catalog(spec, caller), client_(spec, caller, patience) {}

  FoundTable describe(const std::string& name) override { return glue_table(get_table(name), name); }

  void list(std::span<const std::string> globs, const Visit& visit) override {
    std::vector<std::string> databases;
    for_each_item("GetDatabases", {}, "DatabaseList",
                  [&](Json item) { databases.emplace_back(item["Name"].string()); });
    for (const std::string& database : databases) {
      if (!may_match_below(globs, database + '.')) continue;
      for_each_item("GetTables", {{"DatabaseName", database}}, "TableList", [&](Json info) {
        if (!is_glue_view(info)) visit(glue_table(info, fmt::format("{}.{}", database, info["Name"].string())));
      });
    }
  }

  std::optional<LoadedMetadata> load_iceberg(const std::string& name, const ReadRequest& request,
                                             const std::string& validator) override {
    const auto path = normal_location(get_table(name)["Parameters"]["metadata_location"].string());
    if (!path) throw ReadFault::failing(fmt::format("the catalog gives no metadata_location for {}", quote(name)));
    if (*path == validator) return std::nullopt;
    const std::string folder = path->substr(0, path->rfind('/'));
    const std::string file = path->substr(folder.size() + 1);
    const auto bytes =
        get_whole(*open_files({.location = folder}, folder, request.table->stores.get()), file, max_metadata_bytes);
    try {
      if (!bytes) throw ReadFault::failing("the catalog names it, and there is no such file");
      return LoadedMetadata{parse_iceberg_metadata(*bytes), *path};
    } catch (const ReadFault& fault) {
      throw fault.in(quote(file));
    }
  }

 private:
  CredentialSource credential_for(const FoundTable& /*table*/) override { return client_.aws_credential(); }

  // Null for EntityNotFoundException.
  Json call(std::string_view action, TextMap fields, const std::string& wanted) {
    fields["CatalogId"] = spec_.warehouse;
    std::string members;
    for (const auto& [key, value] : fields) {
      if (!value.empty())
        members += fmt::format("{}{}:{}", members.empty() ? "" : ",", json_string(key), json_string(value));
    }
    const OutboundReply reply = client_.send({.method = "POST",
                                              .url = spec_.url + "/",
                                              .headers = {{"Content-Type", "application/x-amz-json-1.1"},
                                                          {"X-Amz-Target", fmt::format("AWSGlue.{}", action)}},
                                              .body = "{" + members + "}"});
    return reply.status != 200 && error_type(reply) == "EntityNotFoundException" ? Json{} : client_.json(reply, wanted);
  }

  Json get_table(const std::string& name) {
    const auto dot = name.find('.');
    const Json reply = call("GetTable", {{"DatabaseName", name.substr(0, dot)}, {"Name", name.substr(dot + 1)}},
                            "the table " + quote(name));
    if (!reply.exists()) throw ReadFault::missing(fmt::format("the catalog has no table {}", quote(name)));
    if (!reply["Table"].is_object())
      throw ReadFault::damaged(fmt::format("the catalog's reply for {} is no table", quote(name)));
    return reply["Table"];
  }

  void for_each_item(std::string_view action, TextMap fields, std::string_view list, const Json::Visit& visit) {
    const auto fetch = [&](const std::string& token) {
      fields["NextToken"] = token;
      return call(action, fields, fields.contains("DatabaseName") ? "its tables" : "its databases");
    };
    client_.for_each_page(fetch, "NextToken", [&](Json page) { page[list].for_each(visit); });
  }

  CatalogClient client_;
};

}  // namespace

std::unique_ptr<Catalog> open_glue_catalog(const CatalogSpec& spec, const Caller& caller, Duration patience) {
  return std::make_unique<GlueCatalog>(spec, caller, patience);
}

}  // namespace tablecue
