#pragma once

#include <memory>
#include <string>

#include "connectors/targets/launcher.h"

namespace tablecue {

struct LaunchSettings {
  std::string data_dir{};
  std::string shim_path{};  // Of the program tablecue-shim.
  std::size_t max_log_bytes{Limits{}.max_log_bytes};
  // Commands inherit no variable whose value it is true of. Asked at each start, on any thread.
  std::function<bool(std::string_view)> is_secret{[](std::string_view) { return false; }};
};

// The real launcher, with a thread of its own. Commands inherit the environment as it is at this call. Nothing else
// in the process may reap children that it did not start. An attempt is launched at most once on one launcher.
// Throws std::system_error if the shim is missing, the system refuses pidfds, or the folders cannot be made.
std::unique_ptr<Launcher> make_launcher(LaunchSettings settings);

}  // namespace tablecue
