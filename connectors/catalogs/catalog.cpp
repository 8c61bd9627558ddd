#include "connectors/catalogs/catalog.h"

#include "base/text.h"
#include "connectors/catalogs/rest_catalog.h"
#include "connectors/feeds/locations.h"
#include "connectors/stores/fault.h"

namespace tablecue {

std::unique_ptr<Store> Catalog::open_files(const FoundTable& table, const std::string& folder, const Stores* stores) {
  const StoreSpec* const store = store_for(stores, folder);
  const bool has_own_credential = store != nullptr && store->credential.kind != CredentialSpec::Kind::none;
  // The catalog's credential goes to no other bucket than the table's.
  if (folder.starts_with('/') || has_own_credential || bucket_of(folder) != bucket_of(table.location))
    return open_store(stores, folder, caller_);

  StoreAccess access{.outbound = spec_.outbound, .credential = credential_for(table)};
  SharedCredential vended;
  try {
    vended = access.credential(nullptr);
  } catch (const ReadFault& fault) {
    // Such a store may be a public one.
    const bool may_be_unsigned = store != nullptr && spec_.kind == CatalogSpec::Kind::iceberg_rest;
    if (!may_be_unsigned || fault.status() != Reading::Status::forbidden) throw;
    return open_store(stores, folder, caller_);
  }
  if (store != nullptr) access = {store->endpoint, store->region, store->outbound, access.credential};
  if (store == nullptr && vended->access_key.empty() && vended->bearer.empty() && vended->sas.empty()) {
    throw ReadFault::forbidden(
        fmt::format("{} lies in no configured store, and the catalog gives no credential for it", quote(folder)));
  }
  if (access.endpoint.empty()) access.endpoint = vended->endpoint;
  if (!vended->region.empty()) access.region = vended->region;
  return open_remote_store(std::move(access), folder, caller_.stop);
}

std::unique_ptr<Catalog> open_catalog(const CatalogSpec& spec, const Caller& caller, Duration patience) {
  switch (spec.kind) {
    case CatalogSpec::Kind::unity: return open_unity_catalog(spec, caller, patience);
    case CatalogSpec::Kind::glue: return open_glue_catalog(spec, caller, patience);
    case CatalogSpec::Kind::iceberg_rest: break;
  }
  return std::make_unique<RestCatalog>(spec, caller, patience, spec.url, spec.warehouse);
}

void take_location(FoundTable& table, std::string_view address) {
  table.location = normal_location(address).value_or("");
  if (!table.location.empty()) return;
  table.refusal = address.empty() ? "the catalog gives no location for it"
                                  : fmt::format("it lies in {}, which tablecue cannot reach",
                                                quote(address.substr(0, address.find('/'))));
}

}  // namespace tablecue
