#include "connectors/targets/processes.h"

#include <cerrno>
#include <charconv>
#include <memory>
#include <system_error>
#include <vector>

#include <dirent.h>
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

std::optional<Status> status_of(pid_t pid) {
  std::string line;
  try {
    line = read_if_present("/proc/" + std::to_string(pid) + "/stat").value_or("");
  } catch (const std::system_error& error) {
    if (error.code().value() != ESRCH) throw;
  }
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
  const auto close_folder = [](DIR* folder) { closedir(folder); };
  const std::unique_ptr<DIR, decltype(close_folder)> folder(opendir("/proc"));
  checked(folder ? 0 : -1, "/proc");
  while (const dirent* entry = readdir(folder.get())) {
    const auto pid = static_cast<pid_t>(leading_number(entry->d_name));
    if (pid <= 0 || getpgid(pid) != group.pid) continue;
    const auto status = status_of(pid);
    if (status && !status->ended && status->session == session.pid && status->start_ticks >= group.start_ticks) {
      return true;
    }
  }
  return false;
}

}  // namespace tablecue
