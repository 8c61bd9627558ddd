#include "connectors/stores/store.h"

#include <condition_variable>
#include <mutex>

#include "base/text.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr Duration max_writing_time = std::chrono::seconds(60);

Duration age_of(const StoredFile& file) {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now()) - file.modified;
}

}  // namespace

std::string StoredFile::writing() const { return fmt::format("{}-{}", tag, modified.time_since_epoch().count()); }

StoreAccess access_to(const StoreSpec& store, std::string_view location, const Caller& caller) {
  return {store.endpoint, store.region, store.outbound,
          configured_credential(cloud_of(location), store.credential, store.region, store.outbound, caller)};
}

std::unique_ptr<WritableStore> open_remote_store(StoreAccess access, std::string_view location, std::stop_token stop) {
  return (cloud_of(location) == Cloud::azure ? open_azure_store : open_s3_store)(std::move(access), location,
                                                                                 std::move(stop));
}

std::unique_ptr<Store> open_store(const Stores* stores, const std::string& location, const Caller& caller) {
  if (location.starts_with('/')) return open_local_store(location, caller.stop);
  const StoreSpec* const spec = store_for(stores, location);
  if (spec == nullptr) throw ReadFault::forbidden(fmt::format("{} lies in no configured store", quote(location)));
  return open_remote_store(access_to(*spec, location, caller), location, caller.stop);
}

std::optional<std::string> get_whole(Store& store, const std::string& path, std::size_t max_bytes) {
  auto content = store.get(path, 0, max_bytes + 1);
  if (content && content->size() > max_bytes) {
    throw ReadFault::damaged(fmt::format("{} is over the limit of {} bytes", quote(path), max_bytes));
  }
  return content;
}

bool turn_page(ListQuery& query, const Listing& listing) {
  query.page = listing.next_page;
  query.memory = listing.memory;
  return !query.page.empty();
}

bool may_be_half_written(const Store& store, const StoredFile& file) {
  return store.shows_partial_files() && std::chrono::abs(age_of(file)) < max_writing_time;
}

bool wait_until_aged(const StoredFile& file, Duration quiet, const std::stop_token& stop) {
  const Duration age = age_of(file);
  if (std::chrono::abs(age) >= quiet) return false;  // A time far in the future is not from a write under way.
  sleep_unless_stopped(quiet - age, stop);
  return true;
}

void sleep_unless_stopped(Duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  throw_if_stopped(stop);
}

}  // namespace tablecue
