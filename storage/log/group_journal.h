#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "base/time.h"
#include "storage/records/journal.h"
#include "storage/store/database.h"

namespace tablecue {

// Where groups become durable, if not in the database alone. Neither call returns unless it has succeeded.
class Log {
 public:
  virtual ~Log() = default;
  // It writes the database too.
  virtual void append(std::span<const Batch> batches, Sequence sequence, Moment moment) = 0;
  // For a group without writes: shows that no other process has taken the journal over.
  virtual void barrier() = 0;
};

// One thread that merges whatever arrived during the last sync into the next synced write.
class GroupJournal final : public Journal {
 public:
  // When many batches have been followed by a pause, the journal frees the memtable that holds them, and then calls
  // `after_burst` on its own thread. Without that function it does neither.
  GroupJournal(Database& database, const Clock& clock, std::function<void()> after_burst = {}, Log* log = nullptr);
  ~GroupJournal() override;

  void submit(Batch batch, std::function<void()> on_durable) override;
  std::optional<std::string> get_latest(const std::string& key) const override;
  const Reader& durable() const override { return database_; }
  Sequence next_sequence() override { return Sequence{++last_sequence_}; }

  // A commit that finds the journal idle waits a moment while this holds, to share its sync with the run that it
  // starts. Set it before the first batch.
  void linger_while(std::function<bool()> has_more_coming) { has_more_coming_ = std::move(has_more_coming); }

  // Writes what was handed in, calls its callbacks, and stops the thread.
  void close();

 private:
  struct Group {
    std::vector<Batch> batches{};
    std::vector<std::function<void()>> callbacks{};
    bool is_read_back{};

    bool empty() const { return batches.empty() && callbacks.empty(); }
  };

  struct Unsynced {
    std::uint64_t group{};
    std::optional<std::string> value{};
  };

  void run();
  void linger(std::unique_lock<std::mutex>& lock);
  void write(std::span<const Batch> batches);
  void forget_unsynced(const Group& group, std::uint64_t number);

  Database& database_;
  Log* log_;
  const Clock& clock_;
  std::function<void()> after_burst_;
  std::function<bool()> has_more_coming_;
  std::atomic<std::uint64_t> last_sequence_;

  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  Group waiting_;
  std::uint64_t waiting_number_{};
  std::unordered_map<std::string, Unsynced> unsynced_;
  bool closing_{};

  std::thread thread_;
};

}  // namespace tablecue
