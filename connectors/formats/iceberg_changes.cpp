#include "connectors/formats/iceberg_changes.h"

#include "base/text.h"
#include "connectors/feeds/locations.h"
#include "connectors/stores/fault.h"
#include "connectors/stores/store.h"

namespace tablecue {
namespace {

constexpr std::size_t max_manifest_bytes = std::size_t{128} << 20;

// An address in metadata, spelt as locations are.
std::string normal_address(std::string address) {
  if (address.starts_with("s3a://") || address.starts_with("s3n://")) address.erase(2, 1);
  if (address.starts_with("abfs") || address.starts_with("wasb")) address = normal_location(address).value_or(address);
  if (address.starts_with("file:///")) address.erase(0, std::string_view("file://").size());
  if (address.starts_with("file:/")) address.erase(0, std::string_view("file:").size());
  while (address.ends_with('/')) address.pop_back();
  return address;
}

}  // namespace

ManifestReader::ManifestReader(const ReadRequest& request, const IcebergMetadata& metadata)
    : request_(request),
      table_(*request.table),
      stated_{.name_in_catalog = table_.catalog_name,
              .id = metadata.uuid,
              .location = normal_address(metadata.location),
              .format = TableFormat::iceberg},
      catalog_(table_.catalog ? open_catalog(*table_.catalog, request, patience_of_reading) : nullptr) {}

std::size_t ManifestReader::sum_changes(const Snapshot& snapshot, bool is_undone, bool changes_rows,
                                        PartitionSums& sums) const {
  std::size_t files = 0;
  bool is_own_manifest = false;
  const auto take = [&](const ManifestEntry& entry) {
    // PyIceberg's overwrites mark a deleted file with the snapshot that had added it.
    const bool is_own = entry.snapshot.value_or(snapshot.id) == snapshot.id ||
                        (is_own_manifest && entry.status == ManifestEntry::Status::deleted);
    if (entry.status == ManifestEntry::Status::existing || !is_own) return;
    const bool comes = (entry.status == ManifestEntry::Status::added) != is_undone;
    sums.add(partition_key(entry.partition), comes ? entry.hash : 0 - entry.hash, changes_rows && entry.has_rows);
    ++files;
  };
  for (const ListedManifest& manifest : manifests_of(snapshot)) {
    is_own_manifest = manifest.snapshot == snapshot.id;
    if (manifest.snapshot.value_or(snapshot.id) == snapshot.id)
      parse(manifest.address, [&](std::string_view bytes) { parse_manifest(bytes, take); });
  }
  if (files < snapshot.files_moved) {
    throw ReadFault::damaged(fmt::format("snapshot {} says that it adds or deletes {} files, and its manifests list {}",
                                         snapshot.id, snapshot.files_moved, files));
  }
  return files;
}

void ManifestReader::sum_state(const Snapshot& snapshot, PartitionSums& sums) const {
  const auto take = [&](const ManifestEntry& entry) {
    if (entry.status != ManifestEntry::Status::deleted) sums.add(partition_key(entry.partition), entry.hash, true);
  };
  for (const ListedManifest& manifest : manifests_of(snapshot))
    parse(manifest.address, [&](std::string_view bytes) { parse_manifest(bytes, take); });
}

std::vector<ListedManifest> ManifestReader::manifests_of(const Snapshot& snapshot) const {
  std::vector<ListedManifest> manifests;
  for (const std::string& address : snapshot.manifests) manifests.push_back({address});
  if (!snapshot.manifest_list.empty())
    parse(snapshot.manifest_list, [&](std::string_view bytes) { manifests = parse_manifest_list(bytes); });
  return manifests;
}

void ManifestReader::parse(const std::string& address, const std::function<void(std::string_view)>& parser) const {
  const std::string path = allowed_address(normal_address(address));
  const auto slash = path.rfind('/');
  const std::string name = path.substr(slash + 1);
  const std::string folder = path.substr(0, slash);
  const Stores* const stores = table_.stores.get();
  const auto store = catalog_ ? catalog_->open_files(stated_, folder, stores) : open_store(stores, folder, request_);
  const auto bytes = get_whole(*store, name, max_manifest_bytes);
  try {
    if (!bytes) throw ReadFault::damaged("there is no such file");
    parser(*bytes);
  } catch (const ReadFault& fault) {
    throw fault.in(quote(name));
  }
}

bool ManifestReader::is_allowed(const std::string& address) const {
  if (address.find("/../") != std::string::npos || has_control_character(address)) return false;
  const std::string folder = address.substr(0, address.rfind('/'));
  // A `location` says where the files are, where that is not where the catalog has them.
  const bool goes_by_catalog = catalog_ && (table_.location.empty() || table_.location == stated_.location);
  if (folder.starts_with('/')) return lies_in(folder, goes_by_catalog ? stated_.location : table_.location);
  return store_for(table_.stores.get(), folder) != nullptr ||
         (goes_by_catalog && normal_location(folder) && bucket_of(folder) == bucket_of(stated_.location));
}

std::string ManifestReader::allowed_address(const std::string& address) const {
  // A table that is copied, or mounted elsewhere, still names its first place.
  if (lies_in(address, stated_.location) && (!table_.catalog || !is_allowed(address))) {
    std::string moved = table_.location + address.substr(stated_.location.size());
    if (is_allowed(moved)) return moved;
  }
  if (is_allowed(address)) return address;
  throw ReadFault::forbidden(fmt::format("{} is outside the table's folder and the configured stores", quote(address)));
}

}  // namespace tablecue
