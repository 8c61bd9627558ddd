#include "app/daemon/definition_alerts.h"

#include <set>

#include <fmt/format.h>

#include "rules/definition/discovery.h"
#include "storage/queries/history.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"

namespace tablecue {
namespace {

constexpr std::size_t max_mistake_bytes = 2000;

Contacts contacts_among(const Config& config, const std::function<bool(const JobSpec&)>& is_concerned) {
  Contacts contacts;
  std::set<std::string> reached;
  for (const auto& job : config.jobs) {
    if (!is_concerned(*job)) continue;
    if (contacts.jobs.front().empty()) contacts.jobs = {job->name};
    const std::size_t before = reached.size();
    for (const Recipient& recipient : job->recipients) {
      if (recipient.occasion == Occasion::trigger_error) reached.insert(recipient.address);
    }
    if (reached.size() == before) continue;
    if (!std::exchange(contacts.has_recipients, true)) contacts.jobs.clear();
    contacts.jobs.push_back(job->name);
  }
  return contacts;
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

std::map<std::string, Contacts> discovery_contacts(const Config& config) {
  const std::vector<DiscoverySpec>& patterns = config.searches.patterns;
  std::map<std::string, Contacts> by_source;
  for (const DiscoverySpec& pattern : patterns) by_source.insert({{source_of(pattern), {}}, {"", {}}});
  for (auto& [source, contacts] : by_source) {
    const auto is_discovered = [&, &source = source](const TableName& table) {
      const DiscoverySpec* const pattern = pattern_for(patterns, table);
      return pattern != nullptr && (source.empty() || source_of(*pattern) == source);
    };
    contacts = contacts_among(
        config, [&](const JobSpec& job) { return std::ranges::any_of(job.trigger.watched_tables(), is_discovered); });
  }
  return by_source;
}

void add_alerts(Batch& batch, Alert alert, const Contacts& contacts, Journal& journal) {
  for (const std::string& job : contacts.jobs) {
    alert.number = journal.next_sequence();
    alert.job = job;
    batch.put(keys::alert(alert.number), encode(alert));
    if (contacts.has_recipients) batch.put(keys::delivery(alert.number), encode(Delivery{}));
  }
}

Batch alerts_for_refused_teams(const Config& config, const std::vector<TeamSpec>& before, Journal& journal,
                               Moment now) {
  Batch batch;
  for (const TeamSpec& team : config.teams) {
    const auto known = std::ranges::find(before, team.name, &TeamSpec::name);
    if (team.error.empty()) continue;
    const std::string message = opening_for(team) + team.error.substr(0, max_mistake_bytes);
    if (known != before.end() ? known->error == team.error : was_last_alert(journal.durable(), team, message)) continue;
    add_alerts(batch, {.kind = Alert::Kind::team_refused, .message = message, .raised = now},
               contacts_among(config, [&](const JobSpec& job) { return job.labels->team == team.name; }), journal);
  }
  return batch;
}

}  // namespace tablecue
