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

bool lies_in(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

const StoreSpec* store_for(const TableSpec& table, std::string_view location) {
  if (!table.stores) return nullptr;
  const StoreSpec* longest = nullptr;
  for (const auto& [prefix, store] : *table.stores) {
    if (lies_in(location, prefix)) longest = &store;  // A longer prefix sorts later.
  }
  return longest;
}

std::unique_ptr<Store> open_store(const TableSpec& table, const std::string& location, const std::stop_token& stop) {
  if (location.starts_with('/')) return open_local_store(location, stop);
  if (const StoreSpec* spec = store_for(table, location)) return open_s3_store(*spec, location, stop);
  throw ReadFault::forbidden(fmt::format("{} lies in no configured store", quote(location)));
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
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, quiet - age, [] { return false; });
  throw_if_stopped(stop);
  return true;
}

}  // namespace tablecue
