#include "connectors/alerts/wording.h"

#include <algorithm>
#include <array>

#include <boost/json/serialize.hpp>

#include "base/text.h"
#include "connectors/documents/json.h"
#include "rules/run/keys.h"

namespace tablecue {
namespace {

using Kind = Alert::Kind;

constexpr std::size_t max_jobs_listed = 1000;
constexpr std::size_t max_shown_bytes = 2000;
constexpr Duration webhook_timeout = std::chrono::seconds(15);
constexpr std::size_t max_reply_bytes = 4096;

// Text from a user or a sender, so that it cannot pass for a line of ours.
std::string on_one_line(std::string_view text) {
  std::string line = valid_utf8(text.substr(0, max_shown_bytes));
  std::ranges::replace_if(line, [](const char& byte) { return has_control_character({&byte, 1}); }, ' ');
  // Some mail readers break a line at these too.
  for (const std::string_view separator : {"\u0085", "\u2028", "\u2029"}) {
    for (auto at = line.find(separator); at != line.npos; at = line.find(separator, at)) {
      line.replace(at, separator.size(), 1, ' ');
    }
  }
  return text.size() > max_shown_bytes ? line + "..." : line;
}

// Slack reads &, < and > as markup. Others also read @name and [text](link), which a zero-width space undoes.
std::string for_chat(std::string_view text) {
  std::string safe;
  for (const char byte : text) {
    switch (byte) {
      case '&': safe += "&amp;"; break;
      case '<': safe += "&lt;"; break;
      case '>': safe += "&gt;"; break;
      case '@': safe += "@\u200b"; break;
      case ']': safe += "]\u200b"; break;
      default: safe += byte;
    }
  }
  return safe;
}

std::string headline(const Alert& alert) {
  const std::string table = alert.table ? alert.table->value : "";
  switch (alert.kind) {
    case Kind::trigger_error: return fmt::format("Table {} is unavailable", table);
    case Kind::trigger_recovered: return fmt::format("Table {} is back", table);
    case Kind::table_late: return fmt::format("Table {} is late", table);
    case Kind::run_failed: return fmt::format("Job {} failed", alert.job);
    case Kind::run_unknown: return fmt::format("Job {} is blocked by a run of unknown outcome", alert.job);
    case Kind::run_started: return fmt::format("Job {} started", alert.job);
    case Kind::run_succeeded: return fmt::format("Job {} succeeded", alert.job);
    case Kind::job_late: return fmt::format("Job {} is late", alert.job);
    case Kind::deadline_missed: return fmt::format("Job {} has missed its deadline", alert.job);
    case Kind::partition_limit: return fmt::format("Job {} has too many waiting partitions", alert.job);
    case Kind::no_partition: break;
  }
  return fmt::format("Job {} got a change without a partition", alert.job);
}

// Empty where nothing needs doing. A command holds no job's name, which a shell might read as code when it is pasted.
std::string advice(const Alert& alert) {
  const std::string run = alert.run ? alert.run->value : "KEY";
  switch (alert.kind) {
    case Kind::trigger_error:
      return "Create the table again, or restore access to it: its jobs then go on by themselves. If it is gone for "
             "good, take it out of their triggers and run `tablecue reload`.";
    case Kind::trigger_recovered: return "Nothing. Changes that gathered meanwhile are run as usual.";
    case Kind::table_late: return "Check the process that writes the table, and that its commits reach tablecue.";
    case Kind::run_failed:
      return fmt::format("Read `tablecue logs {0}`, mend the cause, and run `tablecue retry {0}`.", run);
    case Kind::run_unknown:
      return fmt::format(
          "Find out whether the work was done. If so, run `tablecue resolve {0} succeeded`; if not, "
          "`tablecue retry {0}`.",
          run);
    case Kind::deadline_missed:
      return "Check the writers of any table that is missing. `tablecue why JOB` says what holds the job now.";
    case Kind::partition_limit:
    case Kind::job_late:
      return "`tablecue why JOB` says what holds it. If a table never goes quiet, set max_wait_seconds.";
    case Kind::no_partition:
      return "Make the sender name the partitions of each commit, or correct partition_by. Then run what was missed "
             "with `tablecue backfill`.";
    case Kind::run_started:
    case Kind::run_succeeded: break;
  }
  return "";
}

std::string label_of(std::string_view instance) {
  return instance == Config{}.instance ? "tablecue" : fmt::format("tablecue {}", on_one_line(instance));
}

std::string job_list(std::span<const Alert> alerts) {
  if (alerts.size() == 1) return fmt::format("Job: {}\n", on_one_line(alerts.front().job));
  std::vector<std::string_view> names;
  for (const Alert& alert : alerts) names.emplace_back(alert.job);
  std::ranges::sort(names);
  names.resize(std::min(names.size(), max_jobs_listed));
  std::string list = "Jobs:\n";
  for (const std::string_view name : names) list += fmt::format("  {}\n", on_one_line(name));
  if (alerts.size() > names.size()) list += fmt::format("  and {} more\n", alerts.size() - names.size());
  return list;
}

}  // namespace

bool is_about_table(const Alert& alert) {
  return alert.table &&
         (alert.kind == Kind::trigger_error || alert.kind == Kind::trigger_recovered || alert.kind == Kind::table_late);
}

Mail mail_for(std::span<const Alert> alerts, const std::string& address, std::string_view instance) {
  const Alert& first = alerts.front();
  const std::string time = format_time(first.raised.wall);
  std::string body = on_one_line(first.message) + "\n\n";
  if (first.table) body += fmt::format("Table: {}\n", on_one_line(first.table->value));
  body += job_list(alerts);
  if (const std::string steps = advice(first); !steps.empty()) body += fmt::format("\nWhat to do: {}\n", steps);
  body += fmt::format("\nRaised at {} as alert-{}.\n", time, first.number);
  return {.id = fmt::format("alert-{}-{}", first.number, digest_of({instance, time, address})),
          .to = address,
          .date = first.raised.wall,
          .subject = fmt::format("[{}] {}{}", label_of(instance), on_one_line(headline(first)),
                                 alerts.size() > 1 ? fmt::format(" ({} jobs)", alerts.size()) : ""),
          .body = std::move(body)};
}

OutboundRequest webhook_for(const Alert& alert, const std::string& url, std::string_view instance) {
  constexpr std::array lists{"on_start", "on_success", "on_failure", "on_trigger_error", "on_late"};
  boost::json::object document = to_json(alert);
  const std::string kind(document.at("event").as_string());
  document["kind"] = kind;
  document["event"] = lists.at(static_cast<std::size_t>(alert.occasion()));
  document["instance"] = instance;
  const std::string steps = advice(alert);
  document["text"] =
      for_chat(fmt::format("{}, job {}: {}{}", label_of(instance), on_one_line(alert.job), on_one_line(alert.message),
                           steps.empty() ? "" : fmt::format("\nWhat to do: {}", steps)));
  document["mrkdwn"] = false;
  return {.method = "POST",
          .url = url,
          .headers = {{"Content-Type", "application/json"},
                      {"Idempotency-Key", std::string(document.at("id").as_string())}},
          .body = boost::json::serialize(document),
          .timeout = webhook_timeout,
          .max_reply_bytes = max_reply_bytes};
}

}  // namespace tablecue
