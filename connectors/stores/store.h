#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "connectors/credentials/credential.h"
#include "rules/definition/spec.h"

namespace tablecue {

struct StoredFile {
  std::string name{};  // Relative to the folder that was listed.
  std::uint64_t size{};
  WallTime modified{};
  std::string tag{};   // The ETag without its quotes; on a disk, the size and modification time.
  WallTime arrived{};  // On a disk, a file that is moved or copied may keep an older `modified`.

  // Unlike an ETag, it also tells two writings of the same content apart.
  std::string writing() const;
};

struct ListQuery {
  std::string folder{};  // Empty, or ending in "/".
  std::string after{};   // Only names that sort after this, byte by byte.
  bool recursive{};      // A store may leave out subfolders whose names start with "_" or ".".
  std::string page{};    // The last listing's next_page,
  std::any memory{};     // and its memory.
};

struct Listing {
  std::vector<StoredFile> files{};  // Sorted. There may be none on a page that is not the last.
  std::string next_page{};          // Empty on the last page.
  std::any memory{};  // Spares a store that cannot list from a name the reading of all names for each page.
  WallTime time{};    // By the store's own clock, and no later than the listing began.
  std::vector<std::string> folders{};  // Unless it is recursive: the subfolders, on one page or another.
};

// The files under one location. Its methods throw a ReadFault.
class Store {
 public:
  virtual ~Store() = default;

  // The fault is `missing` for a bucket or a local folder that is not there.
  virtual Listing list(const ListQuery& query) = 0;

  // Up to `length` bytes from `offset`, fewer only at the file's end; null if there is no such file.
  virtual std::optional<std::string> get(const std::string& path, std::uint64_t offset, std::size_t length) = 0;

  // Whether a file can be seen before it is whole.
  virtual bool shows_partial_files() const = 0;
};

class WritableStore : public Store {
 public:
  // Makes or replaces a file.
  virtual void put(const std::string& path, std::string content) = 0;
};

// How a store is reached. What is left empty is the cloud's own.
struct StoreAccess {
  std::string endpoint{};
  std::string region{};
  Outbound outbound{};
  CredentialSource credential{};
};

// The arguments must outlive the result.
StoreAccess access_to(const StoreSpec& store, std::string_view location, const Caller& caller);

std::unique_ptr<Store> open_local_store(std::string folder, std::stop_token stop);
std::unique_ptr<WritableStore> open_s3_store(StoreAccess access, std::string_view location, std::stop_token stop);
std::unique_ptr<WritableStore> open_azure_store(StoreAccess access, std::string_view location, std::stop_token stop);

// For a location in any cloud.
std::unique_ptr<WritableStore> open_remote_store(StoreAccess access, std::string_view location, std::stop_token stop);

// Throws unless the location is a local path or lies in a configured store. `stores` may be null.
std::unique_ptr<Store> open_store(const Stores* stores, const std::string& location, const Caller& caller);

// A file over `max_bytes` is damaged.
std::optional<std::string> get_whole(Store& store, const std::string& path, std::size_t max_bytes);

// Moves the query on to the next page; false after the last.
bool turn_page(ListQuery& query, const Listing& listing);

// Whether damage in this file is best explained by a writer that is still at it.
bool may_be_half_written(const Store& store, const StoredFile& file);

// Returns once the file's listed state is `quiet` old, and says whether that took a wait.
bool wait_until_aged(const StoredFile& file, Duration quiet, const std::stop_token& stop);

}  // namespace tablecue
