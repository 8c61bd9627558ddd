#include "bench/usage.h"

#include <ctime>

#include <fmt/core.h>

#include "bench/system.h"

namespace tablecue::bench {

Usage usage_of(pid_t pid) {
  const std::string status = read_text(fmt::format("/proc/{}/status", pid));
  const std::string io = read_text(fmt::format("/proc/{}/io", pid));
  // The ticks in /proc are too coarse for a process at rest.
  clockid_t clock{};
  timespec cpu{};
  if (io.empty() || status.find("VmRSS:") == status.npos || clock_getcpuclockid(pid, &clock) != 0 ||
      clock_gettime(clock, &cpu) != 0) {
    throw std::runtime_error(fmt::format("process {} is gone, or belongs to another user", pid));
  }
  return {.cpu_seconds = static_cast<double>(cpu.tv_sec) + static_cast<double>(cpu.tv_nsec) / 1e9,
          .resident_mib = number_after(status, "VmRSS:") / 1024,
          .peak_resident_mib = number_after(status, "VmHWM:") / 1024,
          .written_bytes = number_after(io, "\nwrite_bytes:"),
          .bytes_in_writes = number_after(io, "wchar:")};
}

}  // namespace tablecue::bench
