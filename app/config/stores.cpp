#include "app/config/stores.h"

#include "app/config/credentials.h"
#include "app/config/outbound.h"
#include "base/text.h"
#include "connectors/feeds/locations.h"

namespace tablecue::config {
namespace {

StoreSpec read_store(Reader& reader, const Value& map, Cloud cloud, const Surroundings& around) {
  StoreSpec store{.outbound = around.outbound};
  bool has_place = cloud != Cloud::aws;
  const auto read_endpoint = [&](const Value& value) {
    has_place = true;
    store.endpoint = as_address(value);
    // Azure's emulator has the account in the path.
    if (cloud != Cloud::azure && store.endpoint.find('/', store.endpoint.find("://") + 3) != std::string::npos)
      value.refuse("must be the server's address alone, without a bucket or a path");
    if (store.endpoint.find(".dfs.") != std::string::npos)
      value.refuse("must be the account's .blob. address, not .dfs.");
  };
  const auto read_region = [&](const Value& value) {
    has_place = true;
    if (cloud != Cloud::aws) value.refuse("is for S3 only");
    store.region = as_region(value);
  };
  CredentialReader credential(reader, cloud, around.folder);
  std::vector<Key> more = credential.keys();
  std::ranges::move(outbound_keys(store.outbound, around.folder), std::back_inserter(more));
  reader.read_keys(map, {{"endpoint", read_endpoint}, {"region", read_region}}, more);
  if (!has_place) reader.mistakes().add(map.node.place, "the store needs endpoint, or for Amazon S3 its region");
  if (cloud == Cloud::aws && store.region.empty()) store.region = "us-east-1";
  store.credential = credential.finish(map, store.region);
  store.outbound = with_environment(std::move(store.outbound));
  return store;
}

}  // namespace

Stores read_stores(Reader& reader, const Value& map, const Surroundings& around, std::string_view only_for) {
  Stores stores;
  reader.read_entries(map, "a store's name", [&](const Entry& entry) {
    const auto prefix = normal_location(as_text(entry.key));
    if (!prefix || prefix->starts_with('/'))
      entry.key.refuse(
          "must have the form s3://bucket, gs://bucket or abfss://container@account, with or without a path");
    if (!only_for.empty() && !lies_in(only_for, *prefix)) return;
    const auto [store, added] = stores.try_emplace(*prefix);
    if (!added) entry.key.refuse("is another spelling of an earlier one");
    store->second = read_store(reader, reader.value_of(entry.value, "the store"), cloud_of(*prefix), around);
  });
  return stores;
}

bool can_read(const Stores& stores, const std::string& location) {
  return location.starts_with('/') || store_for(&stores, location) != nullptr;
}

std::string as_region(const Value& value) {
  const std::string_view region = trimmed(as_name(value));
  if (region.find_first_of("/:@?# ") != std::string_view::npos) value.refuse_as("Write a region, such as eu-west-1");
  return std::string(region);
}

// The location is never shown, since some spellings of it carry keys.
std::string as_location(const Value& value, const std::filesystem::path& folder) {
  const std::string_view text = trimmed(as_text(value));
  const std::size_t colon = text.find(':');
  const bool has_scheme = colon != std::string_view::npos && colon < text.find('/');
  const auto location = normal_location(has_scheme ? std::string(text) : as_path(value, folder));
  if (!location) {
    value.refuse(
        "must be a local path, or have the form s3://bucket/path, gs://bucket/path or abfss://container@account/path");
  }
  return *location;
}

}  // namespace tablecue::config
