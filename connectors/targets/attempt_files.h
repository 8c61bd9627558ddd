#pragma once

// The files of attempts: DATA_DIR/attempts/ has those of open ones, and DATA_DIR/logs/ the output of all.
// Safe from any thread. What cannot be read throws std::system_error; what cannot be removed is logged.

#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "connectors/targets/shim_protocol.h"
#include "rules/run/run.h"

namespace tablecue {

// The output so far, as the command wrote it, or an HTTP target's failed tries. Nothing if there is no log.
std::optional<std::string> read_output(const std::string& data_dir, const AttemptId& id);

// Removes the output of all the run's attempts.
void remove_output(const std::string& data_dir, const Run& run);

// Removes the output of the runs of which `is_kept` is false.
void remove_output_unless(const std::string& data_dir, const std::function<bool(const RunKey&)>& is_kept);

// Removes what a crash kept `Launcher::release` from removing, but for output and for commands that still run.
// Call it before the first launch. `open` must hold every attempt whose end is not durable, or that could start twice.
// Returns those of them that have files: the commands that an earlier process launched.
std::set<AttemptId> remove_stale_attempts(const std::string& data_dir, const std::set<AttemptId>& open);

// The rest is for the launcher.

AttemptPaths paths_of(const std::string& data_dir, const AttemptId& id);

// A random id, kept in attempts/ so that it is lost with the attempts' files.
class FilesId {
 public:
  explicit FilesId(std::string data_dir) : paths_{std::move(data_dir)} { get(); }

  // Makes a new one if the file is gone. Never throws: an id that cannot be stored matches no later one.
  std::string get();

 private:
  AttemptPaths paths_;
  std::mutex mutex_;
  std::string stored_;
};

// True if there is a file that only a shim which has made its claim writes.
bool has_trace_of_start(const AttemptPaths& paths);

// All but the output.
void remove_attempt_files(const AttemptPaths& paths);

// Adds a line of our own to the output, if the disk lets it.
void note_in_output(const AttemptPaths& paths, std::string_view message);

}  // namespace tablecue
