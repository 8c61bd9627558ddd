#pragma once

// What /proc says about processes. A failure to find out throws std::system_error: it never reads as "gone".

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace tablecue {

// Within one boot this names one process, though pids are reused.
struct ProcessId {
  pid_t pid{};
  std::int64_t start_ticks{};

  bool operator==(const ProcessId&) const = default;
};

// Whoever has the pid, be it a zombie.
std::optional<ProcessId> identify_process(pid_t pid);

std::string current_boot_id();

// True while something runs in the group that one process of this boot founded, in the session that another did.
bool group_survives(const ProcessId& group, const ProcessId& session);

// Those that started with "NAME=value" in their environment, but for the caller's own session.
std::vector<pid_t> processes_with_variable(const std::string& assignment);

bool runs_program(pid_t pid, const std::string& name);

}  // namespace tablecue
