#pragma once

// What the configuration says, already checked. A zero Duration means that the wait or limit is off.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/boxed.h"
#include "base/names.h"
#include "base/shared.h"
#include "base/time.h"
#include "rules/calendar/schedule.h"
#include "rules/definition/sources.h"

namespace tablecue {

// A commit's source is one of these, or the name of a feed.
constexpr std::string_view commits_source = "commits";  // POST /v1/commits.
constexpr std::string_view log_source = "log";          // The table's own log, read by the daemon.
constexpr std::string_view job_source = "job";          // A job with announce_writes.
constexpr std::string_view s3_source = "s3";

struct TableSpec {
  using Format = TableFormat;

  TableName name{};
  // "s3://bucket/path", "gs://bucket/path", "abfss://container@account/path" or an absolute local path, with no slash
  // at the end; or empty.
  std::string location{};
  std::string source{};  // The only sender that counts; empty for all.
  Format format{};
  std::vector<std::string> aliases{};  // As written.
  std::string marker{};
  std::vector<std::string> include{};  // Globs, as are those to exclude.
  std::vector<std::string> exclude{};

  bool readable{};          // Its own log is the only truth.
  Shared<Stores> stores{};  // All that are configured, since a catalog may point into any of them.
  Shared<CatalogSpec> catalog{};
  std::string catalog_name{};  // Its name in the catalog, in the catalog's own letter case.
  Shared<FoundTable> found{};
  bool is_discovered{};  // Only a pattern or a template names it.
  Shared<QueryCommand> probe{};
  bool allow_missing{};
  Duration poll{std::chrono::seconds(60)};
  Duration expect_every{};

  // All that the rules know of a format.
  bool has_snapshots() const { return format == Format::iceberg; }  // Its commits' ids name them.
  bool has_files() const { return format == Format::files; }
  bool has_values() const { return format == Format::probe; }    // Its commits' ids hold them.
  bool is_unordered() const { return format == Format::files; }  // An older commit may be found after a newer.

  // Its own, or else the one that its catalog last gave.
  const std::string& known_location() const { return location.empty() && found ? found->location : location; }

  bool has_only_a_name() const { return *this == TableSpec{.name = name}; }

  bool operator==(const TableSpec&) const = default;
};

// A feed whose payload is mapped to commits by JSON pointers.
struct FeedSpec {
  std::string name{};
  std::string items{};  // Points to a list of events; empty if the body is one event or a list of them.
  TextMap fields{};     // A commit's field to its pointer within an event.
  TextMap constants{};  // A commit's field to the value that it always has.
  TextMap only_when{};  // Pointer to value: other events are ignored.
};

struct TokenSpec {
  enum class Scope { ingest, read, operate };

  std::string token{};  // One that starts with "whsec_" checks Standard Webhooks signatures instead.
  Scope scope{};
  std::vector<std::string> tables{};  // Globs in lower case; empty for all.
  std::string name{};
  std::vector<std::string> jobs{};  // Globs; empty for all.
};

// Absolute paths; both empty for plain HTTP.
struct TlsSpec {
  std::string certificate{};
  std::string key{};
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
  Outbound outbound{};

  bool operator==(const HttpTarget&) const = default;
};

struct EngineTarget {
  // Stored on disk: add at the end only.
  enum class Kind : std::uint8_t { airflow, temporal, prefect, databricks, kubernetes };

  Kind kind{};
  std::string url{};   // With no slash at the end.
  TextMap settings{};  // Its other keys, by their names in the configuration. They hold no {{job...}}.
  std::string spec{};  // JSON whose strings may hold references, or empty.

  bool operator==(const EngineTarget&) const = default;
};

using Target = std::variant<CommandTarget, HttpTarget, EngineTarget>;

// All that an unfinished run needs, so that it can finish after its job is edited or removed.
struct RunSpec {
  Target target{};             // With its {{job...}} references in place, and references to secrets (secrets.h).
  TextMap parameters{};        // With {{job...}} references in place.
  std::string file_arrival{};  // The watched location, for a job with trigger.file_arrival.
  Duration timeout{};
  std::int64_t max_retries{};  // -1 is without end.
  Duration retry_interval{};
  bool idempotent{};
  std::string pool{};
  std::int64_t priority{};
  std::string time_zone{};  // Of the job's windows; empty for UTC.

  bool operator==(const RunSpec&) const = default;
};

// One item of table_names: a table, or a view with the tables under it.
struct TriggerEntry {
  TableName name{};
  std::vector<TableName> tables{};

