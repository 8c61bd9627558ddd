#include "app/client/runs.h"

#include <algorithm>
#include <functional>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "app/client/connection.h"
#include "app/client/terminal.h"
#include "base/text.h"

namespace tablecue::client {
namespace {

namespace json = boost::json;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds first_pause{20};
constexpr std::chrono::milliseconds longest_pause{500};
// Long enough for a restart or an upgrade.
constexpr std::chrono::minutes longest_silence{2};

// Calls `is_over`, which only reads from the daemon, until it returns true.
void poll(const std::function<bool()>& is_over) {
  Clock::time_point last_answer = Clock::now();
  bool is_silent = false;
  for (auto pause = first_pause;; pause = std::min(pause * 2, longest_pause)) {
    std::fflush(stdout);
    try {
      if (is_over()) return;
      last_answer = Clock::now();
      is_silent = false;
    } catch (const NoAnswer&) {
      if (!std::exchange(is_silent, true))
        fmt::print(stderr, "The daemon does not answer. Waiting for it to come back.\n");
      if (Clock::now() - last_answer > longest_silence) throw;
    }
    std::this_thread::sleep_for(pause);
  }
}

std::string key_of(const json::value& run) { return std::string(run.at("key").as_string()); }
bool has_succeeded(const json::value& run) { return field(run, "state") == "succeeded"; }
bool has_ended(const json::value& run) { return field(run, "state") != "queued" && field(run, "state") != "running"; }

json::value wait_for_run(const Options& options, const std::string& key) {
  json::value run;
  poll([&] { return has_ended(run = get(options, path_to("runs", key), "key")); });
  return run;
}

std::runtime_error failure_of(std::string_view what, const json::value& run) {
  const std::string reason = field(run, "message").is_null() ? "" : ": " + cell(run, "message");
  return std::runtime_error(fmt::format("{} ended as {}{}. `tablecue logs {}` shows its output.", what,
                                        cell(run, "state"), reason, cell(run, "key")));
}

json::value start_runs(const Options& options, const std::string& job, json::object body,
                       const std::optional<std::string>& token = std::nullopt) {
  if (token) body["token"] = *token;
  return post(options, path_to("jobs", job, "/runs"), "id", body);
}

std::string log_of(const Options& options, const std::string& key, std::optional<unsigned> attempt) {
  return get_text(options, path_to("runs", key, attempt ? fmt::format("/log?attempt={}", *attempt) : "/log"));
}

std::size_t count_of(const json::value& backfill, std::string_view state) {
  return backfill.at("counts").at(state).to_number<std::size_t>();
}

std::size_t total_of(const json::value& backfill) { return backfill.at("total").to_number<std::size_t>(); }

std::size_t ended_of(const json::value& backfill) {
  const std::size_t total = total_of(backfill);
  return total - std::min(total, count_of(backfill, "queued") + count_of(backfill, "running"));
}

// "3/7: 3 succeeded, 1 running, 3 queued (2 lack inputs)".
std::string describe_progress(const json::value& backfill) {
  Row parts;
  for (const std::string_view state : {"succeeded", "failed", "cancelled", "unknown", "running", "queued"}) {
    if (const std::size_t count = count_of(backfill, state))
      parts.push_back(fmt::format("{} {}", count, coloured(state)));
  }
  const std::string held = backfill.at("held") == 0 ? "" : fmt::format(" ({} without inputs)", cell(backfill, "held"));
  const json::value waiting = field(backfill, "waiting");
  const std::string below =
      waiting.is_null() || waiting == 0 ? "" : fmt::format("; {} more to come downstream", cell(waiting));
  return fmt::format("{}/{}: {}{}{}", ended_of(backfill), total_of(backfill), fmt::join(parts, ", "), held, below);
}

void draw_bar(const json::value& backfill) {
  constexpr std::size_t width = 20;
  const std::size_t filled = width * ended_of(backfill) / std::max<std::size_t>(total_of(backfill), 1);
  // Wrapping is off meanwhile, since a line that has wrapped cannot be drawn over.
  fmt::print("\r\x1b[K\x1b[?7l[{:<{}}] {}\x1b[?7h", std::string(filled, '#'), width, describe_progress(backfill));
}

json::value follow_backfill(const Options& options, const std::string& id) {
  json::value backfill;
  std::string shown;
  poll([&] {
    backfill = get(options, path_to("backfills", id), "counts");
    const std::string progress = describe_progress(backfill);
    if (!options.json && std::exchange(shown, progress) != progress) {
      is_interactive() ? draw_bar(backfill) : fmt::print("{}\n", progress);
    }
    return backfill.at("done").as_bool();
  });
  if (!options.json && is_interactive()) fmt::print("\n");
  return backfill;
}

void print_plan(const json::array& runs) {
  std::vector<Row> rows{{"PARTITION", "REVISION", "MESSAGE"}};
  for (const json::value& run : runs)
    rows.push_back({cell(run, field(run, "partition").is_null() ? "scheduled_at" : "partition"), cell(run, "revision"),
                    cell(run, "message")});
  print_table(rows);
  fmt::print("This would make {}. Nothing was started.\n", counted(runs.size(), "run"));
}

// Runs one window again, or its fingerprint, and waits for success.
class Verification {
 public:
  Verification(const Options& options, std::string job, std::string key)
      : options_(options), job_(std::move(job)), key_(std::move(key)) {}

