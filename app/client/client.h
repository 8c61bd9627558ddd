#pragma once

// The commands that talk to a running daemon. Each prints its result, or throws a std::runtime_error for the user.

#include <optional>
#include <string>
#include <vector>

namespace tablecue::client {

struct Options {
  std::string url{"http://127.0.0.1:8470"};  // Or several, with commas between them.
  std::string token{};
  std::string ca_file{};
  std::string reason{};  // For the audit trail.
  bool json{};           // Print the daemon's replies as they are.
};

// Empty strings are left out. The daemon judges the values.
struct Notification {
  std::string table{};
  std::string version{};
  std::string id{};
  std::string event{};
  std::string operation{};
  std::string table_id{};
  std::vector<std::string> partitions{};  // COLUMN=VALUE. A column that comes again begins another partition.
  bool no_data_change{};
};

// Empty strings do not filter.
struct Query {
  std::string job{};
  std::string state{};
  std::string from{};
  std::string to{};
  std::size_t limit{20};
  std::string owner{};
  std::string tag{};
  std::string problem{};
};

void notify(const Options& options, const Notification& notification);

// All of them, if the name is empty.
void show_tables(const Options& options, const std::string& table);
void show_jobs(const Options& options, const Query& query);

void show_runs(const Options& options, const Query& query);
void show_partitions(const Options& options, const Query& query);
void show_pools(const Options& options);
void show_alerts(const Options& options, const Query& query);
void show_audit(const Options& options, const Query& query);
void show_teams(const Options& options);
void show_why(const Options& options, const std::string& job);

// `commit` is a version or an id. With `is_id`, digits are an id too.
void show_trace(const Options& options, const std::string& table, const std::string& commit, bool is_id);

// `action` is the route's last segment. `job` may be a glob, and `state` is for resolve.
void change_job(const Options& options, const std::string& job, const std::string& action,
                const std::string& paused_by = "");
void change_run(const Options& options, const std::string& key, const std::string& action, const std::string& state);

void reload(const Options& options);
void back_up(const Options& options, const std::string& folder);

}  // namespace tablecue::client
