#include "app/daemon/store_backup.h"

#include <array>
#include <fstream>
#include <random>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/sha.h>

#include "base/refusal.h"
#include "base/text.h"
#include "connectors/feeds/locations.h"
#include "connectors/stores/fault.h"
#include "connectors/stores/store.h"
#include "storage/maintenance/backup.h"

namespace tablecue {
namespace {

// One part is in memory at a time, in a few copies.
constexpr std::size_t backup_part_bytes = std::size_t{8} << 20;
constexpr std::size_t max_manifest_bytes = std::size_t{64} << 20;
constexpr const char* manifest_name = "manifest.json";

struct BackupPart {
  std::string object{};
  std::size_t size{};
  std::string sha256{};
};

struct BackupFile {
  std::string name{};  // In the data directory.
  std::vector<BackupPart> parts{};
};

struct BackupManifest {
  int format{};
  std::vector<BackupFile> files{};
};

std::string sha256_of(const std::string& bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string manifest_text(const BackupManifest& manifest) {
  boost::json::array files;
  for (const BackupFile& file : manifest.files) {
    boost::json::array parts;
    for (const BackupPart& part : file.parts)
      parts.emplace_back(boost::json::object{{"object", part.object}, {"size", part.size}, {"sha256", part.sha256}});
    files.emplace_back(boost::json::object{{"name", file.name}, {"parts", std::move(parts)}});
  }
  return boost::json::serialize(
      boost::json::object{{"tablecue_data_format", manifest.format}, {"files", std::move(files)}});
}

// A name from the store must not lead out of the data directory.
bool is_backup_file(std::string_view name) {
  return name == "high-water" || (name.starts_with("db/") && is_word(name.substr(3), "-_.") && name[3] != '.');
}

std::optional<BackupManifest> parse_manifest(const std::string& text) try {
  const boost::json::value document = boost::json::parse(text);
  BackupManifest manifest{document.at("tablecue_data_format").to_number<int>()};
  if (manifest.format > data_format) return manifest;  // The rest may have another form.
  for (const boost::json::value& item : document.at("files").as_array()) {
    BackupFile& file = manifest.files.emplace_back(BackupFile{std::string(item.at("name").as_string())});
    if (!is_backup_file(file.name)) return std::nullopt;
    for (const boost::json::value& part : item.at("parts").as_array()) {
      file.parts.push_back({std::string(part.at("object").as_string()), part.at("size").to_number<std::size_t>(),
                            std::string(part.at("sha256").as_string())});
      if (file.parts.back().size > backup_part_bytes) return std::nullopt;
    }
  }
  const bool has_mark = std::ranges::count(manifest.files, "high-water", &BackupFile::name) == 1;
  return manifest.format > 0 && has_mark ? std::optional(std::move(manifest)) : std::nullopt;
} catch (const std::exception&) {
  return std::nullopt;
}

std::unique_ptr<WritableStore> open_backup_store(const std::string& location, const Stores* stores,
                                                 const Caller& caller) {
  const StoreSpec* const spec = store_for(stores, location);
  if (spec == nullptr) {
    throw Refusal(Refusal::Kind::bad_input,
                  fmt::format("{} lies in no configured store. Add it under stores", quote(location)));
  }
  return open_remote_store(access_to(*spec, location, caller), location, caller.stop);
}

bool holds_nothing(Store& store) {
  for (ListQuery query;;) {
    const Listing listing = store.list(query);
    if (!listing.files.empty() || !listing.folders.empty()) return false;
    if (!turn_page(query, listing)) return true;
  }
}

std::string fetch_part(Store& store, const BackupPart& part) {
  std::optional<std::string> bytes = store.get(part.object, 0, part.size + 1);
  if (!bytes) throw ReadFault::damaged(fmt::format("{} is missing", quote(part.object)));
  if (bytes->size() != part.size || sha256_of(*bytes) != part.sha256)
    throw ReadFault::damaged(fmt::format("{} does not match its checksum", quote(part.object)));
  return *std::move(bytes);
}

BackupFile upload_file(WritableStore& store, const std::filesystem::path& folder, const std::string& name,
                       const std::string& upload) {
  BackupFile file{name};
  std::ifstream stream(folder / name, std::ios::binary);
  for (std::uintmax_t left = std::filesystem::file_size(folder / name); left > 0;) {
    std::string bytes(std::min<std::uintmax_t>(left, backup_part_bytes), '\0');
    if (!stream.read(bytes.data(), std::ssize(bytes)))
      throw StorageError(fmt::format("{} cannot be read", (folder / name).string()));
    left -= bytes.size();
    const BackupPart& part = file.parts.emplace_back(
        BackupPart{fmt::format("{}/{}.{}", upload, name, file.parts.size()), bytes.size(), sha256_of(bytes)});
    store.put(part.object, std::move(bytes));
    fetch_part(store, part);  // What cannot be read back is no backup.
  }
  return file;
}

void download_file(Store& store, const BackupFile& file, const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / file.name;
  const FileDescriptor private_file(path, O_WRONLY | O_CREAT | O_EXCL);
  std::ofstream stream(path, std::ios::binary);
  for (const BackupPart& part : file.parts) {
    if (stream) stream << fetch_part(store, part);
  }
  if (!stream.flush()) throw StorageError(fmt::format("{} cannot be written. Is the disk full?", path.string()));
  private_file.sync();
}

}  // namespace

// The address is not shown, since it may carry a key.
std::string backup_location(const std::string& address) {
  const bool has_scheme =
      address.starts_with("s3://") || address.starts_with("abfss://") || address.starts_with("gs://");
  const auto location = has_scheme && address.find('?') == address.npos ? normal_location(address) : std::nullopt;
  if (!location) {
    throw Refusal(Refusal::Kind::bad_input,
                  "a backup's place must be a folder, or have the form s3://bucket/path, gs://bucket/path or "
                  "abfss://container@account/path");
  }
  return *location;
}

void back_up_to_store(const DataDirectory& directory, const Database& database, const std::string& address,
                      const Stores* stores, const Caller& caller) try {
  const std::string location = backup_location(address);
  const auto store = open_backup_store(location, stores, caller);
  const std::string taken =
      fmt::format("{} is not empty, and nothing is ever overwritten. Name another place.", location);
  if (!holds_nothing(*store)) throw StorageError(taken);
  // Its parts have a folder of their own, so two daemons that were given one address cannot mix theirs.
  std::random_device random;
  const std::string upload = fmt::format("{:08x}{:08x}", random(), random());
  with_temporary_backup(directory, database, [&](const DataDirectory& backup) {
    BackupManifest manifest{backup.format(), {upload_file(*store, backup.path(), "high-water", upload)}};
    for (const auto& entry : std::filesystem::directory_iterator(backup.database())) {
      if (!entry.is_regular_file()) continue;
      manifest.files.push_back(upload_file(*store, backup.path(), "db/" + entry.path().filename().string(), upload));
    }
    if (store->get(manifest_name, 0, 1)) throw StorageError(taken);
    store->put(manifest_name, manifest_text(manifest));
  });
} catch (const ReadFault& fault) {
  throw StorageError(fault.what());
}

JournalMark restore_from_store(const std::string& address, const Stores* stores, const Caller& caller,
                               const std::filesystem::path& data_dir) {
  const std::string location = backup_location(address);
  try {
    const auto store = open_backup_store(location, stores, caller);
    const auto text = get_whole(*store, manifest_name, max_manifest_bytes);
    if (!text) throw ReadFault::missing("it has no manifest.json, so it is no backup, or one that was cut short");
    const auto manifest = parse_manifest(*text);
    if (!manifest) throw ReadFault::damaged("its manifest.json is damaged");
    if (manifest->format > data_format) throw ReadFault::unsupported("a newer tablecue wrote it. Run that one");
    return restore_fetched(data_dir, manifest->format, [&](const DataDirectory& copy) {
      create_folder_durably(copy.database());
      for (const BackupFile& file : manifest->files) download_file(*store, file, copy.path());
      sync_path(copy.database());
    });
  } catch (const ReadFault& fault) {
    throw StorageError(fmt::format("{} cannot be restored: {}.", location, fault.what()));
  }
}

}  // namespace tablecue
