#include "app/client/client.h"

#include <algorithm>
#include <filesystem>
#include <limits>

#include <fmt/format.h>

#include "app/client/connection.h"
#include "app/client/runs.h"
#include "app/client/terminal.h"
#include "base/address.h"
#include "base/text.h"

namespace tablecue::client {
namespace {

namespace json = boost::json;

struct Column {
  std::string heading;
  std::string_view field;
};

void print_items(const json::array& items, const std::vector<Column>& columns) {
  std::vector<Row> rows(1);
  for (const Column& column : columns) rows.front().push_back(column.heading);
  for (const json::value& item : items) {
    Row& row = rows.emplace_back();
    for (const Column& column : columns) row.push_back(cell(item, column.field));
  }
  print_table(rows);
}

// The note goes to standard error, so that a pipe gets rows only.
void print_list(const json::value& list, std::string_view name, const std::vector<Column>& columns) {
  print_items(list.at(name).as_array(), columns);
  if (is_interactive() && !field(list, "next_page_token").is_null()) {
    fmt::print(stderr, "There may be older {}. Raise --limit to see them.\n", name);
  }
}

void show_named(const Options& options, const std::string& kind, const std::string& name,
                const std::vector<Column>& columns, const std::string& filter = "") {
  const json::value reply =
      name.empty() ? get_list(options, "/v1/" + kind + "?" + filter, kind, std::numeric_limits<std::size_t>::max())
                   : get(options, path_to(kind, name), "state");
  if (printed_as_json(options, reply)) return;
  print_items(name.empty() ? reply.at(kind).as_array() : json::array(1, reply), columns);
}

void print_job(const json::value& job) {
  fmt::print("{}: {}. {}\n", cell(job, "name"), coloured(cell(job, "state")), cell(job, "why"));
}

json::array partitions_of(const std::vector<std::string>& assignments) {
  json::array partitions;
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    const std::string column = assignment.substr(0, equals);
    if (partitions.empty() || partitions.back().as_object().contains(column)) partitions.emplace_back(json::object());
    partitions.back().as_object()[column] = assignment.substr(equals + 1);
  }
  return partitions;
}

// Later pages hold more of the same jobs' partitions.
json::value whole_trace(const Options& options, const std::string& path) {
  json::value trace = get(options, path + "&limit=1000", "commit");
  while (!field(trace, "next_page_token").is_null()) {
    const json::value page = get(options, path + "&limit=1000&page_token=" + cell(trace, "next_page_token"), "commit");
    for (const json::value& more : page.at("jobs").as_array()) {
      for (json::value& known : trace.as_object().at("jobs").as_array()) {
        json::object& job = known.as_object();
        if (job.at("job") != more.at("job")) continue;
        for (const json::value& run : more.at("runs").as_array()) job.at("runs").as_array().push_back(run);
        if (job.at("why").is_null()) {
          job["why"] = more.at("why");
        } else if (!more.at("why").is_null() && more.at("why") != job.at("why")) {
          job.at("why").as_string().append(" ").append(more.at("why").as_string());
        }
      }
    }
    trace.as_object()["next_page_token"] = page.at("next_page_token");
  }
  return trace;
}

// An id may be all digits, as an Iceberg snapshot's is, so a number is tried as both.
json::value find_trace(const Options& options, const std::string& table, const std::string& commit, bool is_id) {
  const auto by = [&](std::string_view key) {
    return whole_trace(options, path_to("tables", table, fmt::format("/trace?{}={}", key, percent_encode(commit))));
  };
  if (is_id || commit.find_first_not_of("0123456789") != std::string::npos) return by("id");
  try {
    return by("version");
  } catch (const NoAnswer&) {
    throw;
  } catch (const std::runtime_error& as_version) {
    try {
      return by("id");
    } catch (const std::runtime_error&) {
      throw std::runtime_error(as_version.what());
    }
  }
}

void print_commit(const json::value& commit) {
  const bool has_version = !field(commit, "version").is_null();
  fmt::print("{} {} {} came at {} from {}.\n", cell(commit, "table"), has_version ? "version" : "id",
             cell(commit, has_version ? "version" : "id"), cell(commit, "received_at"), cell(commit, "source"));
  for (const std::string_view name : {"id", "operation", "timestamp", "partitions"}) {
    const std::string text = cell(commit, name);
    if (field(commit, name).is_null() || text.empty() || (name == "id" && !has_version)) continue;
    fmt::print("  {}: {}\n", name, text);
  }
}

}  // namespace

