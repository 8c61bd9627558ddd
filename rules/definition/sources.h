#pragma once

// Where tables are, and how they are reached: stores, catalogs, and what discovery has found in them.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/names.h"
#include "base/outbound.h"
#include "base/shared.h"
#include "base/time.h"

namespace tablecue {

using TextMap = std::map<std::string, std::string>;

enum class TableFormat : std::uint8_t { delta, iceberg, files, probe };

enum class Cloud : std::uint8_t { aws, azure, google };

// A command that is run for what it prints.
struct QueryCommand {
  std::vector<std::string> arguments{};
  TextMap env{};
  std::string working_dir{};
  Duration timeout{std::chrono::seconds(30)};

  bool operator==(const QueryCommand&) const = default;
};

// One way to get a cloud's credentials.
struct CredentialSpec {
  enum class Kind : std::uint8_t {
    none,
    keys,
    account_key,
    sas,
    client_secret,
    service_account,
    web_identity,
    file,
    command,
    instance_role,
    container_role
  };

  Kind kind{};
  TextMap settings{};  // By their names in the configuration.
  QueryCommand command{};

  std::string setting(const std::string& key, std::string_view otherwise = {}) const {
    const auto found = settings.find(key);
    return found == settings.end() ? std::string(otherwise) : found->second;
  }

  bool operator==(const CredentialSpec&) const = default;
};

struct StoreSpec {
  std::string endpoint{};  // With no slash at the end. Empty for the cloud's own.
  std::string region{};
  CredentialSpec credential{};
  Outbound outbound{};

  bool operator==(const StoreSpec&) const = default;
};

// A location such as "s3://bucket/path" to its store. The longest prefix on a "/" boundary wins.
using Stores = std::map<std::string, StoreSpec>;

// These take normal locations.
Cloud cloud_of(std::string_view location);
// "s3://bucket", or for a local path its top folder.
std::string_view bucket_of(std::string_view location);
// Whether `path` is `folder` or lies under it.
bool lies_in(std::string_view path, std::string_view folder);
// The configured store that holds a location, or null. `stores` may be null.
const StoreSpec* store_for(const Stores* stores, std::string_view location);

// Such as "https://sts.eu-west-1.amazonaws.com".
std::string aws_endpoint(std::string_view service, std::string_view region);

struct CatalogSpec {
  enum class Kind : std::uint8_t { iceberg_rest, unity, glue };

  std::string url{};        // With no slash at the end.
  std::string warehouse{};  // For Glue, the catalog's id.
  std::string token{};
  // For OAuth2 client credentials, in place of `token`.
  std::string client_id{};
  std::string client_secret{};
  std::string token_url{};
  std::string scope{};

  Kind kind{};
  std::string name{};
  std::string token_file{};
  TextMap headers{};
  std::string region{};
  std::string signing_name{};  // The AWS service to sign requests for; empty for no signature.
  CredentialSpec credential{};
  double max_requests_per_second{};  // Zero for no limit.
  Outbound outbound{};

  // Whether only the catalog can tell a table's format, or that it is a view.
  bool has_any_format() const { return kind != Kind::iceberg_rest; }

  bool operator==(const CatalogSpec&) const = default;
};

// One item of `discover`.
struct DiscoverySpec {
  Shared<CatalogSpec> catalog{};
  std::string under{};  // A location, in place of a catalog.
  // Under a location, a name is these texts with a folder's name between each two.
  std::vector<std::string> name_parts{};
  std::optional<TableFormat> format{};  // Null if each folder tells its own.
  std::vector<std::string> tables{};    // Globs in lower case,
  std::vector<std::string> exclude{};   // as are these.
  Duration every{std::chrono::seconds(300)};
  Duration poll{std::chrono::seconds(60)};
  Duration expect_every{};

  bool operator==(const DiscoverySpec&) const = default;
};

// What a catalog, or a listing of folders, has said of one name.
struct FoundTable {
  std::string source{};  // The catalog's name, or the location that was listed.
  std::string name_in_catalog{};
  std::string id{};
  std::string location{};
  TableFormat format{};
  std::vector<std::string> depends_on{};  // Full names. Only a view has any.
  std::string refusal{};                  // Why it cannot be read from outside its catalog, as a clause.
  bool is_catalog_managed{};
  bool has_existed{};
  bool is_new{};  // It was not there at an earlier look, so all its commits are changes.
  WallTime found_at{};
  std::optional<WallTime> gone_at{};

  bool is_view() const { return !depends_on.empty(); }
  bool operator==(const FoundTable&) const = default;
};

// All that discovery remembers. It is stored with the definitions.
struct Found {
  std::map<TableName, Shared<FoundTable>> tables{};
  std::set<std::string> listed{};  // The patterns that have had a whole listing, by pattern_id.

  bool operator==(const Found&) const = default;
};

// A table or view that the configuration names, and whose catalog tells what it is.
struct NamedTable {
  TableName name{};
  Shared<CatalogSpec> catalog{};
  std::string name_in_catalog{};
  Duration poll{};

  bool operator==(const NamedTable&) const = default;
};

// What there is to find for one configuration.
struct Searches {
  std::vector<DiscoverySpec> patterns{};
  std::vector<NamedTable> named{};
  Shared<Stores> stores{};

  bool empty() const { return patterns.empty() && named.empty(); }
};

}  // namespace tablecue
