#include "tests/support/process.h"

#include <csignal>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Process::Process(const std::vector<std::string>& arguments, const Environment& environment,
                 const std::filesystem::path& output, const std::filesystem::path& errors) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) variables.emplace_back(name).append("=").append(value);
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string variable = *inherited;
    if (!environment.contains(variable.substr(0, variable.find('=')))) variables.push_back(variable);
  }
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, 1, output.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_addopen(&files, 2, errors.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_addclosefrom_np(&files, 3);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::vector<std::string> words = arguments;
  const int error = posix_spawnp(&pid_, words.front().c_str(), &files, &attributes, pointers_to(words).data(),
                                 pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), arguments.front());
}

Process::~Process() {
  signal(SIGKILL);
  reap(0);
}

void Process::signal(int number) {
  if (!status()) kill(pid_, number);
}

std::optional<int> Process::status() { return reap(WNOHANG); }

int Process::wait() {
  wait_until("a process ends", [&] { return status().has_value(); });
  return *status_;
}

std::optional<int> Process::reap(int flags) {
  if (int raw = 0; !status_ && waitpid(pid_, &raw, flags) == pid_) {
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
  }
  return status_;
}

Finished run_program(const std::vector<std::string>& arguments, const Environment& environment) {
  const TemporaryFolder folder;
  const int status = Process(arguments, environment, folder / "output", folder / "errors").wait();
  return {status, read_file(folder / "output"), read_file(folder / "errors")};
}

}  // namespace tablecue::testing