void notify(const Options& options, const Notification& notification) {
  json::object commit{{"table", notification.table}};
  for (const auto& [name, value] : {std::pair{"version", notification.version},
                                    {"id", notification.id},
                                    {"event", notification.event},
                                    {"operation", notification.operation},
                                    {"table_id", notification.table_id}}) {
    if (!value.empty()) commit[name] = value;
  }
  if (notification.no_data_change) commit["data_change"] = false;
  if (!notification.partitions.empty()) commit["partitions"] = partitions_of(notification.partitions);
  const json::value reply = post(options, "/v1/commits", "accepted", commit);
  if (printed_as_json(options, reply)) return;
  fmt::print("{}\n", reply.at("duplicates") != 0  ? "duplicate"
                     : reply.at("unwatched") != 0 ? "accepted, but the table is not in the configuration"
                                                  : "accepted");
}

void show_tables(const Options& options, const std::string& table) {
  show_named(options, "tables", table,
             {{"TABLE", "name"}, {"STATE", "state"}, {"VERSION", "version"}, {"WARNINGS", "warnings"}});
}

void show_jobs(const Options& options, const Query& query) {
  std::string filter;
  for (const auto& [name, value] : {std::pair{"owner", query.owner}, {"tag", query.tag}, {"problem", query.problem}}) {
    if (!value.empty()) filter += fmt::format("{}={}&", name, percent_encode(value));
  }
  show_named(options, "jobs", query.job, {{"JOB", "name"}, {"STATE", "state"}, {"WHY", "why"}}, filter);
}

void show_runs(const Options& options, const Query& query) {
  const std::string path =
      fmt::format("/v1/runs?job={}&state={}&", percent_encode(query.job), percent_encode(query.state));
  json::value reply = get_list(options, path, "runs", query.limit);
  if (printed_as_json(options, reply)) return;
  bool has_partitions = false;
  for (json::value& run : reply.as_object().at("runs").as_array()) {
    const bool has_partition = !field(run, "partition").is_null();
    has_partitions = has_partitions || has_partition;
    const std::string work = has_partition
                                 ? cell(run, "cause")
                                 : describe_ranges(run) + (run.at("cause") == "deadline" ? " (deadline)" : "");
    const json::value message = field(run, field(run, "trouble").is_null() ? "message" : "trouble");
    run.as_object()["work"] = work;
    run.as_object()["message"] = message;
  }
  std::vector<Column> columns{{"KEY", "key"}, {"JOB", "job"}, {"STATE", "state"}, {"ATTEMPT", "attempt"}};
  if (has_partitions) columns.insert(columns.end(), {{"PARTITION", "partition"}, {"REVISION", "revision"}});
  columns.insert(columns.end(), {{"CREATED", "created_at"}, {"WORK", "work"}, {"MESSAGE", "message"}});
  print_list(reply, "runs", columns);
}

void show_partitions(const Options& options, const Query& query) {
  std::string path = path_to("jobs", query.job, "/partitions?");
  if (!query.from.empty()) path += fmt::format("from={}&", percent_encode(query.from));
  if (!query.to.empty()) path += fmt::format("to={}&", percent_encode(query.to));
  const json::value reply = get_list(options, path, "partitions", query.limit);
  if (printed_as_json(options, reply)) return;
  if (reply.at("partitions").as_array().empty() &&
      field(get(options, path_to("jobs", query.job), "why"), "partitioned") == false) {
    return fmt::print("{} has no partition_by, so it has no partitions.\n", printable(query.job));
  }
  print_list(reply, "partitions",
             {{"PARTITION", "partition"},
              {"STATE", "state"},
              {"REVISION", "revision"},
              {"SKIPPED", "skipped_changes"},
              {"RUN", "run"}});
}

void show_pools(const Options& options) {
  show_named(options, "pools", "",
             {{"POOL", "name"},
              {"SLOTS", "slots"},
              {"RUNNING", "running"},
              {"WAITING", "waiting"},
              {"OPENS", "opens_at"},
              {"CLOSES", "closes_at"}});
}

void show_alerts(const Options& options, const Query& query) {
  const json::value reply = get_list(options, "/v1/alerts?", "alerts", query.limit);
  if (printed_as_json(options, reply)) return;
  print_list(reply, "alerts", {{"RAISED", "raised_at"}, {"EVENT", "event"}, {"JOB", "job"}, {"MESSAGE", "message"}});
}

