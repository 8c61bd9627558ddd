#include "app/simulate/memory_journal.h"

#include "base/check.h"
#include "storage/records/keys.h"

namespace tablecue {
namespace {

// Holds a copy of its place, so that keys may be erased under it.
class MemoryIterator final : public KeyIterator {
 public:
  using Keys = decltype(MemoryDisk::keys);

  MemoryIterator(const Keys& keys, std::string prefix) : keys_(keys), prefix_(std::move(prefix)) {}

  bool seek_at_or_after(std::string_view key) override { return land(keys_.lower_bound(key)); }
  bool seek_at_or_before(std::string_view key) override { return land_before(keys_.upper_bound(key)); }
  bool next() override { return land(keys_.upper_bound(at_.first)); }
  bool previous() override { return land_before(keys_.lower_bound(at_.first)); }
  std::string_view key() const override { return at_.first; }
  std::string_view value() const override { return at_.second; }

 private:
  bool land(Keys::const_iterator at) {
    if (at == keys_.end() || !at->first.starts_with(prefix_)) return false;
    at_ = *at;
    return true;
  }
  bool land_before(Keys::const_iterator at) { return at != keys_.begin() && land(std::prev(at)); }

  const Keys& keys_;
  std::string prefix_;
  std::pair<std::string, std::string> at_;
};

}  // namespace

std::optional<std::string> MemoryDisk::get(const std::string& key) const {
  const auto found = keys.find(key);
  return found == keys.end() ? std::nullopt : std::optional(found->second);
}

std::unique_ptr<KeyIterator> MemoryDisk::iterate(const std::string& prefix) const {
  return std::make_unique<MemoryIterator>(keys, prefix);
}

void MemoryJournal::submit(Batch batch, std::function<void()> on_durable) {
  unsynced_.emplace_back(std::move(batch), std::move(on_durable));
}

std::optional<std::string> MemoryJournal::get_latest(const std::string& key) const {
  TC_CHECK(keys::is_read_back(key));
  for (auto entry = unsynced_.rbegin(); entry != unsynced_.rend(); ++entry) {
    for (auto write = entry->first.writes.rbegin(); write != entry->first.writes.rend(); ++write) {
      if (write->key == key) return write->value;
    }
  }
  return disk_.get(key);
}

std::vector<Batch> MemoryJournal::oldest(std::size_t count) const {
  std::vector<Batch> batches;
  for (std::size_t index = 0; index < count; ++index) {
    if (const Batch& batch = unsynced_.at(index).first; !batch.writes.empty()) batches.push_back(batch);
  }
  return batches;
}

void MemoryJournal::confirm(std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) unsynced_.at(index).first = {};
  sync(count, true);
}

void MemoryJournal::sync(std::size_t count, bool tell) {
  std::vector<std::function<void()>> callbacks;
  for (; count > 0; --count) {
    auto [batch, on_durable] = std::move(unsynced_.front());
    unsynced_.pop_front();
    if (on_durable && tell) callbacks.push_back(std::move(on_durable));
    if (batch.writes.empty()) continue;
    disk_.sequence = sequence_;
    disk_.moment = clock_.now();
    if (disk_.on_write) disk_.on_write(batch);
    for (auto& [key, value] : batch.writes) {
      if (value) {
        disk_.keys.insert_or_assign(std::move(key), *std::move(value));
      } else {
        disk_.keys.erase(key);
      }
    }
  }
  for (const auto& callback : callbacks) callback();
}

}  // namespace tablecue