  bool operator==(const TriggerEntry&) const = default;
};

enum class Period : std::uint8_t { hour, day, week, month, quarter, year };

// Where a table's commits name their partition, and what the values mean.
struct PartitionColumns {
  std::vector<std::string> names{};  // In lower case.
  std::optional<Period> period{};    // Null if each value tells its own.
  std::string hour_zone{"UTC"};      // Of an hour that is written without an offset.
  // Of the names, those that make up the time, with the longest period first. Without them, the values are text.
  std::vector<std::string> time{};
  std::vector<std::string> dimensions{};
  // A partition reads the table from so many partitions later to so many.
  std::int64_t first_offset{};
  std::int64_t last_offset{};
  std::map<std::string, std::vector<std::string>> all{};  // By column, the values that must each be in.
  bool needs_any{};

  bool has_offsets() const { return first_offset != 0 || last_offset != 0; }

  bool operator==(const PartitionColumns&) const = default;
};

struct PartitionSpec {
  PartitionColumns columns{};
  std::map<TableName, PartitionColumns> tables{};  // Those that differ.
  bool is_dated{true};                             // False leaves every value as it is, even one like a date.
  std::string time_zone{"UTC"};
  std::uint32_t week_starts{};      // Days after Monday.
  std::optional<WallTime> start{};  // Of the first window.
  Duration complete_after{};
  bool allow_empty{};
  bool ignores_late_data{};
  Duration late_data_within{};

  const PartitionColumns& columns_of(const TableName& table) const {
    const auto found = tables.find(table);
    return found == tables.end() ? columns : found->second;
  }

  bool operator==(const PartitionSpec&) const = default;
};

// Those that have no children are a table_update or a file_arrival, or a schedule.
struct TriggerNode {
  enum class Kind : std::uint8_t { tables, schedule, all_of, any_of };
  enum class Condition : std::uint8_t { any_updated, all_updated };
  enum class MinTimeFrom : std::uint8_t { trigger, completion };
  enum class StartFrom : std::uint8_t { beginning, now };

  Kind kind{};
  Condition condition{};
  MinTimeFrom min_time_from{};
  StartFrom start_from{};
  std::vector<TriggerEntry> entries{};
  std::vector<TableName> required{};  // Tables only: a view stands here as the tables under it.
  Duration quiet{};
  Duration min_interval{};
  Duration max_wait{};
  Duration expire_after{};
  Shared<Schedule> schedule{};
  std::vector<TriggerNode> children{};

  // Visits it and all below it.
  void for_each(const std::function<void(const TriggerNode&)>& visit) const;
  // These are of all those. The tables are sorted.
  std::vector<TableName> watched_tables() const;
  std::vector<TableName> required_tables() const;
  std::vector<const Schedule*> schedules() const;

  bool operator==(const TriggerNode&) const = default;
};

// The job sees `table` only as far as the job of that name has succeeded on it.
struct Gate {
  TableName table{};
  std::string job{};
  bool is_by_partition{};  // Both jobs have the same partitions.

  bool operator==(const Gate&) const = default;
};

// The root node, and what holds for the whole tree. A job with no trigger has an any_of with no children.
struct TriggerSpec : TriggerNode {
  enum class CatchUp : std::uint8_t { merge, each, skip };

  // What holds for some of the watched tables.
  struct Special {
    std::vector<TableName> snapshot_tables{};                // Sorted,
    std::vector<TableName> file_tables{};                    // as are these
    std::vector<TableName> value_tables{};                   // and these.
    std::vector<std::pair<TableName, Duration>> expected{};  // Those that have expect_every_seconds.
    std::vector<Gate> gates{};

    bool operator==(const Special&) const = default;
  };

  bool paused{};
  CatchUp catch_up{};
  Shared<PartitionSpec> partition_by{};  // With a schedule or a deadline, it has a period.
  Rare<Special> special{};

  bool operator==(const TriggerSpec&) const = default;
};

struct Deadline {
  Schedule schedule{};
  bool then_runs{};

  bool operator==(const Deadline&) const = default;
};

struct PoolSpec {
  // From each tick, for that long.
  struct Closure {
    Schedule schedule{};
    Duration length{};

    bool operator==(const Closure&) const = default;
  };

  std::size_t slots{};
  std::vector<Closure> closed{};