void show_audit(const Options& options, const Query& query) {
  json::value reply =
      get_list(options, fmt::format("/v1/audit?job={}&", percent_encode(query.job)), "entries", query.limit);
  if (printed_as_json(options, reply)) return;
  for (json::value& entry : reply.as_object().at("entries").as_array()) {
    std::vector<std::string> parts;
    for (const std::string_view name : {"run", "backfill", "table", "detail"}) {
      if (!field(entry, name).is_null()) parts.emplace_back(field(entry, name).as_string());
    }
    entry.as_object()["what"] = parts.empty() ? json::value() : json::value(fmt::to_string(fmt::join(parts, " ")));
  }
  print_list(
      reply, "entries",
      {{"AT", "at"}, {"BY", "by"}, {"ACTION", "action"}, {"JOB", "job"}, {"WHAT", "what"}, {"REASON", "reason"}});
}

void show_teams(const Options& options) {
  show_named(options, "teams", "", {{"TEAM", "name"}, {"JOBS", "jobs"}, {"ERROR", "error"}});
}

void show_why(const Options& options, const std::string& job) {
  const json::value reply = get(options, path_to("jobs", job), "why");
  if (printed_as_json(options, reply)) return;
  print_job(reply);
  if (const json::array* const warnings = field(reply, "warnings").if_array()) {
    for (const json::value& warning : *warnings) fmt::print("warning: {}\n", cell(warning));
  }
}

void show_trace(const Options& options, const std::string& table, const std::string& commit, bool is_id) {
  const json::value reply = find_trace(options, table, commit, is_id);
  if (printed_as_json(options, reply)) return;
  print_commit(reply.at("commit"));
  std::vector<Row> rows{{"JOB", "RUN", "STATE", "PARTITION", "WHY"}};
  for (const json::value& job : reply.at("jobs").as_array()) {
    const std::string why = field(job, "why").is_null() ? "" : cell(job, "why");
    const json::array& runs = job.at("runs").as_array();
    if (runs.empty()) rows.push_back({cell(job, "job"), "-", "-", "-", why});
    for (const json::value& run : runs) {
      rows.push_back({cell(job, "job"), cell(run, "key"), cell(run, "state"), cell(run, "partition"),
                      &run == &runs.back() ? why : ""});
    }
  }
  if (rows.size() == 1) return fmt::print("No job watches this table.\n");
  fmt::print("\n");
  print_table(rows);
}

void change_job(const Options& options, const std::string& job, const std::string& action,
                const std::string& paused_by) {
  if (paused_by.empty() && job.find_first_of("*?[") == std::string::npos) {
    const json::value reply = post(options, path_to("jobs", job, "/" + action), "why");
    if (!printed_as_json(options, reply)) print_job(reply);
    return;
  }
  json::object body{{"jobs", job.empty() ? "*" : job}};
  if (!paused_by.empty()) body["paused_by"] = paused_by;
  const json::value reply = post(options, "/v1/" + action, "jobs", body);
  if (printed_as_json(options, reply)) return;
  for (const json::value& name : reply.at("jobs").as_array()) fmt::print("{}: {}d\n", cell(name), action);
  for (const json::value& left : reply.at("left_alone").as_array())
    fmt::print("{}: left alone: {}\n", cell(left, "job"), cell(left, "why"));
}

void change_run(const Options& options, const std::string& key, const std::string& action, const std::string& state) {
  json::object body;
  if (!state.empty()) body["state"] = state;
  const json::value reply = post(options, path_to("runs", key, "/" + action), "key", body);
  if (!printed_as_json(options, reply)) print_run(reply);
}

void reload(const Options& options) {
  const json::value reply = post(options, "/v1/reload", "message");
  if (!printed_as_json(options, reply)) fmt::print("{}\n", printable_lines(reply.at("message").as_string()));
}

void back_up(const Options& options, const std::string& folder) {
  const std::string place = is_address(folder) ? folder : std::filesystem::absolute(folder).string();
  const json::value reply = post(options, "/v1/backup", "directory", {{"directory", place}});
  if (!printed_as_json(options, reply)) fmt::print("backed up to {}\n", cell(reply, "directory"));
}

}  // namespace tablecue::client
