#include "app/daemon/team_alerts.h"

#include <set>

#include <fmt/format.h>

#include "storage/queries/history.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"

namespace tablecue {
namespace {

constexpr std::size_t max_mistake_bytes = 2000;

// The first job of the team if none has a recipient, and an empty name if it has no job.
std::vector<std::string> jobs_to_alert(const Config& config, const TeamSpec& team, bool& has_recipients) {
  std::vector<std::string> jobs;
  std::string first;
  std::set<std::string> reached;
  for (const auto& job : config.jobs) {
    if (job->labels->team != team.name) continue;
    if (first.empty()) first = job->name;
    const std::size_t before = reached.size();
    for (const Recipient& recipient : job->recipients) {
      if (recipient.occasion == Occasion::trigger_error) reached.insert(recipient.address);
    }
    if (reached.size() > before) jobs.push_back(job->name);
  }
  has_recipients = !jobs.empty();
  return has_recipients ? jobs : std::vector{first};
}

std::string opening_for(const TeamSpec& team) {
  return fmt::format("The files of team {} are refused, so its last good definitions stay. ", team.name);
}

// After a start, only the alerts themselves remember it.
bool was_last_alert(const Reader& reader, const TeamSpec& team, const std::string& message) {
  const auto is_of_team = [opening = opening_for(team)](const Alert& alert) {
    return alert.kind == Alert::Kind::team_refused && alert.message.starts_with(opening);
  };
  const Page<Alert> last = list_alerts(reader, {.limit = 1}, is_of_team);
  return !last.items.empty() && last.items.front().message == message;
}

}  // namespace

Batch alerts_for_refused_teams(const Config& config, const std::vector<TeamSpec>& before, Journal& journal,
                               Moment now) {
  Batch batch;
  for (const TeamSpec& team : config.teams) {
    const auto known = std::ranges::find(before, team.name, &TeamSpec::name);
    if (team.error.empty()) continue;
    const std::string message = opening_for(team) + team.error.substr(0, max_mistake_bytes);
    if (known != before.end() ? known->error == team.error : was_last_alert(journal.durable(), team, message)) continue;
    bool has_recipients = false;
    for (const std::string& job : jobs_to_alert(config, team, has_recipients)) {
      const Alert alert{.number = journal.next_sequence(),
                        .kind = Alert::Kind::team_refused,
                        .job = job,
                        .message = message,
                        .raised = now};
      batch.put(keys::alert(alert.number), encode(alert));
      if (has_recipients) batch.put(keys::delivery(alert.number), encode(Delivery{}));
    }
  }
  return batch;
}

}  // namespace tablecue
