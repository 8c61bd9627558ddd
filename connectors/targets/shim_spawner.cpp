#include "connectors/targets/shim_spawner.h"

#include <climits>
#include <cstring>
#include <system_error>

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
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

// In memory, so that secrets reach no disk and an oversized argument stops the command, not the shim.
Descriptor order_file(const ShimOrder& contents) {
  Descriptor order(checked(memfd_create("tablecue-order", MFD_CLOEXEC), "memfd_create"));
  write_all(order, encode(contents), "the shim's order");
  checked(lseek(order.get(), 0, SEEK_SET), "the shim's order");
  return order;
}

// Its descriptors are copies of these, by their places, or /dev/null for a negative one. It gets no other: whoever
// reads the daemon's own output must see that end with the daemon.
pid_t spawn_shim(const std::vector<std::string>& arguments, const TextMap& variables,
                 const std::array<int, shim_lock_descriptor + 1>& descriptors) {
  const std::string& program = arguments.front();
  const auto require = [&program](int error) {
    if (error != 0) throw std::system_error(error, std::generic_category(), program);
  };
  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const std::shared_ptr<void> actions_owner(&actions, posix_spawn_file_actions_destroy);
  const std::shared_ptr<void> attributes_owner(&attributes, posix_spawnattr_destroy);
  for (int place = 0; const int descriptor : descriptors) {
    require(descriptor >= 0 ? posix_spawn_file_actions_adddup2(&actions, descriptor, place)
                            : posix_spawn_file_actions_addopen(&actions, place, "/dev/null", O_WRONLY, 0));
    ++place;
  }
  require(posix_spawn_file_actions_addclosefrom_np(&actions, shim_lock_descriptor + 1));
  // sigfillset leaves out glibc's two private signals, which posix_spawn would then leave ignored.
  sigset_t all;
  std::memset(&all, 0xff, sizeof all);
  require(posix_spawnattr_setsigmask(&attributes, &all));
  require(posix_spawnattr_setsigdefault(&attributes, &all));
  require(posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));
  pid_t pid = 0;
  require(posix_spawn(&pid, program.c_str(), &actions, &attributes, pointers_to(arguments).data(),
                      pointers_to(assignments(variables)).data()));
  return pid;
}

std::vector<std::string> environment_for(const auto& command, TextMap variables) {
  if (variables.contains("PWD")) variables["PWD"] = command.working_dir;
  for (const auto& [name, value] : command.env) variables[name] = value;
  return assignments(variables);
}

void dismiss(SpawnedShim& idle) {
  const SpawnedShim shim = std::exchange(idle, {});
  if (!shim.report) return;
  shutdown(shim.report.get(), SHUT_RDWR);  // That ends it.
  waitpid(shim.pid, nullptr, 0);
}

// One that somebody has killed is reaped.
bool is_waiting(SpawnedShim& idle) {
  char unasked = 0;
  if (idle.report && recv(idle.report.get(), &unasked, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN) return true;
  dismiss(idle);
  return false;
}

}  // namespace

ShimSpawner::~ShimSpawner() {
  dismiss(spare_);
  dismiss(fork_server_);
}

ShimSpawner::ShimSpawner(LaunchSettings settings) : settings_(std::move(settings)) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view line(*entry);
    const auto equals = line.find('=');
    if (equals != line.npos) inherited_.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  for (const char* name : withheld_variables) inherited_.erase(name);
}

SpawnedShim ShimSpawner::spawn(const Attempt& attempt, const AttemptPaths& paths, Descriptor lock) {
  // No sync: after a power cut, either the attempt is over or this is written again.
  write_all(open_file(paths.document(), O_WRONLY | O_CREAT | O_TRUNC), attempt.document, paths.document());
  if (attempt.files) write_all(open_file(paths.files(), O_WRONLY | O_CREAT | O_TRUNC), *attempt.files, paths.files());
  TC_CRASH_POINT("daemon_wrote_document");

  TextMap variables = inherited();
  variables[run_file_variable] = paths.document();
  if (attempt.files) variables["TABLECUE_FILES"] = paths.files();
  const auto& command = std::get<CommandTarget>(attempt.target);
  const Descriptor order = order_file({paths, command.working_dir, attempt.timeout, settings_.max_log_bytes,
                                       command.arguments, environment_for(command, std::move(variables))});
  if (!is_waiting(spare_)) spare_ = fork_shim();
  require_lease();
  send_descriptors(spare_.report, std::array{order.get(), lock.get()}, paths.document());
  lock = {};
  TC_CRASH_POINT("daemon_spawned_shim");
  return std::exchange(spare_, {});
}

void ShimSpawner::prepare() try {
  if (!spare_.report) spare_ = fork_shim();
} catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
}

SpawnedShim ShimSpawner::fork_shim() {
  if (!is_waiting(fork_server_)) {
    TextMap variables = inherited();
    variables[run_file_variable] = std::string(PATH_MAX, '-');
    Pipe ends = make_socket_pair();
    fork_server_ = {spawn_shim({settings_.shim_path, fork_server_argument}, variables, {ends.reader.get(), -1, -1, -1}),
                    std::move(ends.writer)};
  }
  Pipe report = make_socket_pair();
  send_descriptors(fork_server_.report, std::array{report.writer.get()}, "fork");
  int pid = -ECHILD;
  std::ignore = TEMP_FAILURE_RETRY(recv(fork_server_.report.get(), &pid, sizeof pid, 0));
  if (pid < 0) throw std::system_error(-pid, std::generic_category(), settings_.shim_path);
  return {pid, std::move(report.reader)};
}

SpawnedShim ShimSpawner::spawn_query(const QueryCommand& query, Descriptor output, Descriptor errors) const {
  const TextMap variables = inherited();
  const Descriptor order =
      order_file({{}, query.working_dir, query.timeout, 0, query.arguments, environment_for(query, variables)});
  Pipe report = make_pipe();
  require_lease();
  const pid_t pid =
      spawn_shim({settings_.shim_path}, variables, {order.get(), report.writer.get(), errors.get(), output.get()});
  return {pid, std::move(report.reader)};
}

TextMap ShimSpawner::inherited() const {
  TextMap variables = inherited_;
  std::erase_if(variables, [this](const auto& variable) { return settings_.is_secret(variable.second); });
  return variables;
}

}  // namespace tablecue
