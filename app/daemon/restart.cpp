#include "app/daemon/restart.h"

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/check.h"
#include "base/environment.h"
#include "base/text.h"

namespace tablecue {
namespace {

constexpr const char* socket_variable = "TABLECUE_LISTENING_SOCKET";

// waitpid refuses any process that is no child.
std::vector<pid_t> living_children() {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto pid = to_number<pid_t>(entry.path().filename().native());
    if (pid && waitpid(*pid, nullptr, WNOHANG) == 0) children.push_back(*pid);
  }
  return children;
}

void reap_in_time(std::vector<pid_t> children) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  while (!children.empty()) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    std::erase_if(children, [](pid_t child) { return waitpid(child, nullptr, WNOHANG) != 0; });
  }
}

}  // namespace

void restart(int listening_socket) {
  std::vector<std::string> words;
  std::ifstream command_line("/proc/self/cmdline");
  for (std::string word; std::getline(command_line, word, '\0');) words.push_back(word);
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  std::string assignment = fmt::format("{}={}", socket_variable, listening_socket);
  std::vector<char*> variables{assignment.data()};
  for (char** variable = environ; *variable != nullptr; ++variable) variables.push_back(*variable);
  variables.push_back(nullptr);

  fcntl(listening_socket, F_SETFD, 0);
  execve("/proc/self/exe", arguments.data(), variables.data());
  fail_process(fmt::format("cannot start afresh: {}", std::strerror(errno)));
}

std::optional<int> resume_after_restart() {
  const auto socket = to_number<int>(environment_variable(socket_variable).value_or(""));
  if (!socket) return std::nullopt;
  unsetenv(socket_variable);
  prctl(PR_SET_NAME, program_invocation_short_name);  // It would be "exe".
  const int kept = dup2(*socket, STDERR_FILENO + 1);
  closefrom(kept + 1);
  if (auto children = living_children(); !children.empty()) std::thread(reap_in_time, std::move(children)).detach();
  return kept;
}

}  // namespace tablecue
