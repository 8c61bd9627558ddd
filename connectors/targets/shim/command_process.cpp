#include "connectors/targets/shim/command_process.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>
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

// In the new process. It does nothing unless the whole order comes.
[[noreturn]] void execute_when_let_go(const Descriptor& gate, const Descriptor& output, const Descriptor& failure) try {
  dup2(output.get(), STDOUT_FILENO);
  const auto [given, note] = receive_descriptors(gate);
  if (note.empty()) _exit(EXIT_FAILURE);
  checked(lseek(given.at(0).get(), 0, SEEK_SET), "order");
  const ShimOrder order = decode_order(read_all(given[0], "order")).value();
  dup2(given.at(1).get(), STDIN_FILENO);
  order.is_query() ? dup2(shim_lock_descriptor, STDOUT_FILENO) : dup2(output.get(), STDERR_FILENO);
  close(shim_lock_descriptor);
  restore_defaults();
  const std::string message = "cannot start " + in_quotes(order.arguments[0]) + ": " + execute(order);
  std::ignore = write(failure.get(), message.data(), message.size());
  _exit(EXIT_FAILURE);
} catch (const std::exception& error) {
  dprintf(failure.get(), "cannot start the command: %s", error.what());
  _exit(EXIT_FAILURE);
}

}  // namespace

CommandProcess::CommandProcess() {
  Pipe gate = make_socket_pair();
  Pipe output = make_pipe();
  Pipe failure = make_pipe();
  pid_ = checked(fork(), "fork");
  if (pid_ == 0) {
    gate.writer = {};
    execute_when_let_go(gate.reader, output.writer, failure.writer);
  }
  checked(setpgid(pid_, pid_), "setpgid");
  gate_ = std::move(gate.writer);
  output_ = std::move(output.reader);
  failure_ = std::move(failure.reader);
}

void CommandProcess::let_go(const Descriptor& input) try {
  send_descriptors(std::exchange(gate_, {}), std::array{shim_order_descriptor, input.get()}, "go");
} catch (const std::system_error& error) {
  // Its status tells more of a process that was killed at the gate.
  if (error.code() != std::errc::broken_pipe) gate_failure_ = std::string("cannot start the command: ") + error.what();
}

bool CommandProcess::is_waiting() const { return waitpid(pid_, nullptr, WNOHANG) == 0; }

CommandProcess::~CommandProcess() {
  if (!gate_) return;
  gate_ = {};
  waitpid(pid_, nullptr, 0);
}

std::string CommandProcess::start_failure() const {
  return gate_failure_.empty() ? read_all(failure_, "pipe") : gate_failure_;
}

}  // namespace tablecue
