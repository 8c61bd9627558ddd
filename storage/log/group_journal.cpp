#include "storage/log/group_journal.h"

#include "base/check.h"
#include "storage/records/keys.h"

namespace tablecue {
namespace {

// A power cut leaves the high-water mark at most this far behind.
constexpr auto high_water_sync_interval = std::chrono::seconds(1);
constexpr std::size_t batches_in_a_burst = 1000;
constexpr auto pause_after_burst = std::chrono::seconds(1);
// For flushes after a burst. Every few small table files cost a compaction.
constexpr auto shortest_flush_interval = std::chrono::minutes(10);
constexpr auto idle_before_lingering = std::chrono::milliseconds(2);
constexpr auto longest_linger = std::chrono::microseconds(400);

}  // namespace

GroupJournal::GroupJournal(Database& database, const Clock& clock, std::function<void()> after_burst, Log* log)
    : database_(database),
      log_(log),
      clock_(clock),
      after_burst_(std::move(after_burst)),
      last_sequence_(database.mark().sequence.value),
      thread_([this] {
        try {
          run();
        } catch (const std::exception& error) {
          fail_process(error.what());
        }
      }) {}

GroupJournal::~GroupJournal() { close(); }

void GroupJournal::submit(Batch batch, std::function<void()> on_durable) {
  std::unique_lock lock(mutex_);
  const bool was_empty = waiting_.empty();
  for (const auto& [key, value] : batch.writes) {
    if (!keys::is_read_back(key)) continue;
    unsynced_.insert_or_assign(key, Unsynced{waiting_number_, value});
    waiting_.is_read_back = true;
  }
  if (!batch.writes.empty()) waiting_.batches.push_back(std::move(batch));
  if (on_durable) waiting_.callbacks.push_back(std::move(on_durable));
  lock.unlock();
  if (was_empty) has_work_.notify_one();
}

std::optional<std::string> GroupJournal::get_latest(const std::string& key) const {
  TC_CHECK(keys::is_read_back(key));
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = unsynced_.find(key); found != unsynced_.end()) return found->second.value;
  }
  return database_.get(key);
}

void GroupJournal::close() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

void GroupJournal::run() {
  using Steady = std::chrono::steady_clock;
  constexpr auto never = Steady::time_point::max();
  auto high_water_due = never;
  auto burst_end = never;
  auto flush_allowed = Steady::now();
  std::size_t burst = 0;
  Group group;
  while (true) {
    const auto idle_since = Steady::now();
    std::unique_lock lock(mutex_);
    const auto is_wanted = [&] { return closing_ || !waiting_.empty(); };
    if (const auto due = std::min(high_water_due, burst_end); due != never) {
      has_work_.wait_until(lock, due, is_wanted);
    } else {
      has_work_.wait(lock, is_wanted);
    }
    if (closing_ && waiting_.empty()) break;
    if (!waiting_.batches.empty() && Steady::now() - idle_since > idle_before_lingering) linger(lock);
    std::swap(group, waiting_);
    const std::uint64_t number = waiting_number_++;
    lock.unlock();

    if (!group.batches.empty()) {
      write(group.batches);
      high_water_due = std::min(high_water_due, Steady::now() + high_water_sync_interval);
      burst += group.batches.size();
      if (burst >= batches_in_a_burst && after_burst_) burst_end = Steady::now() + pause_after_burst;
    } else if (Steady::now() >= std::max(burst_end, flush_allowed)) {
      database_.begin_flush();
      flush_allowed = Steady::now() + shortest_flush_interval;
      burst_end = Steady::now() + pause_after_burst;  // By then the memtable is free.
    } else if (Steady::now() >= burst_end) {
      after_burst_();
      burst = 0;
      burst_end = never;
    }
    if (log_ != nullptr && group.batches.empty() && !group.callbacks.empty()) log_->barrier();
    for (const auto& callback : group.callbacks) callback();
    if (std::exchange(group.is_read_back, false)) forget_unsynced(group, number);
    group.batches.clear();
    group.callbacks.clear();

    if (Steady::now() >= high_water_due) {
      database_.sync_high_water();
      high_water_due = never;
    }
  }
  write({});  // The next start resumes its timers from this reading of the clocks.
  database_.sync_high_water();
  database_.flush();
}

// To sleep and be woken would take longer than the wait itself.
void GroupJournal::linger(std::unique_lock<std::mutex>& lock) {
  if (!has_more_coming_) return;
  lock.unlock();
  const auto end = std::chrono::steady_clock::now() + longest_linger;
  while (has_more_coming_() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
  lock.lock();
}

// The process ends before the group is unwound. A dropped callback would answer for a write whose outcome is unknown.
void GroupJournal::write(std::span<const Batch> batches) try {
  if (log_ != nullptr) return log_->append(batches, Sequence{last_sequence_}, clock_.now());
  database_.write(batches, Sequence{last_sequence_}, clock_.now());
} catch (const std::exception& error) {
  fail_process(error.what());
}

void GroupJournal::forget_unsynced(const Group& group, std::uint64_t number) {
  const std::lock_guard lock(mutex_);
  for (const Batch& batch : group.batches) {
    for (const Batch::Write& written : batch.writes) {
      const auto found = unsynced_.find(written.key);
      if (found != unsynced_.end() && found->second.group == number) unsynced_.erase(found);
    }
  }
}

}  // namespace tablecue
