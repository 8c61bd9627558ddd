#include "app/daemon/poller.h"

#include "base/check.h"
#include "connectors/client/silence.h"
#include "connectors/formats/read.h"

namespace tablecue {

void Poller::read(ReadOrder order) {
  std::string origin = origin_of_table(*order.start.table);
  // All probes share their turns, so those that fail or hang are kept apart from the others.
  if (order.start.table->probe && order.is_retry) origin += " that failed";
  const std::lock_guard lock(mutex_);
  if (is_stopped_) return;
  if (!watcher_.joinable()) watcher_ = std::jthread([this] { watch(); });
  if (is_watcher_idle_) has_tasks_.notify_one();
  const auto [entry, is_new] = tasks_.try_emplace(order.start.table->name);
  TC_CHECK(is_new);
  Task& task = entry->second;
  task.order = std::move(order);
  task.origin = std::move(origin);
  Queue& queue = queue_of(origins_[task.origin], task);
  task.place = queue.insert(queue.end(), &task);
  hand_out();
}

void Poller::hurry(const TableName& table) {
  const std::lock_guard lock(mutex_);
  const auto found = tasks_.find(table);
  if (is_stopped_ || found == tasks_.end()) return;
  Task& task = found->second;
  if (!task.place || std::exchange(task.order.is_prompted, true)) return;
  Origin& origin = origins_.at(task.origin);
  origin.prompted.splice(origin.prompted.end(), origin.polls, *task.place);
  hand_out();
}

void Poller::abandon(const TableName& table) {
  const std::lock_guard lock(mutex_);
  const auto found = tasks_.find(table);
  if (is_stopped_ || found == tasks_.end()) return;
  Task& task = found->second;
  if (task.place) {
    queue_of(origins_.at(task.origin), task).erase(*task.place);
    remove(task).on_done({.status = Reading::Status::failing, .cause = "the reading was abandoned"}, {});
  } else {
    task.stop.request_stop();
  }
}

void Poller::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
    for (auto& [table, task] : tasks_) task.stop.request_stop();
  }
  has_work_.notify_all();
  has_tasks_.notify_all();
  threads_.clear();
  watcher_ = {};
}

// One with a prompted order comes first, then the least busy.
Poller::Origin* Poller::next_origin() {
  const auto rank = [](const Origin& origin) { return std::pair(origin.prompted.empty(), origin.reads); };
  Origin* best = nullptr;
  for (auto& [name, origin] : origins_) {
    if (origin.prompted.empty() && origin.polls.empty()) continue;
    if (origin.reads >= (origin.prompted.empty() ? max_polls_per_origin : max_reads_per_origin)) continue;
    if (origin.reads > 0 && reads_ >= max_shared_reads) continue;
    if (best == nullptr || rank(origin) < rank(*best)) best = &origin;
  }
  return best;
}

void Poller::hand_out(bool is_reader) {
  while (reads_ < max_reads) {
    Origin* const origin = next_origin();
    if (origin == nullptr) return;
    Queue& queue = origin->prompted.empty() ? origin->polls : origin->prompted;
    Task* const task = queue.front();
    queue.pop_front();
    task->place.reset();
    handed_out_.push_back(task);
    ++origin->reads;
    if (++reads_ > threads_.size()) threads_.emplace_back([this] { work(); });
    if (!std::exchange(is_reader, false)) has_work_.notify_one();
  }
}

ReadOrder Poller::remove(Task& task) {
  ReadOrder order = std::move(task.order);
  const auto origin = origins_.find(task.origin);
  const auto& [prompted, polls, reads, read_at] = origin->second;
  if (prompted.empty() && polls.empty() && reads == 0) origins_.erase(origin);
  tasks_.erase(order.start.table->name);
  return order;
}

// Orders that wait behind readings which hang would otherwise hear of it only in their turn.
void Poller::tell_stalled() {
  const auto tell = [](Task& task, const std::string& server) {
    if (const auto on_stalled = std::exchange(task.order.on_stalled, nullptr))
      on_stalled(fmt::format("no answer from {} for {}", server, format_duration(task.order.patience)));
  };
  std::map<std::string, std::string> stalled;  // An origin to the server that holds it up.
  for (Task* const task : under_way_) {
    const auto server =
        task->order.patience > Duration::zero() ? silent_server_of(task->thread, task->order.patience) : std::nullopt;
    if (!server) continue;
    tell(*task, *server);
    if (std::chrono::steady_clock::now() - origins_.at(task->origin).read_at >= task->order.patience)
      stalled[task->origin] = *server;
  }
  if (stalled.empty()) return;
  for (auto& [table, task] : tasks_) {
    if (const auto found = stalled.find(task.origin); found != stalled.end()) tell(task, found->second);
  }
}

void Poller::watch() {
  constexpr auto interval = std::chrono::milliseconds(250);
  for (std::unique_lock lock(mutex_); !is_stopped_;) {
    is_watcher_idle_ = true;
    has_tasks_.wait(lock, [this] { return is_stopped_ || !tasks_.empty(); });
    is_watcher_idle_ = false;
    if (!has_tasks_.wait_for(lock, interval, [this] { return is_stopped_; })) tell_stalled();
  }
}

void Poller::work() try {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [this] { return is_stopped_ || !handed_out_.empty(); });
    if (is_stopped_) return;
    Task& task = *handed_out_.front();
    handed_out_.pop_front();
    const ReadRequest request{task.order.start, {task.stop.get_token(), run_query_}};
    task.thread = std::this_thread::get_id();
    under_way_.insert(&task);
    lock.unlock();
    const auto began = std::chrono::steady_clock::now();
    Reading reading = read_table(request);
    const auto took = std::chrono::ceil<Duration>(std::chrono::steady_clock::now() - began);
    lock.lock();
    if (is_stopped_) return;
    --reads_;
    under_way_.erase(&task);
    if (reading.status != Reading::Status::failing) origins_.at(task.origin).read_at = std::chrono::steady_clock::now();
    --origins_.at(task.origin).reads;
    const ReadOrder order = remove(task);
    hand_out(true);
    lock.unlock();  // The answer may wake a thread, which takes longer than the other readers should wait.
    order.on_done(std::move(reading), took);
    lock.lock();
  }
} catch (const std::exception& error) {
  fail_process(error.what());
}

}  // namespace tablecue
