#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <unordered_map>
#include <vector>

#include "actors/runtime/log_reads.h"
#include "connectors/stores/caller.h"

namespace tablecue {

// Carries out readings on threads that it makes when they are needed. Orders beyond its limits wait their turn.
class Poller final : public LogReads {
 public:
  static constexpr std::size_t max_reads = 128;
  // Past this many, only an origin that has no reading under way gets one. So origins that hang cannot take them all.
  static constexpr std::size_t max_shared_reads = 64;
  static constexpr std::size_t max_reads_per_origin = 16;
  // The rest of an origin's share is kept for prompted readings.
  static constexpr std::size_t max_polls_per_origin = 12;

  explicit Poller(RunQuery run_query = {}) : run_query_(std::move(run_query)) {}
  ~Poller() override { stop(); }

  void read(ReadOrder order) override;
  void hurry(const TableName& table) override;
  void abandon(const TableName& table) override;

  // Cuts every reading short, and returns when none is left. No order is answered after that.
  void stop();

 private:
  struct Task;
  using Queue = std::list<Task*>;

  struct Origin {
    Queue prompted{};
    Queue polls{};
    std::size_t reads{};
    std::chrono::steady_clock::time_point read_at{};  // When a reading last had an answer.
  };

  struct Task {
    ReadOrder order{};
    std::string origin{};
    std::optional<Queue::iterator> place{};  // While it waits.
    std::stop_source stop{};
    std::thread::id thread{};
  };

  // These need the lock held.
  static Queue& queue_of(Origin& origin, const Task& task) {
    return task.order.is_prompted ? origin.prompted : origin.polls;
  }
  Origin* next_origin();
  void hand_out(bool is_reader = false);  // A reader takes the first itself.
  ReadOrder remove(Task& task);

  void tell_stalled();

  void work();
  void watch();

  RunQuery run_query_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_tasks_;
  std::unordered_map<TableName, Task> tasks_;
  std::map<std::string, Origin> origins_;  // Those that have a task.
  std::deque<Task*> handed_out_;
  std::set<Task*> under_way_;
  std::size_t reads_{};
  bool is_stopped_{};
  bool is_watcher_idle_{};
  std::vector<std::jthread> threads_;
  std::jthread watcher_;
};

}  // namespace tablecue
