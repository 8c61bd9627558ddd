#include "connectors/alerts/wording.h"

#include <ranges>
#include <set>

#include "connectors/alerts/plain_text.h"
#include "rules/run/keys.h"

namespace tablecue {
namespace {

std::string job_list(const std::set<std::string_view>& jobs) {
  constexpr std::size_t max_jobs_listed = 1000;
  if (jobs.size() == 1) return fmt::format("Job: {}\n", on_one_line(*jobs.begin()));
  std::string list = "Jobs:\n";
  for (const std::string_view name : jobs | std::views::take(max_jobs_listed))
    list += fmt::format("  {}\n", on_one_line(name));
  if (jobs.size() > max_jobs_listed) list += fmt::format("  and {} more\n", jobs.size() - max_jobs_listed);
  return list;
}

}  // namespace

std::string headline(const Alert& alert) {
  using Kind = Alert::Kind;
  const std::string table = on_one_line(alert.table ? alert.table->value : "");
  const std::string job = on_one_line(alert.job);
  switch (alert.kind) {
    case Kind::trigger_error: return fmt::format("Table {} is unavailable", table);
    case Kind::trigger_recovered: return fmt::format("Table {} is back", table);
    case Kind::table_late: return fmt::format("Table {} is late", table);
    case Kind::run_failed: return fmt::format("Job {} failed", job);
    case Kind::run_unknown: return fmt::format("Job {} is blocked by a run of unknown outcome", job);
    case Kind::run_started: return fmt::format("Job {} started", job);
    case Kind::run_succeeded: return fmt::format("Job {} succeeded", job);
    case Kind::job_late: return fmt::format("Job {} is late", job);
    case Kind::deadline_missed: return fmt::format("Job {} has missed its deadline", job);
    case Kind::partition_limit: return fmt::format("Job {} has too many waiting partitions", job);
    case Kind::team_refused: return fmt::format("The files that define job {} are refused", job);
    case Kind::discovery_failed: return "New tables get no jobs";
    case Kind::no_partition: break;
  }
  return fmt::format("Job {} got a change without a partition", job);
}

// A command holds no job's name, which a shell might read as code when it is pasted.
std::string advice(const Alert& alert) {
  using Kind = Alert::Kind;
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
    case Kind::team_refused: return "Mend the team's files, try them with `tablecue check`, and run `tablecue reload`.";
    case Kind::discovery_failed:
      return "`GET /v1/discovery` has the details. Once the cause is mended, the next listing takes up what was "
             "missed.";
    case Kind::run_started:
    case Kind::run_succeeded: break;
  }
  return "";
}

std::string label_of(std::string_view instance) {
  return instance == Config{}.instance ? "tablecue" : fmt::format("tablecue {}", on_one_line(instance));
}

bool is_about_table(const Alert& alert) {
  using enum Alert::Kind;
  return alert.table && (alert.kind == trigger_error || alert.kind == trigger_recovered || alert.kind == table_late);
}

std::string repeats_note(const AlertMessage& message) {
  if (!message.has_repeats) return "";
  return fmt::format("This is the latest of {} alerts since {}.", message.alerts.size(),
                     format_time(message.alerts.front().raised.wall));
}

Mail mail_for(const AlertMessage& message, const std::string& address) {
  const Alert& alert = message.shown();
  std::set<std::string_view> jobs;
  for (const Alert& each : message.alerts) jobs.insert(each.job);
  const std::string time = format_time(alert.raised.wall);
  std::string subject = fmt::format("[{}] {}", label_of(message.instance), headline(alert));
  std::string body = on_one_line(alert.message) + "\n\n";
  if (jobs.size() > 1) subject += fmt::format(" ({} jobs)", jobs.size());
  if (message.alerts.size() > jobs.size()) {
    subject += fmt::format(" ({} alerts)", message.alerts.size());
    body += repeats_note(message) + "\n\n";
  }
  if (alert.table) body += fmt::format("Table: {}\n", on_one_line(alert.table->value));
  body += job_list(jobs);
  if (const std::string steps = advice(alert); !steps.empty()) body += fmt::format("\nWhat to do: {}\n", steps);
  body += fmt::format("\nRaised at {} as alert-{}.\n", time, alert.number);
  return {.id = fmt::format("alert-{}-{}", alert.number, digest_of({message.instance, time, address})),
          .to = address,
          .date = alert.raised.wall,
          .subject = std::move(subject),
          .body = std::move(body)};
}

}  // namespace tablecue
