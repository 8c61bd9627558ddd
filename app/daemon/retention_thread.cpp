#include "app/daemon/retention_thread.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "app/daemon/wait.h"
#include "base/check.h"
#include "base/prose.h"
#include "connectors/targets/attempt_files.h"
#include "storage/records/retention.h"

namespace tablecue {
namespace {

// History then outstays its time by a tenth at most.
Duration sweep_interval(Duration retention) {
  return std::clamp<Duration>(retention / 10, std::chrono::milliseconds(100), std::chrono::hours(6));
}

// So that a daemon which is restarted often still sweeps.
constexpr Duration first_sweep_delay = std::chrono::minutes(5);

}  // namespace

RetentionThread::RetentionThread(Context& context, Scheduler& scheduler, std::string data_dir, Duration retention)
    : context_(context),
      scheduler_(scheduler),
      data_dir_(std::move(data_dir)),
      retention_(retention),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void RetentionThread::set_retention(Duration retention) {
  const std::lock_guard lock(mutex_);
  retention_ = retention;
  changed_.notify_one();
}

void RetentionThread::run(const std::stop_token& stop) try {
  for (Duration longest = first_sweep_delay;; longest = Duration::max()) {
    std::unique_lock lock(mutex_);
    const Duration before = retention_;
    changed_.wait_for(lock, stop, std::min(longest, sweep_interval(before)), [&] { return retention_ != before; });
    if (stop.stop_requested()) return;
    const Duration retention = retention_;
    lock.unlock();
    sweep(retention, stop);
  }
} catch (const std::exception& error) {
  fail_process(error.what());
}

void RetentionThread::sweep(Duration retention, const std::stop_token& stop) {
  const Instant cutoff = context_.clock.now().instant - retention;
  const auto erase = [&](Batch batch) {
    wait_for([&](std::function<void()> done) { context_.journal.submit(std::move(batch), std::move(done)); });
    return !stop.stop_requested();
  };
  const auto forget = [&](const TableName& table, std::vector<Version> versions) {
    scheduler_.forget_log_files(table, {std::move(versions), cutoff});
  };
  const auto holders = run_sweep(context_.journal.durable(),
                                 {cutoff, erase, [&](const Run& run) { remove_output(data_dir_, run); }, forget});
  if (std::exchange(holders_, holders) == holders || holders.empty()) return;
  spdlog::warn("commits are kept past retention_days, since these jobs have yet to process them: {}",
               list_of(std::vector(holders.begin(), holders.end())));
}

}  // namespace tablecue
