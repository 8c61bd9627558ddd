#include "connectors/targets/shim/command_process.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <tuple>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tablecue {
namespace {

// The daemon raises its own limit, but select() breaks past this one.
constexpr rlim_t ordinary_descriptor_limit = 1024;

// A longer name is cut short in a message, which keeps that within a pipe's buffer.
constexpr std::size_t max_quoted_bytes = 512;

std::string in_quotes(const std::string& text) { return '"' + text.substr(0, max_quoted_bytes) + '"'; }

// Names the argument or variable with the highest score, and never shows its value.
template <class Score>
std::string worst_part(const ShimOrder& order, Score score) {
  const auto argument = std::ranges::max_element(order.arguments, {}, score);
  const auto variable = std::ranges::max_element(order.environment, {}, score);
  if (variable != order.environment.end() && score(*variable) > score(*argument)) {
    return "the variable " + in_quotes(variable->substr(0, variable->find('=')));
  }
  return "argument " + std::to_string(argument - order.arguments.begin());
}

// Returns only on failure, with the cause.
std::string execute(const ShimOrder& order) {
  const auto has_nul = [](const std::string& text) { return text.find('\0') != text.npos; };
  if (std::ranges::any_of(order.arguments, has_nul) || std::ranges::any_of(order.environment, has_nul)) {
    return worst_part(order, has_nul) + " holds a NUL character";
  }
  if (chdir(order.working_dir.c_str()) != 0) {
    const std::string cause = std::strerror(errno);
    return "working_dir " + in_quotes(order.working_dir) + ": " + cause;
  }
  const auto arguments = pointers_to(order.arguments);
  auto environment = pointers_to(order.environment);
  environ = environment.data();  // Where execvp finds PATH.
  execvp(arguments[0], arguments.data());

  const int error = errno;
  if (error == E2BIG) {
    const auto size = [](const std::string& text) { return text.size(); };
    const std::string longest = worst_part(order, size);
    std::string cause = longest + " is too long for the system. Read large values from $TABLECUE_RUN_FILE";
    if (longest != R"(the variable "TABLECUE_UPDATED_TABLES")") return cause;
    // The job did not ask for this one, and may well not use it.
    ShimOrder shorter = order;
    *std::ranges::max_element(shorter.environment, {}, size) = "TABLECUE_LEFT_OUT=TABLECUE_UPDATED_TABLES";
    dprintf(STDERR_FILENO, "tablecue: left out, since %s\n", cause.c_str());
    return execute(shorter);
  }
  if (error != ENOENT) return std::strerror(error);
  if (std::strchr(arguments[0], '/') == nullptr) return "it, or its interpreter, is not found on the command's PATH";
  if (access(arguments[0], F_OK) == 0) return "its interpreter is missing. Check its #! line, also for a CRLF ending";
  return "there is no such file (working_dir is " + in_quotes(order.working_dir) + ")";
}

void restore_defaults() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::min(limit.rlim_cur, ordinary_descriptor_limit);
  setrlimit(RLIMIT_NOFILE, &limit);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace

CommandProcess::CommandProcess(const ShimOrder& order) {
  const Descriptor document = open_file(order.is_query() ? "/dev/null" : order.paths.document(), O_RDONLY);
  Pipe gate = make_pipe();
  Pipe output = make_pipe();
  Pipe failure = make_pipe();
  pid_ = checked(fork(), "fork");
  if (pid_ == 0) {
    close(gate.writer.get());
    dup2(document.get(), STDIN_FILENO);
    dup2(order.is_query() ? shim_lock_descriptor : output.writer.get(), STDOUT_FILENO);
    if (!order.is_query()) dup2(output.writer.get(), STDERR_FILENO);
    close(shim_lock_descriptor);
    char go = 0;
    if (read(gate.reader.get(), &go, 1) == 1) {
      restore_defaults();
      const std::string message = "cannot start " + in_quotes(order.arguments[0]) + ": " + execute(order);
      std::ignore = write(failure.writer.get(), message.data(), message.size());
    }
    _exit(EXIT_FAILURE);
  }
  checked(setpgid(pid_, pid_), "setpgid");
  gate_ = std::move(gate.writer);
  output_ = std::move(output.reader);
  failure_ = std::move(failure.reader);
}

void CommandProcess::let_go() {
  std::ignore = write(gate_.get(), "g", 1);  // Fails only if the process is dead, which its status will tell.
  gate_ = {};
}

void CommandProcess::abandon() {
  gate_ = {};
  waitpid(pid_, nullptr, 0);
}

std::string CommandProcess::start_failure() const { return read_all(failure_, "pipe"); }

}  // namespace tablecue
