#pragma once

// What the daemon and the shim tell each other. Claims and exit records outlive both, so their formats are versioned.
//
// The shim starts in a session of its own with every signal blocked. It exits with 0, or with the errno that stopped
// it.

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/targets/processes.h"

namespace tablecue {

constexpr int shim_order_descriptor = 0;  // An encoded ShimOrder.
// One byte once the command is let go, and later its ExitRecord. An attempt's is a socket, on which the daemon answers
// with a byte once the outcome is in its journal.
constexpr int shim_report_descriptor = 1;
constexpr int shim_lock_descriptor = 3;  // For a query, where its standard output goes.

// To load a program costs more than all else that a shim does. So attempts' shims are forked by one that was started
// with this argument and a socket as its standard input, and that ends when the socket is closed. It is sent the
// report's descriptor, and answers with an int: the pid of a new child of the daemon, or else a negated errno. That
// child waits to be sent the order's descriptor and the lock's, with the path of the run document.
constexpr const char* fork_server_argument = "--fork-server";

// All of an attempt's processes have this, by which they are found if its claim is lost. In the fork server's
// environment it is long enough to be overwritten by any path.
constexpr const char* run_file_variable = "TABLECUE_RUN_FILE";

// Not SIGTERM, so that `pkill tablecue` cancels no run.
constexpr int shim_cancel_signal = SIGUSR1;

// From SIGTERM to SIGKILL.
constexpr std::chrono::seconds kill_grace{5};

struct AttemptPaths {
  std::string data_dir{};
  std::string name{};  // "KEY.ATTEMPT"

  std::string folder() const { return data_dir + "/attempts"; }
  std::string lock() const { return folder() + "/" + name + ".lock"; }
  std::string document() const { return folder() + "/" + name + ".json"; }
  std::string files() const { return folder() + "/" + name + ".jsonl"; }
  std::string claim() const { return folder() + "/" + name + ".claim"; }
  std::string exit_draft() const { return folder() + "/" + name + ".draft"; }
  std::string exit_record() const { return folder() + "/" + name + ".exit"; }
  std::string log_folder() const { return data_dir + "/logs"; }
  std::string log() const { return log_folder() + "/" + name + ".log"; }
};

// Makes attempts/ and logs/, durably, if they are missing. Never the data directory itself.
void make_attempt_folders(const std::string& data_dir);

struct ShimOrder {
  AttemptPaths paths{};
  std::string working_dir{};
  std::chrono::microseconds timeout{};  // Zero for none.
  std::size_t max_log_bytes{};
  std::vector<std::string> arguments{};
  std::vector<std::string> environment{};  // "NAME=value"

  // A query is no attempt: it may run any number of times, and has no files. Its standard error is the shim's.
  bool is_query() const { return paths.name.empty(); }
};

struct Claim {
  std::string boot_id{};
  ProcessId shim{};     // Leads the session.
  ProcessId command{};  // Leads the process group.
};

struct ExitRecord {
  // Stored on disk: add at the end only.
  enum class Verdict { succeeded, failed, cancelled };

  Verdict verdict{};
  std::optional<std::int64_t> exit_code{};
  std::chrono::sys_time<std::chrono::microseconds> ended_at{};
  std::string message{};
};

std::string encode(const ShimOrder& order);
std::string encode(const Claim& claim);
std::string encode(const ExitRecord& record);

// Nothing for bytes that are torn, damaged or of another version.
std::optional<ShimOrder> decode_order(std::string_view bytes);
std::optional<Claim> decode_claim(std::string_view bytes);
std::optional<ExitRecord> decode_exit_record(std::string_view bytes);

}  // namespace tablecue
