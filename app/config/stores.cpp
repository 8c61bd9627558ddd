#include "app/config/stores.h"

#include "app/config/target.h"
#include "base/text.h"
#include "connectors/feeds/locations.h"

namespace tablecue::config {
namespace {

// Never shown, since a wrong one may hold a password.
std::string as_address(const Value& value) {
  std::string text(trimmed(as_text(value)));
  text.erase(text.find_last_not_of('/') + 1);
  const std::string lower = ascii_lower(text);
  if (!lower.starts_with("http://") && !lower.starts_with("https://"))
    value.refuse("must start with http:// or https://");
  if (text.find_first_of("@?# ") != std::string::npos || has_control_character(text)) {
    value.refuse("must hold no user, password, query or space");
  }
  check_url_syntax(value, text);
  return text;
}

StoreSpec read_store(Reader& reader, const Value& map) {
  StoreSpec store{.region = "us-east-1"};
  const auto read_endpoint = [&](const Value& value) {
    store.endpoint = as_address(value);
    if (store.endpoint.find('/', store.endpoint.find("://") + 3) != std::string::npos) {
      value.refuse("must be the server's address alone, without a bucket or a path");
    }
  };
  int keys = 0;
  const auto read_key = [&](std::string& key) -> ReadValue {
    return [&](const Value& value) {
      ++keys;
      key = as_credential(value);
    };
  };
  const auto read_session_token = [&](const Value& value) {
    store.session_token = as_credential(value);
    if (keys == 0) value.refuse("needs access_key and secret_key");
  };
  reader.read_keys(map, {{"endpoint", read_endpoint, Key::Presence::required},
                         {"region", [&](const Value& value) { store.region = trimmed(as_name(value)); }},
                         {"access_key", read_key(store.access_key)},
                         {"secret_key", read_key(store.secret_key)},
                         {"session_token", read_session_token}});
  if (keys == 1) reader.mistakes().add(map.node.place, "a store takes both access_key and secret_key, or neither");
  return store;
}

CatalogSpec read_catalog(Reader& reader, const Value& map) {
  CatalogSpec catalog;
  const auto read_url = [&](const Value& value) {
    catalog.url = as_address(value);
    if (catalog.url.ends_with("/v1")) catalog.url.resize(catalog.url.size() - 3);
  };
  int credentials = 0;
  const auto read_credential = [&](std::string& credential) -> ReadValue {
    return [&](const Value& value) {
      ++credentials;
      credential = as_credential(value);
    };
  };
  const auto read_token = [&](const Value& value) {
    catalog.token = as_credential(value);
    if (credentials > 0) value.refuse("cannot stand beside client_id and client_secret");
  };
  const auto for_client = [&](const Value& value) -> const Value& {
    if (credentials == 0) value.refuse("needs client_id and client_secret");
    return value;
  };
  reader.read_keys(map, {{"url", read_url, Key::Presence::required},
                         {"warehouse", [&](const Value& value) { catalog.warehouse = as_name(value); }},
                         {"client_id", read_credential(catalog.client_id)},
                         {"client_secret", read_credential(catalog.client_secret)},
                         {"token", read_token},
                         {"token_url", [&](const Value& value) { catalog.token_url = as_address(for_client(value)); }},
                         {"scope", [&](const Value& value) { catalog.scope = as_name(for_client(value)); }}});
  if (credentials == 1) {
    reader.mistakes().add(map.node.place, "a catalog takes both client_id and client_secret, or neither");
  }
  return catalog;
}

}  // namespace

Stores read_stores(Reader& reader, const Value& map) {
  Stores stores;
  reader.read_entries(map, "a store's name", [&](const Entry& entry) {
    const auto prefix = normal_location(as_text(entry.key));
    if (!prefix || !prefix->starts_with("s3://")) {
      entry.key.refuse("must have the form s3://bucket or s3://bucket/path. Only S3-compatible stores are read");
    }
    const auto [store, added] = stores.try_emplace(*prefix);
    if (!added) entry.key.refuse("is another spelling of an earlier one");
    store->second = read_store(reader, reader.value_of(entry.value, "the store"));
  });
  return stores;
}

Catalogs read_catalogs(Reader& reader, const Value& map) {
  Catalogs catalogs;
  reader.read_entries(map, "a catalog's name", [&](const Entry& entry) {
    auto& catalog = catalogs[as_name(entry.key)] = std::make_shared<const CatalogSpec>();
    catalog = std::make_shared<const CatalogSpec>(read_catalog(reader, reader.value_of(entry.value, "the catalog")));
  });
  return catalogs;
}

bool can_read(const Stores& stores, const std::string& location) {
  if (location.starts_with('/')) return true;
  for (std::size_t slash = location.find('/'); slash != std::string::npos; slash = location.find('/', slash + 1)) {
    if (stores.contains(location.substr(0, slash))) return true;
  }
  return stores.contains(location);
}

}  // namespace tablecue::config
