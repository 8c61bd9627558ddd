#include "connectors/targets/processes.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <system_error>

#include <unistd.h>

#include "connectors/targets/posix.h"

namespace tablecue {
namespace {

struct Status {
  bool ended{};
  std::int64_t session{};
  std::int64_t start_ticks{};
};

std::int64_t leading_number(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::vector<pid_t> all_pids() {
  std::vector<pid_t> pids;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    if (const auto pid = leading_number(entry.path().filename().native())) pids.push_back(static_cast<pid_t>(pid));
  }
  return pids;
}

// Empty if the process is gone, or is another user's and keeps that file to itself.
std::string read_about(pid_t pid, const char* file) {
  try {
    return read_if_present("/proc/" + std::to_string(pid) + "/" + file).value_or("");
  } catch (const std::system_error& error) {
    if (const int code = error.code().value(); code != ESRCH && code != EACCES && code != EPERM) throw;
    return {};
  }
}

std::optional<Status> status_of(pid_t pid) {
  const std::string line = read_about(pid, "stat");
  // The program's name comes before these fields, and may hold any character.
  std::vector<std::string_view> fields;
  for (auto space = line.find(' ', line.rfind(')')); space != line.npos; space = line.find(' ', space + 1)) {
    fields.push_back(std::string_view(line).substr(space + 1));
  }
  constexpr std::size_t state = 0, session = 3, threads = 17, start_time = 19;
  if (fields.size() <= start_time) return std::nullopt;
  // A process whose first thread has ended shows as a zombie while the others run.
  const bool ended = (fields[state][0] == 'Z' || fields[state][0] == 'X') && leading_number(fields[threads]) <= 1;
  return Status{ended, leading_number(fields[session]), leading_number(fields[start_time])};
}

bool pid_reused(const ProcessId& process) { return identify_process(process.pid).value_or(process) != process; }

}  // namespace

std::optional<ProcessId> identify_process(pid_t pid) {
  const auto status = status_of(pid);
  if (!status) return std::nullopt;
  return ProcessId{pid, status->start_ticks};
}

std::string current_boot_id() { return read_if_present("/proc/sys/kernel/random/boot_id").value_or(""); }

bool group_survives(const ProcessId& group, const ProcessId& session) {
  // The kernel reuses no pid that still names a group or a session.
  if (pid_reused(group) || pid_reused(session)) return false;
  return std::ranges::any_of(all_pids(), [&](pid_t pid) {
    const auto status = getpgid(pid) == group.pid ? status_of(pid) : std::nullopt;
    return status && !status->ended && status->session == session.pid && status->start_ticks >= group.start_ticks;
  });
}

std::vector<pid_t> processes_with_variable(const std::string& assignment) {
  std::vector<pid_t> pids = all_pids();
  std::erase_if(pids, [entry = '\0' + assignment + '\0'](pid_t pid) {
    return getsid(pid) == getsid(0) || ('\0' + read_about(pid, "environ")).find(entry) == entry.npos;
  });
  return pids;
}

bool runs_program(pid_t pid, const std::string& name) { return read_about(pid, "comm") == name + "\n"; }

}  // namespace tablecue
