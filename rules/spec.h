#pragma once

// What the configuration says, already checked. A zero Duration means that the wait or limit is off.

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "rules/names.h"
#include "rules/time.h"

namespace tablecue {

using TextMap = std::map<std::string, std::string>;

// The source of commits that come through POST /v1/commits. Every other source is a feed's name.
constexpr std::string_view commits_source = "commits";
constexpr std::string_view s3_source = "s3";

struct TableSpec {
  TableName name{};
  std::string location{};  // "s3://bucket/path", with no slash at the end; or empty.
  std::string source{};    // The only sender that counts; empty for all.
};

struct CommandTarget {
  std::vector<std::string> arguments{};  // A command given as one string is {"/bin/sh", "-c", string}.
  TextMap env{};
  std::string working_dir{};  // Absolute.

  bool operator==(const CommandTarget&) const = default;
};

struct HttpTarget {
  std::string url{};
  TextMap headers{};
  bool wait_for_callback{};

  bool operator==(const HttpTarget&) const = default;
};

using Target = std::variant<CommandTarget, HttpTarget>;

// All that an unfinished run needs, so that it can finish after its job is edited or removed.
struct RunSpec {
  Target target{};       // With its {{job...}} references still in place,
  TextMap parameters{};  // as are these.
  Duration timeout{};
  std::int64_t max_retries{};  // -1 is without end.
  Duration retry_interval{};
  bool idempotent{};
};

// One item of table_names: a table, or a view with the tables under it.
struct TriggerEntry {
  TableName name{};
  std::vector<TableName> tables{};
};

struct TriggerSpec {
  enum class Condition { any_updated, all_updated };
  enum class MinTimeFrom { trigger, completion };
  enum class StartFrom { beginning, now };

  std::vector<TriggerEntry> entries{};
  std::vector<TableName> required{};  // Tables only: a view stands here as the tables under it.
  Condition condition{};
  Duration quiet{};
  Duration min_interval{};
  MinTimeFrom min_time_from{};
  Duration max_wait{};
  Duration expire_after{};
  StartFrom start_from{};
  bool paused{};
};

struct JobSpec {
  std::string name{};
  std::string renamed_from{};
  TriggerSpec trigger{};
  std::shared_ptr<const RunSpec> run{};
  std::size_t max_concurrent_runs{1};
  bool depends_on_past{};
};

struct Limits {
  std::size_t max_connections{10'000};
  std::size_t max_bytes_in_flight{std::size_t{64} << 20};
  std::size_t max_running_commands{256};
  std::size_t max_log_bytes{std::size_t{4} << 20};  // For each attempt.
  std::size_t min_free_disk_bytes{std::size_t{256} << 20};
  Duration request_timeout{std::chrono::seconds(30)};
  Duration idle_timeout{std::chrono::seconds(60)};

  bool operator==(const Limits&) const = default;
};

struct ListenAddress {
  std::string host{"127.0.0.1"};  // A numeric address, without brackets.
  std::uint16_t port{8470};       // 0 lets the system choose.

  bool operator==(const ListenAddress&) const = default;
};

struct Config {
  ListenAddress listen{};
  std::string data_dir{};  // Absolute.
  std::string instance{"default"};
  Duration retention{std::chrono::days(30)};
  Limits limits{};
  std::vector<TableSpec> tables{};
  std::vector<std::shared_ptr<const JobSpec>> jobs{};
};

}  // namespace tablecue
