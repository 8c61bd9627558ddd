#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <ostream>

#include "connectors/targets/attempt_files.h"
#include "connectors/targets/make_launcher.h"
#include "tests/support/support.h"

namespace tablecue {

inline std::ostream& operator<<(std::ostream& out, RunState state) { return out << name_of(state); }

}  // namespace tablecue

namespace tablecue::testing {

// What an attempt's observer has been told.
struct Heard {
  std::atomic<int> starts;
  std::atomic<int> ends;
  Outcome outcome;
  std::mutex mutex;
  std::vector<std::string> troubles;

  std::vector<std::string> await_troubles(std::size_t count);

  void await_start() const;
  Outcome await_end() const;
};

// Sets an environment variable for a while.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, std::string_view value);
  ~ScopedVariable();

 private:
  const char* name_;
};

// A data folder, which is also the working directory of commands, and a launcher that is made at its first use.
struct LaunchFixture {
  LaunchFixture();

  TemporaryFolder folder;
  LaunchSettings settings{folder / "data", built_path("tablecue-shim")};
  AttemptId id{RunKey{"tc-1"}, 1};
  AttemptPaths paths{paths_of(settings.data_dir, id)};
  std::unique_ptr<Launcher> launcher;

  Attempt program(std::vector<std::string> arguments) const;
  Attempt script(const std::string& text) const { return program({"/bin/sh", "-c", text}); }

  // A script that `starts` counts.
  Attempt counted(const std::string& rest = "") const { return script("printf x >>starts; " + rest); }
  std::size_t starts() const { return read_file(folder / "starts").size(); }

  // Leaves a command running with no launcher. The files "shim" and "command" have the pids.
  void orphan(const std::string& rest);

  std::shared_ptr<Heard> launch(Attempt attempt);
  Outcome run(Attempt attempt) { return launch(std::move(attempt))->await_end(); }

  // Runs it as the next attempt, and gives its message. Throws unless it fails, with that message in its log.
  std::string failure_of(Attempt attempt);

  std::string output() const { return read_output(settings.data_dir, id).value_or(""); }
  void await_output(std::string_view part) const;
  void await_shim_end() const;
  bool has_attempt_files() const;
  void await_no_attempt_files() const;

  // The process whose pid a command has written to the file.
  pid_t pid_in(std::string_view file) const;
};

// Shell text that waits for the file "go", or for the test's folder to be removed.
inline const std::string until_go = "while [ ! -e go ] && [ -d data ]; do sleep 0.01; done; ";

// False for a zombie too.
bool is_running(pid_t pid);

}  // namespace tablecue::testing