  bool operator==(const PoolSpec&) const = default;
};

using Pools = std::map<std::string, PoolSpec>;

// The lists under email_notifications and webhook_notifications.
enum class Occasion : std::uint8_t { start, success, failure, trigger_error, late };

struct WebhookSpec {
  enum class Format : std::uint8_t { json, slack, teams, discord, pagerduty };

  Format format{};
  TextMap headers{};
  std::string routing_key{};  // PagerDuty's.
  Outbound outbound{};

  bool operator==(const WebhookSpec&) const = default;
};

struct Recipient {
  Occasion occasion{};
  bool is_webhook{};
  std::string address{};  // A mail address, or a URL.
  Shared<WebhookSpec> webhook{};
  Duration gather{};  // Repeats of an alert within this long of one that was sent go out as one.

  bool operator==(const Recipient&) const = default;
};

struct SmtpSpec {
  std::string url{};  // Empty if there is no mail server.
  std::string from{};
  TextMap settings{};  // Its other keys, by their names in the configuration.
  Outbound outbound{};

  bool operator==(const SmtpSpec&) const = default;
};

struct WrittenTable {
  TableName name{};
  bool readable{};

  bool operator==(const WrittenTable&) const = default;
};

struct JobLabels {
  std::string renamed_from{};
  std::string description{};
  std::string owner{};
  std::vector<std::string> tags{};
  std::string team{};
  std::string missing_variable{};  // The job is paused for want of it.

  bool operator==(const JobLabels&) const = default;
};

struct JobSpec {
  std::string name{};
  TriggerSpec trigger{};
  Shared<RunSpec> run{};
  std::size_t max_concurrent_runs{1};
  bool depends_on_past{};
  bool announce_writes{};
  std::vector<WrittenTable> writes{};
  Duration upstream_grace{std::chrono::seconds(30)};
  Shared<RunSpec> fingerprint{};
  Shared<Deadline> deadline{};
  Duration expect_every{};
  std::vector<Recipient> recipients{};  // With on_failure's standing in for the two lists that may be absent.
  Rare<JobLabels> labels{};

  bool operator==(const JobSpec&) const = default;
};

struct Limits {
  std::size_t max_connections{10'000};
  std::size_t max_bytes_in_flight{std::size_t{64} << 20};
  std::size_t max_running_commands{256};
  std::size_t max_waiting_partitions{200'000};      // For each job.
  std::size_t max_log_bytes{std::size_t{4} << 20};  // For each attempt.
  std::size_t min_free_disk_bytes{std::size_t{256} << 20};
  Duration request_timeout{std::chrono::seconds(30)};
  Duration idle_timeout{std::chrono::seconds(60)};
  Duration max_read_failure{std::chrono::seconds(30)};  // A table whose readings fail for longer is out of reach.

  bool operator==(const Limits&) const = default;
};

struct ListenAddress {
  std::string host{"127.0.0.1"};  // A numeric address, without brackets.
  std::uint16_t port{8470};       // 0 lets the system choose.

  bool operator==(const ListenAddress&) const = default;
};

// Where the journal is kept, if not only in the data directory.
struct JournalSpec {
  std::string postgres{};  // A connection string; empty for the embedded journal.
  Duration lease{std::chrono::seconds(5)};

  bool operator==(const JournalSpec&) const = default;
};

struct TeamSpec {
  std::string name{};
  std::vector<std::string> jobs{};  // Globs.
  std::string error{};              // Why its files were refused, so that its last good definitions stand; or empty.
};

struct Config {
  ListenAddress listen{};
  std::string data_dir{};  // Absolute.
  std::string instance{"default"};
  Duration retention{std::chrono::days(30)};
  JournalSpec journal{};
  std::vector<TeamSpec> teams{};
  Limits limits{};
  std::vector<TokenSpec> tokens{};
  TlsSpec tls{};
  SmtpSpec smtp{};
  std::vector<FeedSpec> feeds{};
  Pools pools{};
  std::vector<TableSpec> tables{};
  std::vector<std::shared_ptr<const JobSpec>> jobs{};
  Searches searches{};
  Found found{};                        // As far as the searches still cover it.
  std::vector<std::string> left_out{};  // A sentence for each found table that could not be given a template's job.
  std::vector<std::string> warnings{};  // A sentence for each setting that seems to be a slip.
  // All that `tables` and `jobs` are made from: "jobs/NAME" and its like to canonical JSON (app/config/definitions.h).
  // Empty if they are known to be stored.
  TextMap definitions{};
  std::string sources{};  // A digest of all that the definitions are made from, if that is only files and --var.
};

}  // namespace tablecue
