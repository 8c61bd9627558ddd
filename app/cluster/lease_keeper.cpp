#include "app/cluster/lease_keeper.h"

#include <spdlog/spdlog.h>

#include "app/daemon/wait.h"
#include "base/lease.h"

namespace tablecue {
namespace {

constexpr int renewals_per_lease = 5;
constexpr Duration pause_after_failed_renewal = std::chrono::milliseconds(100);

}  // namespace

LeaseKeeper::LeaseKeeper(std::unique_ptr<SharedLog> log, Duration length, const Replica& replica,
                         std::function<void(const std::string&)> on_lost)
    : log_(std::move(log)), length_(length), replica_(replica), on_lost_(std::move(on_lost)) {}

void LeaseKeeper::keep(Term term, Duration asked_at) {
  set_end(asked_at + length_);
  const std::lock_guard lock(mutex_);
  term_ = std::move(term);
  if (is_over_) return;
  renewer_ = std::jthread([this](const std::stop_token& stop) { renew_often(stop); });
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void LeaseKeeper::watch_for_lost_writes(std::string known_note) {
  const std::lock_guard lock(mutex_);
  known_note_ = std::move(known_note);
}

void LeaseKeeper::lose(const std::string& cause) {
  {
    const std::lock_guard lock(mutex_);
    set_lease_end(end_ = {});
    if (std::exchange(is_over_, true)) return;
  }
  on_lost_(cause);
}

void LeaseKeeper::release() {
  {
    const std::lock_guard lock(mutex_);
    set_lease_end(end_ = {});
    if (std::exchange(is_over_, true) || term_.value.empty()) return;
  }
  renewer_ = {};
  try {
    log_->release_lease(term_);
  } catch (const LogError& error) {
    spdlog::warn("the lease could not be released, so another node must wait for its end: {}", error.what());
  }
}

Duration LeaseKeeper::time_left() const {
  const std::lock_guard lock(mutex_);
  return std::max(end_ - time_since_boot(), Duration::zero());
}

void LeaseKeeper::set_end(Duration end) {
  const std::lock_guard lock(mutex_);
  last_error_.clear();
  if (!is_over_) set_lease_end(end_ = end);
}

void LeaseKeeper::renew_often(const std::stop_token& stop) {
  for (Duration pause{}; sleep_for(pause, stop);) {
    try {
      renew();
      pause = length_ / renewals_per_lease;
    } catch (const LogError& error) {
      const std::lock_guard lock(mutex_);
      if (std::exchange(last_error_, error.what()).empty()) spdlog::warn("cannot renew the lease: {}", error.what());
      pause = pause_after_failed_renewal;
    }
  }
}

void LeaseKeeper::renew() {
  std::unique_lock lock(mutex_);
  const std::optional<std::string> known_note = known_note_;
  const Term term = term_;
  lock.unlock();
  const Duration asked_at = time_since_boot();
  const auto note = log_->renew_lease(term, known_note ? replica_.last_row() : RowId{});
  if (!note) return lose("another node has the lease, or PostgreSQL has lost writes");
  if (known_note && !note->empty() && note != known_note) return lose(*note);
  set_end(asked_at + length_);
}

void LeaseKeeper::watch(const std::stop_token& stop) {
  // The sleep's own clock stands still while the machine is suspended.
  for (Duration left = time_left(); left > Duration::zero(); left = time_left()) {
    if (!sleep_for(std::min(left, length_ / renewals_per_lease), stop)) return;
  }
  std::unique_lock lock(mutex_);
  const std::string cause = last_error_.empty() ? "" : ": " + last_error_;
  lock.unlock();
  lose(fmt::format("the lease has not been renewed for {}{}", format_duration(length_), cause));
}

}  // namespace tablecue
