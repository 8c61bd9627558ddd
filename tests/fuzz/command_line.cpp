// What the command line reads from the daemon. An input names a command on its first line, and then has the replies,
// as serve_replies takes them.

#include <algorithm>
#include <cstdio>
#include <map>

#include <boost/json/value.hpp>
#include <sys/mman.h>

#include "app/client/client.h"
#include "app/client/runs.h"
#include "app/client/simulation.h"
#include "app/client/terminal.h"
#include "tests/fuzz/topics.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

// Takes what goes to standard output, for as long as it lives.
class CapturedOutput {
 public:
  CapturedOutput() {
    std::fflush(stdout);
    INVARIANT(real_ >= 0 && file_ >= 0 && dup2(file_, STDOUT_FILENO) >= 0);
  }
  ~CapturedOutput() {
    std::fflush(stdout);
    dup2(real_, STDOUT_FILENO);
    close(real_);
    close(file_);
  }
  CapturedOutput(const CapturedOutput&) = delete;
  CapturedOutput& operator=(const CapturedOutput&) = delete;

  std::string text() const {
    std::fflush(stdout);
    return read_file(fmt::format("/proc/self/fd/{}", file_));
  }

 private:
  int real_{dup(STDOUT_FILENO)};
  int file_{memfd_create("output", 0)};
};

using ClientCommand = void (*)(const client::Options&);

// Without --json, `logs` passes a command's output on as it is, which leaves nothing to check.
const std::map<std::string, ClientCommand> client_commands{
    {"notify", [](const client::Options& to) { client::notify(to, {.table = "t", .version = "7"}); }},
    {"tables", [](const client::Options& to) { client::show_tables(to, ""); }},
    {"job", [](const client::Options& to) { client::show_jobs(to, {.job = "j"}); }},
    {"runs", [](const client::Options& to) { client::show_runs(to, {}); }},
    {"partitions", [](const client::Options& to) { client::show_partitions(to, {.job = "j"}); }},
    {"audit", [](const client::Options& to) { client::show_audit(to, {}); }},
    {"why", [](const client::Options& to) { client::show_why(to, "j"); }},
    {"trace", [](const client::Options& to) { client::show_trace(to, "t", "7", false); }},
    {"pause", [](const client::Options& to) { client::change_job(to, "*", "pause"); }},
    {"reload", client::reload},
    {"run", [](const client::Options& to) { client::force_run(to, {.job = "j", .wait = true}); }},
    {"backfill", [](const client::Options& to) { client::backfill(to, {.job = "j"}); }},
    {"plan", [](const client::Options& to) { client::backfill(to, {.job = "j", .dry_run = true}); }},
    {"cancel", [](const client::Options& to) { client::cancel(to, "bf-1"); }},
    {"skip", [](const client::Options& to) { client::skip(to, "j"); }},
    {"verify", [](const client::Options& to) { client::verify(to, "j"); }},
    {"logs", [](const client::Options& to) { client::follow_log({.url = to.url, .json = true}, "tc-1", {}); }},
    {"simulate", [](const client::Options& to) { client::simulate(to, {}); }}};

bool check_daemon_replies(std::string_view text) {
  constexpr std::ptrdiff_t max_replies = 16;  // A command that waits pauses between two.
  const std::string words = take_line(text);
  const auto command = client_commands.find(words.substr(0, words.find(' ')));
  if (command == client_commands.end() || std::ranges::count(text, '\n') >= max_replies) return false;
  const client::Options options{.url = serve_replies(text), .json = words.ends_with(" --json")};
  const CapturedOutput output;
  bool is_done = false;
  try {
    command->second(options);
    is_done = true;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {  // The program prints any of these, and exits with 1.
    INVARIANT(dynamic_cast<const std::length_error*>(&error) == nullptr);
  }
  const std::string printed = output.text();
  INVARIANT(client::printable_lines(printed) == printed);
  return is_done;
}

std::vector<std::string> daemon_replies() {
  const std::string run =
      R"({"key": "tc-1", "job": "j", "state": "succeeded", "attempt": 1, "cause": "deadline", "link": "https://e/\u009b", )"
      R"("created_at": "2026-01-01T09:00:00Z", "message": "\u001b[2J", "tables": {"t\u0007": {"updated": true, )"
      R"("from_version": 4, "version": 7, "id": null}}})";
  const std::string runs = R"({"id": "bf-1", "total": 1, "runs": [)" + run + "]}";
  const std::string job = R"({"name": "j", "state": "idle", "why": "It waits.\u202e", "warnings": ["a\tb"]})";
  const std::string backfill =
      R"({"id": "bf-1", "total": 2, "held": 0, "waiting": 1, "done": true, "blocked": {}, "counts": {"succeeded": 2, )"
      R"("failed": 0, "cancelled": 0, "unknown": 0, "running": 0, "queued": 0}})";
  const std::string trace =
      R"({"commit": {"table": "t", "version": 7, "source": "api", "operation": "WRITE"}, "jobs": )"
      R"([{"job": "j", "why": "It ran.", "runs": [{"key": "tc-1"}]}], "next_page_token": )";
  const std::string repeat = R"({"id": "a", "runs": [{"key": "tc-2"}]})"
                             "\n"
                             R"({"key": "tc-2", "state": "succeeded"})"
                             "\n";
  const std::string fingerprint = repeat + "17\x1b rows\n";
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): a seed is several lines.
  return {
      "notify\n"
      R"({"accepted": 1, "duplicates": 0, "unwatched": 0})",
      "tables\n"
      R"({"tables": [{"name": "t", "state": "ok", "version": 7, "warnings": ["a", "b"]}], "next_page_token": "74"})"
      "\n"
      R"({"tables": [{"name": "\u8868", "state": "dropped", "version": null}], "next_page_token": null})",
      "job\n" + job,
      "why\n" + job,
      "runs\n" + runs,
      "runs --json\n" + runs,
      "partitions\n"
      R"({"partitions": []})"
      "\n"
      R"({"why": "It waits.", "partitioned": false})",
      "audit\n"
      R"({"entries": [{"at": "2026-01-01T09:00:00Z", "by": "ann", "action": "cancel", "run": "tc-1", "detail": "\r"}]})",
      "trace\n"
      R"(404 {"error": {"message": "there is no such version"}})"
      "\n" +
          trace + "\"1\"}\n" + trace + "null}",
      "pause\n"
      R"({"jobs": ["j"], "left_alone": [{"job": "k", "why": "It is paused."}]})",
      "reload\n"
      R"({"message": "Reloaded.\n1 job changed.\u001b"})",
      "run\n" + runs,
      "plan\n" + runs,
      "skip\n" + runs,
      "backfill\n" + backfill + "\n" + backfill,
      "cancel\n" + backfill,
      "verify\n" + runs + "\n" + fingerprint + repeat + fingerprint + repeat + fingerprint,
      "logs\n" + run + "\n" + run + "\n\x1b[1mdone",
      "simulate\n"
      R"({"commits": 1, "from": "a", "to": "b", "jobs": [{"name": "j", "run_seconds": 1.5, "missed_deadlines": ["m"], )"
      R"("actual": {"count": 2, "runs": [)" +
          run + R"(]}, "simulated": {"count": 1, "runs": [)" + run + "]}}]}"};
  // NOLINTEND(bugprone-suspicious-missing-comma)
}

}  // namespace

std::vector<FuzzTarget> command_line_targets() {
  return {{"daemon-replies", check_daemon_replies, daemon_replies(), 1500}};
}

}  // namespace tablecue::testing
