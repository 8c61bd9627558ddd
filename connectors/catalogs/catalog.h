#pragma once

// What tablecue asks of a catalog. Every method waits on the network, and throws a ReadFault.

#include "connectors/catalogs/iceberg_source.h"
#include "connectors/stores/store.h"

namespace tablecue {

// The commits of a catalog-managed Delta table that its log may not show yet.
struct RatifiedCommits {
  std::int64_t latest{-1};                      // -1 if the catalog does not say.
  std::map<std::int64_t, StoredFile> staged{};  // By version; their names are within _staged_commits/.
};

class Catalog {
 public:
  using Visit = std::function<void(FoundTable)>;

  virtual ~Catalog() = default;

  // `name` is always the catalog's own. The fault is `missing` if it has no such table.
  virtual FoundTable describe(const std::string& name) = 0;

  // Visits at least the tables that the globs match, and no view.
  virtual void list(std::span<const std::string> globs, const Visit& visit) = 0;

  // Null if `validator` still holds.
  virtual std::optional<LoadedMetadata> load_iceberg(const std::string& name, const ReadRequest& request,
                                                     const std::string& validator) = 0;

  virtual RatifiedCommits ratified_commits(const FoundTable& /*table*/) { return {}; }

  // A folder of the table's: with the credential of its configured store, or else with the catalog's. The catalog must
  // outlive the result.
  std::unique_ptr<Store> open_files(const FoundTable& table, const std::string& folder, const Stores* stores);

 protected:
  Catalog(const CatalogSpec& spec, const Caller& caller) : spec_(spec), caller_(caller) {}

  // It may give an empty credential.
  virtual CredentialSource credential_for(const FoundTable& table) = 0;

  const CatalogSpec& spec_;
  const Caller& caller_;
};

// For how long in all one request waits out the catalog's rate limit.
constexpr Duration patience_of_reading = std::chrono::seconds(5);
constexpr Duration patience_of_discovery = std::chrono::minutes(5);

// The arguments must outlive the result.
std::unique_ptr<Catalog> open_catalog(const CatalogSpec& spec, const Caller& caller, Duration patience);

std::unique_ptr<Catalog> open_unity_catalog(const CatalogSpec& spec, const Caller& caller, Duration patience);
std::unique_ptr<Catalog> open_glue_catalog(const CatalogSpec& spec, const Caller& caller, Duration patience);

// Gives the table the location that its catalog names, or else a refusal.
void take_location(FoundTable& table, std::string_view address);

}  // namespace tablecue
