#include "bench/child.h"

#include <algorithm>
#include <map>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tablecue::bench {
namespace {

using namespace std::chrono_literals;

constexpr Span longest_wait = 5min;
constexpr Span stop_grace = 20s;
constexpr std::size_t shown_log_bytes = 2000;

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

std::vector<std::string> with_inherited(const std::vector<std::string>& own) {
  std::vector<std::string> all = own;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('=') + 1);
    if (std::ranges::none_of(own, [&](const std::string& set) { return set.starts_with(name); })) {
      all.emplace_back(variable);
    }
  }
  return all;
}

// `root` first.
std::vector<pid_t> family_of(pid_t root) {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const pid_t pid = std::atoi(entry.path().filename().c_str());
    const std::string stat = pid > 0 ? read_text(entry.path() / "stat") : "";
    // "PID (NAME) STATE PARENT ..."
    if (const auto name_end = stat.rfind(')'); name_end != stat.npos) {
      children.emplace(std::atoi(stat.c_str() + name_end + 3), pid);
    }
  }
  std::vector<pid_t> family{root};
  for (std::size_t next = 0; next < family.size(); ++next) {
    for (auto [child, end] = children.equal_range(family[next]); child != end; ++child) family.push_back(child->second);
  }
  return family;
}

}  // namespace

Child::Child(Program program) : program_(std::move(program)) {
  std::vector<std::string> variables = with_inherited(program_.environment);
  const std::vector<char*> environment = pointers_to(variables);
  const std::vector<char*> arguments = pointers_to(program_.arguments);
  const Descriptor log(checked(open(program_.log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600),
                               program_.log.string()));
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, log.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, log.get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  spawned_at_ = now();
  const int error = posix_spawn(&pid_, arguments.front(), &files, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), program_.arguments.front());
}

Child::~Child() {
  if (program_.stop_signal != SIGKILL) {
    kill(pid_, program_.stop_signal);
    for (const Time end = now() + stop_grace; !exit_status() && now() < end;) std::this_thread::sleep_for(2ms);
  }
  if (!exit_status()) {
    signal_with_descendants(SIGSTOP);  // So that none starts another meanwhile.
    signal_with_descendants(SIGKILL);
  }
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Child::signal_with_descendants(int number) const {
  for (const pid_t member : family_of(pid_)) kill(member, number);
}

void Child::wait_until_ready(Span interval, const std::function<bool()>& is_ready) {
  while (!is_ready()) {
    if (const auto status = exit_status()) fail(fmt::format("ended with status {}", *status));
    if (now() > spawned_at_ + longest_wait) fail("did not get ready");
    pause_for(interval);
  }
}

std::string Child::wait_for_url() {
  constexpr std::string_view announcement = "listening on ";
  std::string url;
  wait_until_ready(1ms, [&] {
    const std::string text = log();
    const auto start = text.find(announcement);
    const auto end = text.find('\n', start);
    if (end != text.npos) url = text.substr(start + announcement.size(), end - start - announcement.size());
    return !url.empty();
  });
  return url;
}

void Child::wait_for_success() {
  for (const Time end = now() + longest_wait; !exit_status(); pause_for(5ms)) {
    if (now() > end) fail("did not end");
  }
  if (const int status = *exit_status(); status != 0) fail(fmt::format("ended with status {}", status));
}

std::optional<int> Child::exit_status() const {
  siginfo_t info{};
  if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0) return std::nullopt;
  return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

void Child::fail(std::string_view how) const {
  const std::string text = log();
  throw std::runtime_error(fmt::format("{} {}. Its log ends:\n{}", program_.arguments.front(), how,
                                       text.substr(text.size() - std::min(text.size(), shown_log_bytes))));
}

}  // namespace tablecue::bench
