#include "connectors/documents/json.h"

#include <array>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/text.h"
#include "connectors/documents/run_document.h"
#include "connectors/documents/why.h"

namespace tablecue {
namespace {

namespace json = boost::json;

json::value plain(const std::string& text) { return json::string_view(text); }
json::value plain(std::int64_t number) { return number; }
json::value plain(WallTime time) { return plain(format_time(time)); }
json::value plain(Moment moment) { return plain(moment.wall); }

json::value plain(const Window& window) { return {{"start", plain(window.start)}, {"end", plain(window.end)}}; }

template <class Tag, class Value>
json::value plain(const Strong<Tag, Value>& strong) {
  return plain(strong.value);
}

template <class T>
json::value plain(const std::optional<T>& value) {
  return value ? plain(*value) : nullptr;
}

template <class T>
json::value plain(const std::map<std::string, T>& items) {
  json::object object;
  for (const auto& [key, item] : items) object[key] = plain(item);
  return object;
}

template <class T>
json::value plain(const std::vector<T>& items) {
  json::array array;
  for (const T& item : items) array.push_back(plain(item));
  return array;
}

json::value null_if_empty(const std::string& text) { return text.empty() ? nullptr : plain(text); }

json::object entry_of(const Range& range) {
  json::object entry;
  entry["from_version"] = range.numbered() ? plain(range.from.version) : nullptr;
  entry["version"] = range.numbered() ? plain(range.to.version) : nullptr;
  entry["updated"] = range.updated;
  entry["from_id"] = null_if_empty(range.from.id);
  entry["id"] = null_if_empty(range.to.id);
  if (range.has_snapshots) {
    entry["from_snapshot_id"] = null_if_empty(snapshot_of(range.from.id));
    entry["snapshot_id"] = null_if_empty(snapshot_of(range.to.id));
  }
  if (range.has_values) {
    entry["from_value"] = plain(probed_value(range.from.id));
    entry["value"] = plain(probed_value(range.to.id));
  }
  entry["commit_timestamp"] = plain(range.commit_timestamp);
  if (range.window) entry["window"] = plain(range.window);
  return entry;
}

// With `tables` still empty.
json::object document_of(const Run& run) {
  json::object document;
  document["key"] = null_if_empty(run.key.value);
  document["job"] = run.job;
  document["attempt"] = run.attempt;
  document["cause"] = name_of(run.cause);
  document["updated_tables"] = plain(run.updated_tables());
  document["tables"].emplace_object();
  document["partition"] = plain(run.partition);
  document["revision"] = run.revision;
  document["window"] = plain(run.window);
  if (!run.series.empty()) document["dimensions"] = plain(dimensions_of(run.series));
  // Other jobs' documents stay as they were before there were schedules, so a resend has the same body.
  if (!run.tick_zone.empty()) {
    document["scheduled_at"] = plain(run.scheduled_at);
    document["missing"] = plain(run.absent_tables);
  }
  document["parameters"] = plain(run.parameters);
  return document;
}

void add_timetable(json::object& object, const JobSpec& job) {
  const PartitionSpec* const partition_by = job.trigger.partition_by.get();
  const auto period = partition_by != nullptr ? period_of(*partition_by) : std::nullopt;
  object["time_zone"] = partition_by != nullptr ? plain(partition_by->time_zone) : nullptr;
  object["period"] = period ? json::value(name_of(*period)) : nullptr;
  object["dimensions"] = partition_by != nullptr ? plain(partition_by->columns.dimensions) : json::array();
  json::array& schedules = object["schedules"].emplace_array();
  for (const Schedule* const schedule : job.trigger.schedules()) schedules.push_back(plain(schedule->text));
  object["deadline"] = nullptr;
  if (job.deadline)
    object["deadline"] = {{"schedule", job.deadline->schedule.text},
                          {"then", job.deadline->then_runs ? "run" : "alert"}};
}

}  // namespace

void RunFiles::add(const TableName& table, const DataFile& file) {
  lines += json::serialize(json::object{{"table", plain(table)},
                                        {"path", valid_utf8(file.path)},
                                        {"size", file.size ? json::value(*file.size) : nullptr}});
  lines += '\n';
  ++count;
}

void add_files(json::object& document, const RunFiles& files) {
  json::array& first = document["files"].emplace_array();
  for (std::string_view lines = files.lines; !lines.empty() && first.size() < RunFiles::max_in_document;) {
    first.push_back(json::parse(lines.substr(0, lines.find('\n'))));
    lines.remove_prefix(lines.find('\n') + 1);
  }
  document["files_truncated"] = files.is_truncated();
}

// A table at a time, since a thousand as one JSON value would take several times their text.
std::string run_document(const Run& run, const RunFiles* files) {
  std::string tables;
  for (const auto& [table, range] : run.tables) {
    tables.append(tables.empty() ? "" : ",").append(json::serialize(plain(table))) +=
        ':' + json::serialize(entry_of(range));
  }
  json::object document = document_of(run);
  if (files != nullptr && run.has_files()) add_files(document, *files);
  std::string text = json::serialize(document);
  constexpr std::string_view opening = R"(,"tables":{)";  // No string holds it, as its quotes would be escaped.
  return text.insert(text.find(opening) + opening.size(), tables);
}

json::object to_json(const Run& run, Moment now) {
  json::object object = document_of(run);
  for (const auto& [table, range] : run.tables) object["tables"].get_object()[table.value] = entry_of(range);
  object["scheduled_at"] = plain(run.scheduled_at);
  object["missing"] = plain(run.absent_tables);
  object["state"] = name_of(run.state());
  object["message"] = null_if_empty(message_of(run));
  object["exit_code"] = plain(run.exit_code);
  object["created_at"] = plain(run.created_at);
  object["started_at"] = plain(run.started_at);
  object["ended_at"] = plain(run.ended_at);
  object["retry_at"] = run.retry_at ? plain(now.wall_at(*run.retry_at)) : nullptr;
  object["cancel_requested"] = run.cancel_requested;
  object["resolved"] = run.resolved;
  object["covered_by"] = plain(run.covered_by);
  object["backfill"] = null_if_empty(run.backfill);
  object["remote_id"] = null_if_empty(valid_utf8(run.remote.id));
  object["link"] = null_if_empty(valid_utf8(run.remote.link));
  object["trouble"] = null_if_empty(trouble_of(run));
  return object;
}

json::object to_json(const JobStatus& job) {
  json::object object;
  object["name"] = job.name;
  object["state"] = name_of(job.state);
  object["why"] = why(job);
  object["waiting_for"] = plain(job.waiting_for);
  object["due_at"] = plain(job.due_at);
  object["next_tick"] = plain(job.next_tick);
  object["next_deadline"] = plain(job.next_deadline);
  object["pool"] = null_if_empty(job.pool);
  object["paused"] = job.paused;
  object["tables"] = plain(job.tables);
  object["pending_tables"] = plain(job.pending_tables);
  object["unfinished_runs"] = plain(job.unfinished_runs);
  object["blocked_by"] = plain(job.blocked_by);
  object["partitioned"] = job.partitioned;
  object["open_partitions"] = job.open_partitions;
  object["waiting_for_jobs"] = plain(job.waiting_for_jobs);
  object["warnings"] = plain(job.warnings);
  object["problems"] = to_json(job.problems);
  object["paused_by"] = null_if_empty(job.paused_by);
  if (!job.spec) return object;
  object["description"] = null_if_empty(job.spec->labels->description);
  object["owner"] = null_if_empty(job.spec->labels->owner);
  object["tags"] = plain(job.spec->labels->tags);
  object["team"] = null_if_empty(job.spec->labels->team);
  add_timetable(object, *job.spec);
  return object;
}

json::array to_json(Problems problems) {
  json::array names;
  for (const Problem problem : all_problems) {
    if (problems.has(problem)) names.emplace_back(name_of(problem));
  }
  return names;
}

json::object to_json(const AuditEntry& entry) {
  json::object object;
  object["at"] = plain(entry.at);
  for (const auto& [name, text] : {std::pair{"by", &entry.by},
                                   {"action", &entry.action},
                                   {"job", &entry.job},
                                   {"run", &entry.run},
                                   {"backfill", &entry.backfill},
                                   {"table", &entry.table},
                                   {"detail", &entry.detail},
                                   {"reason", &entry.reason}}) {
    object[name] = null_if_empty(valid_utf8(*text));
  }
  return object;
}

json::object to_json(const PoolStatus& pool) {
  const auto& [is_open, until] = pool.opening;
  return {{"name", pool.name},
          {"slots", pool.slots},
          {"running", pool.running},
          {"waiting", pool.waiting},
          {"closed", !is_open},
          {"opens_at", is_open ? nullptr : plain(until)},
          {"closes_at", is_open ? plain(until) : nullptr}};
}

json::object to_json(const TableStatus& table) {
  const Position& position = table.view.position;
  json::object object;
  object["name"] = plain(table.name);
  object["state"] = name_of(table.view.health);
  object["cause"] = null_if_empty(table.view.cause);
  object["version"] = plain(position.version);
  object["id"] = null_if_empty(position.id);
  object["commit_timestamp"] = plain(table.view.commit_timestamp);
  object["life"] = position.life.value;
  object["table_id"] = null_if_empty(table.table_id);
  object["declared"] = table.declared;
  object["readable"] = table.readable;
  object["warnings"] = plain(table.warnings);
  return object;
}

json::object to_json(const Alert& alert) {
  constexpr std::array events{"trigger_error",   "trigger_recovered", "run_failed",      "run_unknown",
                              "run_started",     "run_succeeded",     "table_late",      "job_late",
                              "no_partition",    "partition_limit",   "deadline_missed", "team_refused",
                              "discovery_failed"};
  json::object object;
  object["id"] = fmt::format("alert-{}", alert.number);
  object["event"] = events.at(static_cast<std::size_t>(alert.kind));
  object["job"] = alert.job;
  object["table"] = plain(alert.table);
  object["run"] = plain(alert.run);
  object["message"] = valid_utf8(alert.message);
  object["raised_at"] = plain(alert.raised);
  return object;
}

json::object to_json(const CommitEntry& entry) {
  const Commit& commit = entry.logged.commit;
  const Verdict verdict = entry.logged.verdict;
  const bool is_notice = verdict == Verdict::notice || verdict == Verdict::named;
  json::object object;
  object["table"] = plain(entry.table);
  object["event"] = is_notice ? "notice" : name_of(commit.event);
  object["version"] = plain(commit.version);
  object["id"] = null_if_empty(valid_utf8(commit.id));
  object["data_change"] = commit.data_change && verdict != Verdict::event && !is_notice;
  object["operation"] = null_if_empty(commit.operation);
  object["timestamp"] = plain(commit.timestamp);
  json::array& partitions = object["partitions"].emplace_array();
  for (PartitionValues values : commit.partitions) {
    std::erase_if(values, [](const auto& item) { return item.first.starts_with(alias_mark); });
    partitions.push_back(plain(values));
  }
  object["table_id"] = null_if_empty(commit.table_id);
  object["life"] = entry.logged.life.value;
  object["source"] = entry.source;
  object["received_at"] = plain(entry.received_at);
  object["runs"] = plain(entry.runs);
  object["why"] = null_if_empty(entry.why);
  return object;
}

json::object to_json(const Receipt& receipt) {
  json::object object;
  object["job"] = receipt.job;
  json::array& runs = object["runs"].emplace_array();
  for (const auto& [key, state, partition] : receipt.runs) {
    runs.push_back({{"key", plain(key)}, {"state", name_of(state)}, {"partition", plain(partition)}});
  }
  object["why"] = null_if_empty(receipt.why);
  return object;
}

json::object to_json(const BackfillStatus& backfill) {
  json::object counts;
  for (const RunState state : {RunState::queued, RunState::running, RunState::succeeded, RunState::failed,
                               RunState::cancelled, RunState::unknown}) {
    counts[name_of(state)] = backfill.counts.contains(state) ? backfill.counts.at(state) : 0;
  }
  json::object object;
  object["id"] = backfill.id;
  object["job"] = backfill.job;
  object["total"] = backfill.total;
  object["done"] = !backfill.counts.contains(RunState::queued) && !backfill.counts.contains(RunState::running) &&
                   backfill.left.waiting == 0 && !backfill.left.is_under_way;
  object["counts"] = std::move(counts);
  object["held"] = backfill.held;
  object["downstream"] = backfill.reaches_down;
  object["waiting"] = backfill.left.waiting;
  object["blocked"] = plain(backfill.left.blocked);
  return object;
}

json::object to_json(const PartitionState& state) {
  const bool is_running = state.run && state.run_state == RunState::running;
  std::string_view shown = state.run ? name_of(state.run_state) : "not_run";
  if (state.has_failed && state.run_state == RunState::cancelled) shown = "failed";
  if (state.is_open() && !is_running) shown = "waiting";
  if (!state.unfinished.empty() && !is_running) shown = "queued";
  json::object object;
  object["partition"] = state.partition.name;
  object["window"] = plain(state.partition.window);
  object["dimensions"] = plain(dimensions_of(state.partition.series));
  object["state"] = shown;
  object["revision"] = state.revision;
  object["run"] = state.unfinished.empty() || is_running ? plain(state.run) : plain(state.unfinished.front());
  object["skipped_changes"] = state.skipped;
  object["has_failed"] = state.has_failed || state.run_state == RunState::failed;
  return object;
}

}  // namespace tablecue