  std::string repeat() const { return run("repeat", "the repeated run"); }

  std::string fingerprint() const {
    const std::string output = log_of(options_, run("fingerprint", "the fingerprint"), std::nullopt);
    if (trimmed(output).empty()) throw std::runtime_error("the fingerprint printed nothing, which would prove nothing");
    return std::string(trimmed(output));
  }

 private:
  std::string run(std::string_view kind, std::string_view what) const {
    json::object body;
    body[kind] = key_;
    const json::value ended = wait_for_run(options_, key_of(start_runs(options_, job_, body).at("runs").at(0)));
    if (!has_succeeded(ended)) throw failure_of(what, ended);
    return key_of(ended);
  }

  const Options& options_;
  std::string job_;
  std::string key_;
};

// Prints what one attempt's log has gained.
class LogTail {
 public:
  LogTail(const Options& options, std::string key) : options_(options), key_(std::move(key)) {}

  void catch_up(unsigned attempt, bool is_complete) {
    const std::string news = is_complete ? rest_of(attempt) : growth_of(attempt);
    if (news.empty() || printed_as_json(options_, {{"key", key_}, {"attempt", attempt}, {"log", valid_utf8(news)}}))
      return;
    std::fwrite(news.data(), 1, news.size(), stdout);
  }

 private:
  // The end of a log that has reached its cap keeps being rewritten. An overlap shows that, and it waits for rest_of.
  std::string growth_of(unsigned attempt) {
    constexpr std::size_t max_overlap = 4096;
    const std::size_t offset = shown_.size() - std::min(shown_.size(), max_overlap);
    const std::string_view overlap = std::string_view(shown_).substr(offset);
    std::string news =
        get_text(options_, path_to("runs", key_, fmt::format("/log?attempt={}&offset={}", attempt, offset)));
    if (!news.starts_with(overlap)) return "";
    news.erase(0, overlap.size());
    if (options_.json) news.erase(news.rfind('\n') + 1);  // JSON holds text, and half a character is none.
    shown_ += news;
    return news;
  }

  std::string rest_of(unsigned attempt) {
    const std::string log = log_of(options_, key_, attempt);
    const std::string shown = std::exchange(shown_, "");
    return {std::ranges::mismatch(log, shown).in1, log.end()};
  }

