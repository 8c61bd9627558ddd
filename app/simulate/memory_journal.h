#pragma once

#include <deque>
#include <map>

#include "base/time.h"
#include "storage/records/journal.h"

namespace tablecue {

// What survives a crash.
struct MemoryDisk final : Reader {
  std::map<std::string, std::string, std::less<>> keys{};
  Sequence sequence{};
  Moment moment{};
  std::function<void(const Batch&)> on_write{};

  std::optional<std::string> get(const std::string& key) const override;
  std::unique_ptr<KeyIterator> iterate(const std::string& prefix) const override;
};

// Syncs only when it is told to. Destroying it is a crash.
class MemoryJournal final : public Journal {
 public:
  MemoryJournal(MemoryDisk& disk, const Clock& clock) : disk_(disk), clock_(clock), sequence_(disk.sequence) {}

  void submit(Batch batch, std::function<void()> on_durable) override;
  std::optional<std::string> get_latest(const std::string& key) const override;
  const Reader& durable() const override { return disk_; }
  Sequence next_sequence() override { return Sequence{++sequence_.value}; }

  std::size_t unsynced() const { return unsynced_.size(); }

  // Makes the oldest `count` batches durable. Without `tell`, nobody hears of it: the crash comes first.
  void sync(std::size_t count, bool tell);

  // For a caller that makes them durable itself: the oldest `count` batches, and then word that they are.
  std::vector<Batch> oldest(std::size_t count) const;
  void confirm(std::size_t count);

 private:
  MemoryDisk& disk_;
  const Clock& clock_;
  Sequence sequence_;
  std::deque<std::pair<Batch, std::function<void()>>> unsynced_;
};

}  // namespace tablecue
