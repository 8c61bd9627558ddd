#pragma once

#include "connectors/catalogs/catalog.h"
#include "connectors/catalogs/catalog_client.h"

namespace tablecue {

// An Iceberg REST catalog.
class RestCatalog final : public Catalog {
 public:
  // `root` is what stands before "/v1/".
  RestCatalog(const CatalogSpec& spec, const Caller& caller, Duration patience, std::string root,
              std::string warehouse);

  FoundTable describe(const std::string& name) override;
  void list(std::span<const std::string> globs, const Visit& visit) override;
  std::optional<LoadedMetadata> load_iceberg(const std::string& name, const ReadRequest& request,
                                             const std::string& validator) override;
  CredentialSource credential_for(const FoundTable& table) override;

  // False if the server answers that nothing is served at `root`.
  bool is_served();

  struct Routes {
    std::string prefix{};     // Encoded; empty, or ending in "/".
    std::string separator{};  // Encoded; it stands between the levels of a namespace.

    bool operator==(const Routes&) const = default;
  };

 private:
  using Headers = decltype(OutboundRequest::headers);

  OutboundReply ask_for_config();
  void take_config(const OutboundReply& reply);
  OutboundReply load_table(const std::string& name, std::string_view query, const Headers& headers);
  std::string url_of(std::string_view path) const;
  std::string encoded(std::string_view dotted_namespace) const;
  std::vector<std::string> namespaces_in(const std::string& parent);
  Credential vend(const FoundTable& table);

  CatalogClient client_;
  std::string root_;
  std::string warehouse_;
  std::string key_;
  std::optional<Routes> routes_;
};

}  // namespace tablecue
