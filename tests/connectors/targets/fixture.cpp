#include "fixture.h"

#include "base/check.h"
#include "connectors/targets/posix.h"

namespace tablecue::testing {

void Heard::await_start() const {
  wait_until("the attempt starts", [this] { return starts > 0; });
}

Outcome Heard::await_end() const {
  wait_until("the attempt ends", [this] { return ends > 0; });
  return outcome;
}

std::vector<std::string> Heard::await_troubles(std::size_t count) {
  std::vector<std::string> seen;
  wait_until("the attempt reports its trouble", [&] {
    const std::lock_guard lock(mutex);
    seen = troubles;
    return seen.size() >= count;
  });
  return seen;
}

ScopedVariable::ScopedVariable(const char* name, std::string_view value) : name_(name) {
  setenv(name, std::string(value).c_str(), 1);
}

ScopedVariable::~ScopedVariable() { unsetenv(name_); }

LaunchFixture::LaunchFixture() {
  std::filesystem::create_directories(settings.data_dir);
  make_attempt_folders(settings.data_dir);
}

void LaunchFixture::orphan(const std::string& rest) {
  launch(counted("echo $PPID >shim; echo $$ >command; " + rest))->await_start();
  pid_in("command");
  launcher.reset();
}

Attempt LaunchFixture::program(std::vector<std::string> arguments) const {
  return {.id = id,
          .target = CommandTarget{.arguments = std::move(arguments), .working_dir = folder.path()},
          .document = R"({"job":"revenue"})"};
}

std::shared_ptr<Heard> LaunchFixture::launch(Attempt attempt) {
  if (!launcher) launcher = make_launcher(settings);
  auto heard = std::make_shared<Heard>();
  launcher->launch(std::move(attempt), {[heard] { TC_CHECK(heard->ends == 0 && ++heard->starts == 1); },
                                        [heard](Outcome outcome) {
                                          heard->outcome = std::move(outcome);
                                          TC_CHECK(++heard->ends == 1);
                                        },
                                        [heard](const Remote& remote) {
                                          const std::lock_guard lock(heard->mutex);
                                          heard->troubles.push_back(remote.trouble);
                                        }});
  return heard;
}

std::string LaunchFixture::failure_of(Attempt attempt) {
  ++id.attempt;
  attempt.id = id;
  const Outcome outcome = run(std::move(attempt));
  if (outcome.state != RunState::failed) throw std::runtime_error("it did not fail: " + outcome.message);
  if (!contains(output(), outcome.message)) throw std::runtime_error("the log lacks: " + outcome.message);
  return outcome.message;
}

void LaunchFixture::await_output(std::string_view part) const {
  wait_until(part, [&] { return contains(output(), part); });
}

void LaunchFixture::await_shim_end() const {
  wait_until("the lock is free", [this] { return static_cast<bool>(try_lock(paths.lock())); });
}

bool LaunchFixture::has_attempt_files() const {
  return std::ranges::any_of(std::filesystem::directory_iterator(paths.folder()),
                             [](const auto& entry) { return entry.path().filename() != "id"; });
}

void LaunchFixture::await_no_attempt_files() const {
  wait_until("the attempt's files are gone", [this] { return !has_attempt_files(); });
}

pid_t LaunchFixture::pid_in(std::string_view file) const {
  wait_until(file, [&] { return read_file(folder / file).ends_with('\n'); });
  return std::stoi(read_file(folder / file));
}

bool is_running(pid_t pid) {
  const std::string status = read_file(fmt::format("/proc/{}/stat", pid));
  return !status.empty() && !contains(status, ") Z ");
}

}  // namespace tablecue::testing