  const Options& options_;
  std::string key_;
  std::string shown_;
};

}  // namespace

void force_run(const Options& options, const RunRequest& request) {
  json::object body;
  if (request.full) body["full"] = true;
  for (const std::string& assignment : request.from_versions) {
    const std::size_t equals = assignment.rfind('=');
    body.emplace("from_versions", json::object()).first->value().as_object()[assignment.substr(0, equals)] =
        assignment.substr(equals + 1);
  }
  json::value reply = start_runs(options, request.job, body, request.token);
  json::array& runs = reply.as_object().at("runs").as_array();
  if (!options.json) std::ranges::for_each(runs, print_run);
  if (!options.json && runs.empty()) fmt::print("Nothing is pending, so nothing was started.\n");
  for (json::value& run : runs) {
    if (!request.wait || has_ended(run)) continue;
    run = wait_for_run(options, key_of(run));
    if (!options.json) print_run(run);
  }
  printed_as_json(options, reply);
  const auto* const bad = std::ranges::find_if_not(runs, has_succeeded);
  if (request.wait && bad != runs.end()) throw failure_of("the run", *bad);
}

void backfill(const Options& options, const RunRequest& request) {
  json::object body;
  body["partitions"] = {{"from", request.from}, {"to", request.to}};
  for (const std::string& assignment : request.where) {
    const std::size_t equals = assignment.find('=');
    json::object& where = body.emplace("where", json::object()).first->value().as_object();
    where.emplace(assignment.substr(0, equals), json::array())
        .first->value()
        .as_array()
        .emplace_back(assignment.substr(equals + 1));
  }
  if (request.downstream) body["downstream"] = true;
  if (request.dry_run) body["dry_run"] = true;
  if (request.force) body["force"] = true;
  body["list_runs"] = request.dry_run || (request.no_wait && options.json);
  const json::value reply = start_runs(options, request.job, body, request.token);
  if ((request.dry_run || request.no_wait) && printed_as_json(options, reply)) return;
  if (request.dry_run) return print_plan(reply.at("runs").as_array());

  const std::string id(reply.at("id").as_string());
  if (!options.json) {
    fmt::print("{0} has {1}. It goes on without this command; `tablecue cancel {0}` ends it.\n", printable(id),
               counted(total_of(reply), "run"));
  }
  if (request.no_wait) return;
  const json::value ended = follow_backfill(options, id);
  printed_as_json(options, ended);
  if (const json::value blocked = field(ended, "blocked"); blocked.is_object() && !blocked.get_object().empty()) {
    std::vector<std::string> jobs;
    for (const auto& [job, count] : blocked.get_object())
      jobs.push_back(fmt::format("{} in {}", cell(count), printable(job)));
    throw std::runtime_error(
        fmt::format("work downstream cannot run: {}. `tablecue why JOB` says what holds it.", fmt::join(jobs, ", ")));
  }
  if (const std::size_t bad = total_of(ended) - count_of(ended, "succeeded")) {
    throw std::runtime_error(
        fmt::format("{} of {} did not succeed. `tablecue runs` shows which.", bad, counted(total_of(ended), "run")));
  }
}

void skip(const Options& options, const std::string& job) {
  const json::value reply = post(options, path_to("jobs", job, "/skip"), "runs");
  if (printed_as_json(options, reply)) return;
  const json::array& runs = reply.at("runs").as_array();
  if (runs.empty()) fmt::print("Nothing is pending, so nothing was skipped.\n");
  for (const json::value& run : runs) fmt::print("Skipped {} as {}\n", describe_work(run), cell(run, "key"));
  if (total_of(reply) > runs.size()) fmt::print("and {} more.\n", total_of(reply) - runs.size());
}

void verify(const Options& options, const std::string& job) {
  const std::string path = fmt::format("/v1/runs?job={}&state=succeeded&", percent_encode(job));
  const json::value list = get_list(options, path, "runs", 1);
  if (list.at("runs").as_array().empty()) {
    throw std::runtime_error(fmt::format("job {} has no succeeded run to repeat. Run it once first.", quote(job)));
  }
  const json::value& last = list.at("runs").at(0);
  const Verification verification(options, job, key_of(last));
  // Without a fingerprint that works, running the job twice would show nothing.
  const std::string before = verification.fingerprint();
  if (!options.json) {
    fmt::print("Repeating {} twice: {}\nbefore:  {}\n", cell(last, "key"), describe_work(last), printable(before));
  }
  json::array repeats;
  std::vector<std::string> fingerprints;
  for (const std::string_view label : {"first:   ", "second:  "}) {
    const std::string key = verification.repeat();
    const std::string fingerprint = verification.fingerprint();
    repeats.push_back(json::object{{"key", key}, {"fingerprint", valid_utf8(fingerprint)}});
    if (!options.json) fmt::print("{}{}\n", label, printable(fingerprint));
    fingerprints.push_back(fingerprint);
  }
  const bool are_same = fingerprints.front() == fingerprints.back();
  const json::value report{
      {"job", job}, {"run", last.at("key")}, {"before", valid_utf8(before)}, {"repeats", repeats}, {"same", are_same}};
  if (!printed_as_json(options, report) && are_same) fmt::print("The fingerprints are the same.\n");
  if (!are_same)
    throw std::runtime_error(fmt::format("the fingerprints differ: job {} is not safe to rerun", quote(job)));
}

void cancel(const Options& options, const std::string& id) {
  if (!id.starts_with("bf-")) return change_run(options, id, "cancel", "");
  const json::value reply = post(options, path_to("backfills", id, "/cancel"), "counts");
  if (printed_as_json(options, reply)) return;
  fmt::print("{} is {}. {}\n", cell(reply, "id"), reply.at("done").as_bool() ? "over" : "being cancelled",
             describe_progress(reply));
}

void show_log(const Options& options, const std::string& key, std::optional<unsigned> attempt) {
  const std::string log = log_of(options, key, attempt);
  if (printed_as_json(options, {{"key", key}, {"log", valid_utf8(log)}})) return;
  std::fwrite(log.data(), 1, log.size(), stdout);
}

void follow_log(const Options& options, const std::string& key, std::optional<unsigned> attempt) {
  const auto attempt_of = [](const json::value& run) { return run.at("attempt").to_number<unsigned>(); };
  const unsigned latest = attempt_of(get(options, path_to("runs", key), "key"));
  unsigned followed = attempt.value_or(latest);
  LogTail tail(options, key);
  poll([&] {
    // The state comes first, so that the log of an attempt that has ended is whole.
    const json::value run = get(options, path_to("runs", key), "key");
    for (; followed < attempt_of(run); ++followed) {
      tail.catch_up(followed, true);
      if (attempt) return true;
      std::fflush(stdout);
      fmt::print(stderr, "Attempt {} follows.\n", followed + 1);
    }
    tail.catch_up(followed, has_ended(run));
    return has_ended(run);
  });
}

void print_run(const json::value& run) {
  const bool is_ending = field(run, "cancel_requested") == true && !has_ended(run);
  const std::string partition = field(run, "partition").is_null() ? "" : " of " + cell(run, "partition");
  const std::string link = field(run, "link").is_null() ? "" : " " + cell(run, "link");
  const bool takes_has = cell(run, "state") == "succeeded" || cell(run, "state") == "failed";
  fmt::print("{}{} {} {} (attempt {}){}\n", cell(run, "key"), partition, takes_has ? "has" : "is",
             is_ending ? "being cancelled" : coloured(cell(run, "state")), cell(run, "attempt"), link);
}

std::string describe_ranges(const json::value& run) {
  Row parts;
  if (!field(run, "scheduled_at").is_null()) parts.push_back("tick " + cell(run, "scheduled_at"));
  for (const auto& [table, range] : run.at("tables").as_object()) {
    if (!range.at("updated").as_bool()) continue;
    const json::value& from = range.at("from_version");
    // Commits without a version have come since a numbered one.
    if (!from.is_null() && from == range.at("version") && !range.at("id").is_null()) {
      parts.push_back(fmt::format("{} up to {}", printable(table), cell(range, "id")));
      continue;
    }
    const bool from_start = from.is_null() || from.to_number<std::int64_t>() < 0;
    const std::string start = from_start ? "up to " : fmt::format("{}..", from.to_number<std::uint64_t>() + 1);
    parts.push_back(fmt::format("{} {}{}", printable(table), start, cell(range, from.is_null() ? "id" : "version")));
  }
  return parts.empty() ? "no changes" : fmt::format("{}", fmt::join(parts, ", "));
}

std::string describe_work(const json::value& run) {
  if (field(run, "partition").is_null()) return describe_ranges(run);
  return cell(run, "partition") + (run.at("revision") == 1 ? "" : fmt::format(" (revision {})", cell(run, "revision")));
}

}  // namespace tablecue::client
