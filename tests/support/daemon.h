#pragma once

#include <optional>
#include <string>
#include <vector>

#include <boost/json/value.hpp>

#include "tests/support/process.h"
#include "tests/support/support.h"

namespace tablecue::testing {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Answer {
  unsigned status{};  // 0 if none came.
  std::string body{};
  Headers headers{};

  boost::json::value json() const;
  std::string error_message() const;
};

// The built daemon, on a free loopback port, with a folder of its own that holds tablecue.yaml, daemon.log and data/.
class TestDaemon {
 public:
  // Does not start it. `listen` is added to the configuration.
  explicit TestDaemon(std::string_view config);
  // Kills it, and every command that it left running.
  ~TestDaemon();

  void write_config(std::string_view config) const;

  // Returns once it listens. If it exits first, `start` throws, and `try_start` returns false.
  void start(const Environment& environment = {});
  bool try_start(const Environment& environment = {});
  // Another program that takes `serve --config FILE`, from the next start on.
  void use_program(std::filesystem::path program) { program_ = std::move(program); }

  void kill();  // SIGKILL.
  int stop();   // SIGTERM; returns the exit status.
  Process& process() { return *process_; }

  const TemporaryFolder& folder() const { return folder_; }
  std::string config_file() const { return folder_ / "tablecue.yaml"; }
  std::string log() const;  // Since the last start.
  const std::string& url() const { return url_; }
  std::uint16_t port() const;

  Answer get(const std::string& path) const;
  Answer post(const std::string& path, std::string body = "", Headers headers = {}) const;

  // These throw unless the reply is a 200.
  boost::json::value get_json(const std::string& path) const;
  boost::json::value post_json(const std::string& path, std::string body = "") const;
  boost::json::value commit(std::string_view table, std::int64_t version) const;
  boost::json::array runs(const std::string& job) const;  // All of them, oldest first.

  // Waits until the job's run number `index` (from 0) is in `state`, and returns it.
  boost::json::value wait_for_run(const std::string& job, std::size_t index, std::string_view state) const;
  boost::json::value wait_for_job(const std::string& job, std::string_view state) const;

  // Runs build/tablecue with TABLECUE_URL set.
  Finished command(std::vector<std::string> arguments) const;

 private:
  TemporaryFolder folder_;
  std::filesystem::path program_{built_path("tablecue")};
  std::optional<Process> process_;
  std::string url_;
};

}  // namespace tablecue::testing
