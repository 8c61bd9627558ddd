#include "app/config/catalogs.h"

#include <fmt/format.h>

#include "app/config/credentials.h"
#include "app/config/outbound.h"
#include "app/config/stores.h"
#include "app/config/target.h"
#include "base/environment.h"
#include "base/text.h"
#include "rules/definition/secrets.h"

namespace tablecue::config {
namespace {

class CatalogReader {
  using Kind = CatalogSpec::Kind;

 public:
  CatalogReader(Reader& reader, const Surroundings& around)
      : reader_(reader), around_(around), catalog_{.outbound = around.outbound} {}

  CatalogSpec read(const Value& map) && {
    // These two decide which other keys there are.
    bool is_signed = false;
    for (const Entry& entry : reader_.entries_of(map, "a key")) {
      is_signed = is_signed || entry.key.text == "signing_name";
      if (entry.key.text == "kind")
        catalog_.kind =
            static_cast<Kind>(as_choice(reader_.value_of(entry.value, "kind"), {"iceberg_rest", "unity", "glue"}));
    }
    is_signed = (is_signed && catalog_.kind == Kind::iceberg_rest) || catalog_.kind == Kind::glue;
    CredentialReader aws(reader_, Cloud::aws, around_.folder);
    std::vector<Key> more = is_signed ? aws.keys() : bearer_keys();
    std::ranges::move(own_keys(), std::back_inserter(more));
    std::ranges::move(outbound_keys(catalog_.outbound, around_.folder), std::back_inserter(more));
    const auto needed_if = [](bool is_needed) { return is_needed ? Key::Presence::required : Key::Presence::optional; };
    const auto read_region = [&](const Value& value) {
      if (!is_signed && catalog_.kind == Kind::iceberg_rest) value.refuse("needs signing_name");
      catalog_.region = as_region(value);
    };
    reader_.read_keys(
        map,
        {{"kind", [](const Value&) {}},
         {"url", [&](const Value& value) { read_url(value); }, needed_if(catalog_.kind != Kind::glue)},
         {"region", read_region, needed_if(is_signed)},
         {"headers", [&](const Value& value) { read_own_headers(value); }},
         {"max_requests_per_second",
          [&](const Value& value) { catalog_.max_requests_per_second = as_number(value, 0.1, 1e6, "requests"); }}},
        more);
    if (catalog_.kind == Kind::glue) {
      catalog_.signing_name = "glue";
      if (catalog_.url.empty()) catalog_.url = aws_endpoint("glue", catalog_.region);
    }
    catalog_.outbound = with_environment(std::move(catalog_.outbound));
    catalog_.credential = aws.finish(map, catalog_.region);
    if (is_signed && catalog_.credential.kind == CredentialSpec::Kind::none)
      reader_.mistakes().add(map.node.place,
                             "the catalog needs AWS credentials, such as web_identity_file and role_arn");
    if (client_keys_ == 1)
      reader_.mistakes().add(map.node.place, "a catalog takes both client_id and client_secret, or neither");
    return std::move(catalog_);
  }

 private:
  void read_url(const Value& value) {
    catalog_.url = as_address(value);
    const std::string_view api = catalog_.kind == Kind::unity ? "/api/2.1/unity-catalog" : "/v1";
    if (catalog_.url.ends_with(api)) catalog_.url.erase(catalog_.url.rfind(api));
  }

  void read_own_headers(const Value& map) {
    for (const auto& [name, text] : read_fixed_headers(reader_, map))
      catalog_.headers[name] = trimmed(text_with_secrets(text, environment_variable));
  }

  std::vector<Key> own_keys() {
    const auto name_into = [](std::string& field) { return [&field](const Value& value) { field = as_name(value); }; };
    if (catalog_.kind == Kind::glue) return {{"catalog_id", name_into(catalog_.warehouse)}};
    if (catalog_.kind == Kind::unity) {
      return {{"workspace_id",
               [this](const Value& value) { catalog_.headers["X-Databricks-Workspace-Id"] = as_credential(value); }}};
    }
    return {{"warehouse", name_into(catalog_.warehouse)},
            {"signing_name", [this](const Value& value) {
               catalog_.signing_name = ascii_lower(trimmed(as_name(value)));
               if (!is_word(catalog_.signing_name, "-"))
                 value.refuse_as("Write a service of AWS, such as s3tables or glue");
             }}};
  }

  std::vector<Key> bearer_keys() {
    const auto client_key = [this](std::string& field) {
      return [this, &field](const Value& value) {
        ++client_keys_;
        field = as_credential(value);
      };
    };
    const auto alone = [this](const Value& value) -> const Value& {
      if (client_keys_ > 0) value.refuse("cannot stand beside client_id and client_secret");
      if (!catalog_.token.empty()) value.refuse("cannot stand beside token");
      return value;
    };
    const auto for_client = [this](const Value& value) -> const Value& {
      if (client_keys_ == 0) value.refuse("needs client_id and client_secret");
      return value;
    };
    return {
        {"client_id", client_key(catalog_.client_id)},
        {"client_secret", client_key(catalog_.client_secret)},
        {"token", [this, alone](const Value& value) { catalog_.token = as_credential(alone(value)); }},
        {"token_file",
         [this, alone](const Value& value) { catalog_.token_file = as_path(alone(value), around_.folder); }},
        {"token_url", [this, for_client](const Value& value) { catalog_.token_url = as_address(for_client(value)); }},
        {"scope", [this, for_client](const Value& value) { catalog_.scope = as_name(for_client(value)); }}};
  }

  Reader& reader_;
  const Surroundings& around_;
  CatalogSpec catalog_;
  int client_keys_{};
};

}  // namespace

std::map<std::string, Shared<CatalogSpec>> read_catalogs(Reader& reader, const Value& map, const Surroundings& around) {
  std::map<std::string, Shared<CatalogSpec>> catalogs;
  reader.read_entries(map, "a catalog's name", [&](const Entry& entry) {
    auto& catalog = catalogs[as_name(entry.key)] = std::make_shared<const CatalogSpec>();
    CatalogSpec spec = CatalogReader(reader, around).read(reader.value_of(entry.value, "the catalog"));
    spec.name = entry.key.written.value_or(entry.key.text);
    catalog = std::make_shared<const CatalogSpec>(std::move(spec));
  });
  return catalogs;
}

Shared<CatalogSpec> as_catalog(Reader& reader, const Value& value, const Surroundings& around) {
  if (const auto found = around.catalogs.find(as_name(value)); found != around.catalogs.end()) return found->second;
  std::vector<std::string_view> names;
  for (const auto& [name, catalog] : around.catalogs) names.emplace_back(name);
  value.refuse(fmt::format("{} is not declared under catalogs{}", value.shown(),
                           value.written ? "" : reader.mistakes().suggest(value.text, names)));
}

std::string problem_of_name(const CatalogSpec& catalog, std::string_view name_in_catalog) {
  const auto dots = std::ranges::count(name_in_catalog, '.');
  const bool has_ends = !name_in_catalog.starts_with('.') && !name_in_catalog.ends_with('.');
  if (catalog.kind == CatalogSpec::Kind::unity)
    return dots == 2 && has_ends
               ? ""
               : "its name in the catalog needs three parts. Write name_in_catalog: CATALOG.SCHEMA.TABLE";
  return dots > 0 && has_ends ? ""
                              : "its name in the catalog needs a namespace. Write name_in_catalog: NAMESPACE.TABLE";
}

}  // namespace tablecue::config
