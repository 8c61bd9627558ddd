#include "connectors/targets/shim_spawner.h"

#include <cstring>
#include <system_error>

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "connectors/targets/crash_point.h"

namespace tablecue {
namespace {

// The daemon's credential, and what describes another run if the daemon is itself a job's command.
constexpr std::array withheld_variables{"TABLECUE_TOKEN",    "TABLECUE_RUN_FILE", "TABLECUE_RUN_KEY",
                                        "TABLECUE_JOB",      "TABLECUE_ATTEMPT",  "TABLECUE_UPDATED_TABLES",
                                        "TABLECUE_PARTITION"};

std::vector<std::string> assignments(const TextMap& variables) {
  std::vector<std::string> lines;
  lines.reserve(variables.size());
  for (const auto& [name, value] : variables) lines.push_back(fmt::format("{}={}", name, value));
  return lines;
}

// How the shim's process is set up. Its descriptors are the only ones of the daemon that it gets.
class SpawnPlan {
 public:
  SpawnPlan() {
    posix_spawn_file_actions_init(&actions_);
    posix_spawnattr_init(&attributes_);
  }
  ~SpawnPlan() {
    posix_spawn_file_actions_destroy(&actions_);
    posix_spawnattr_destroy(&attributes_);
  }

  pid_t spawn(std::string program, std::vector<std::string> environment, int order, int report, int lock) {
    const auto require = [&program](int error) {
      if (error != 0) throw std::system_error(error, std::generic_category(), program);
    };
    require(posix_spawn_file_actions_adddup2(&actions_, order, shim_order_descriptor));
    require(posix_spawn_file_actions_adddup2(&actions_, report, shim_report_descriptor));
    require(posix_spawn_file_actions_adddup2(&actions_, lock, shim_lock_descriptor));
    require(posix_spawn_file_actions_addclosefrom_np(&actions_, shim_lock_descriptor + 1));
    // Whoever reads the daemon's own output must see it end with the daemon.
    require(posix_spawn_file_actions_addopen(&actions_, STDERR_FILENO, "/dev/null", O_WRONLY, 0));
    // sigfillset leaves out glibc's two private signals, which posix_spawn would then leave ignored.
    sigset_t all;
    std::memset(&all, 0xff, sizeof all);
    require(posix_spawnattr_setsigmask(&attributes_, &all));
    require(posix_spawnattr_setsigdefault(&attributes_, &all));
    require(
        posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

    const std::array<char*, 2> arguments{program.data(), nullptr};
    std::vector<char*> variables;
    variables.reserve(environment.size() + 1);
    for (auto& line : environment) variables.push_back(line.data());
    variables.push_back(nullptr);
    pid_t pid = 0;
    require(posix_spawn(&pid, program.c_str(), &actions_, &attributes_, arguments.data(), variables.data()));
    return pid;
  }

 private:
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
};

}  // namespace

ShimSpawner::ShimSpawner(LaunchSettings settings) : settings_(std::move(settings)) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view line(*entry);
    const auto equals = line.find('=');
    if (equals != line.npos) inherited_.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  for (const char* name : withheld_variables) inherited_.erase(name);
}

TextMap ShimSpawner::inheritance() const {
  TextMap variables = inherited_;
  std::erase_if(variables, [this](const auto& variable) { return settings_.is_secret(variable.second); });
  return variables;
}

ShimOrder ShimSpawner::order_for(const Attempt& attempt, const AttemptPaths& paths, TextMap variables) const {
  const auto& command = std::get<CommandTarget>(attempt.target);
  if (variables.contains("PWD")) variables["PWD"] = command.working_dir;
  for (const auto& [name, value] : command.env) variables[name] = value;
  variables["TABLECUE_RUN_FILE"] = paths.document();
  return {.paths = paths,
          .working_dir = command.working_dir,
          .timeout = attempt.timeout,
          .max_log_bytes = settings_.max_log_bytes,
          .arguments = command.arguments,
          .environment = assignments(variables)};
}

SpawnedShim ShimSpawner::spawn(const Attempt& attempt, const AttemptPaths& paths, Descriptor lock) const {
  // No sync: after a power cut, either the attempt is over or this is written again.
  write_all(open_file(paths.document(), O_WRONLY | O_CREAT | O_TRUNC), attempt.document, paths.document());
  crash_point("daemon_wrote_document");

  // In memory, so that secrets reach no disk and an oversized argument stops the command, not the shim.
  const Descriptor order(checked(memfd_create("tablecue-order", MFD_CLOEXEC), "memfd_create"));
  const TextMap inherited = inheritance();
  write_all(order, encode(order_for(attempt, paths, inherited)), "the shim's order");
  checked(lseek(order.get(), 0, SEEK_SET), "the shim's order");
  Pipe report = make_pipe();
  const pid_t pid =
      SpawnPlan().spawn(settings_.shim_path, assignments(inherited), order.get(), report.writer.get(), lock.get());
  lock = {};
  crash_point("daemon_spawned_shim");
  return {pid, std::move(report.reader)};
}

}  // namespace tablecue
