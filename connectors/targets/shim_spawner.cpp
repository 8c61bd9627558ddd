#include "connectors/targets/shim_spawner.h"

#include <cstring>
#include <system_error>

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/lease.h"
#include "connectors/targets/crash_point.h"

namespace tablecue {
namespace {

// The daemon's credential, and what describes another run if the daemon is itself a job's command.
constexpr std::array withheld_variables{"TABLECUE_TOKEN",     "TABLECUE_RUN_FILE", "TABLECUE_RUN_KEY",
                                        "TABLECUE_JOB",       "TABLECUE_ATTEMPT",  "TABLECUE_UPDATED_TABLES",
                                        "TABLECUE_PARTITION", "TABLECUE_LEFT_OUT", "TABLECUE_FILES"};

std::vector<std::string> assignments(const TextMap& variables) {
  std::vector<std::string> lines;
  lines.reserve(variables.size());
  for (const auto& [name, value] : variables) lines.push_back(fmt::format("{}={}", name, value));
  return lines;
}

// These descriptors are the only ones of the daemon that the shim gets.
SpawnedShim spawn_shim(const std::string& program, const TextMap& variables, const ShimOrder& contents,
                       const Descriptor& lock, const Descriptor& errors = {}) {
  // In memory, so that secrets reach no disk and an oversized argument stops the command, not the shim.
  const Descriptor order(checked(memfd_create("tablecue-order", MFD_CLOEXEC), "memfd_create"));
  write_all(order, encode(contents), "the shim's order");
  checked(lseek(order.get(), 0, SEEK_SET), "the shim's order");
  Pipe report = make_pipe();
  const auto require = [&program](int error) {
    if (error != 0) throw std::system_error(error, std::generic_category(), program);
  };
  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const std::shared_ptr<void> actions_owner(&actions, posix_spawn_file_actions_destroy);
  const std::shared_ptr<void> attributes_owner(&attributes, posix_spawnattr_destroy);
  require(posix_spawn_file_actions_adddup2(&actions, order.get(), shim_order_descriptor));
  require(posix_spawn_file_actions_adddup2(&actions, report.writer.get(), shim_report_descriptor));
  // Whoever reads the daemon's own output must see it end with the daemon.
  require(errors ? posix_spawn_file_actions_adddup2(&actions, errors.get(), STDERR_FILENO)
                 : posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0));
  require(posix_spawn_file_actions_adddup2(&actions, lock.get(), shim_lock_descriptor));
  require(posix_spawn_file_actions_addclosefrom_np(&actions, shim_lock_descriptor + 1));
  // sigfillset leaves out glibc's two private signals, which posix_spawn would then leave ignored.
  sigset_t all;
  std::memset(&all, 0xff, sizeof all);
  require(posix_spawnattr_setsigmask(&attributes, &all));
  require(posix_spawnattr_setsigdefault(&attributes, &all));
  require(posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));
  pid_t pid = 0;
  require_lease();
  require(posix_spawn(&pid, program.c_str(), &actions, &attributes, pointers_to({program}).data(),
                      pointers_to(assignments(variables)).data()));
  return {pid, std::move(report.reader)};
}

std::vector<std::string> environment_for(const auto& command, TextMap variables) {
  if (variables.contains("PWD")) variables["PWD"] = command.working_dir;
  for (const auto& [name, value] : command.env) variables[name] = value;
  return assignments(variables);
}

}  // namespace

ShimSpawner::ShimSpawner(LaunchSettings settings) : settings_(std::move(settings)) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view line(*entry);
    const auto equals = line.find('=');
    if (equals != line.npos) inherited_.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  for (const char* name : withheld_variables) inherited_.erase(name);
}

SpawnedShim ShimSpawner::spawn(const Attempt& attempt, const AttemptPaths& paths, Descriptor lock) const {
  // No sync: after a power cut, either the attempt is over or this is written again.
  write_all(open_file(paths.document(), O_WRONLY | O_CREAT | O_TRUNC), attempt.document, paths.document());
  if (attempt.files) write_all(open_file(paths.files(), O_WRONLY | O_CREAT | O_TRUNC), *attempt.files, paths.files());
  TC_CRASH_POINT("daemon_wrote_document");

  TextMap variables = inherited();
  variables["TABLECUE_RUN_FILE"] = paths.document();  // The shim has it too, to be found by it if its claim is lost.
  if (attempt.files) variables["TABLECUE_FILES"] = paths.files();
  const auto& command = std::get<CommandTarget>(attempt.target);
  SpawnedShim shim = spawn_shim(settings_.shim_path, variables,
                                {paths, command.working_dir, attempt.timeout, settings_.max_log_bytes,
                                 command.arguments, environment_for(command, variables)},
                                lock);
  lock = {};
  TC_CRASH_POINT("daemon_spawned_shim");
  return shim;
}

SpawnedShim ShimSpawner::spawn_query(const QueryCommand& query, Descriptor output, Descriptor errors) const {
  const TextMap variables = inherited();
  return spawn_shim(settings_.shim_path, variables,
                    {{}, query.working_dir, query.timeout, 0, query.arguments, environment_for(query, variables)},
                    output, errors);
}

TextMap ShimSpawner::inherited() const {
  TextMap variables = inherited_;
  std::erase_if(variables, [this](const auto& variable) { return settings_.is_secret(variable.second); });
  return variables;
}

}  // namespace tablecue
