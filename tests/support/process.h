#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace tablecue::testing {

// Added to this process's environment.
using Environment = std::map<std::string, std::string>;

// A child in a session of its own, killed at the end if it still runs.
class Process {
 public:
  // Output is appended to the two files, which may be the same.
  Process(const std::vector<std::string>& arguments, const Environment& environment,
          const std::filesystem::path& output, const std::filesystem::path& errors);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t pid() const { return pid_; }
  void signal(int number);

  // The exit status, or 128 plus the signal that ended it. The first is null while it runs.
  std::optional<int> status();
  int wait();

 private:
  std::optional<int> reap(int flags);

  pid_t pid_{};
  std::optional<int> status_;
};

struct Finished {
  int status{};
  std::string output{};
  std::string errors{};
};

Finished run_program(const std::vector<std::string>& arguments, const Environment& environment = {});

}  // namespace tablecue::testing
