#pragma once

#include <sys/types.h>

namespace tablecue::bench {

// What a process has used since it began.
struct Usage {
  double cpu_seconds{};  // Without its children.
  double resident_mib{};
  double peak_resident_mib{};
  double written_bytes{};    // Bound for the disk.
  double bytes_in_writes{};  // Given to write(): not rounded up to a page at each sync.
};

// Throws if the process is gone or belongs to another user.
Usage usage_of(pid_t pid);

}  // namespace tablecue::bench
