#include "base/lease.h"

#include <atomic>
#include <ctime>
#include <thread>

namespace tablecue {
namespace {

std::atomic<Duration> lease_end{Duration::max()};

}  // namespace

Duration time_since_boot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::floor<Duration>(std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec));
}

void set_lease_end(Duration end) { lease_end = end; }

void require_lease() {
  while (time_since_boot() >= lease_end.load()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

}  // namespace tablecue
