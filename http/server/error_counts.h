#pragma once

#include <cstdint>
#include <map>
#include <mutex>

namespace tablecue {

// How many replies had each 4xx and 5xx status. Safe from any thread.
class ErrorCounts {
 public:
  using ByStatus = std::map<unsigned, std::uint64_t>;

  void note(unsigned status) {
    if (status < 400) return;
    const std::scoped_lock lock(mutex_);
    ++counts_[status];
  }

  ByStatus by_status() const {
    const std::scoped_lock lock(mutex_);
    return counts_;
  }

 private:
  mutable std::mutex mutex_;
  // Prometheus sees no increase in a series that first appears at 1, so those that senders meet start at 0.
  ByStatus counts_{{400, 0}, {401, 0}, {403, 0}, {408, 0}, {413, 0}, {500, 0}, {503, 0}};
};

}  // namespace tablecue
