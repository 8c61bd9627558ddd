#include "app/config/teams.h"

#include <span>
#include <sstream>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>

#include "app/config/definitions.h"
#include "base/environment.h"
#include "rules/definition/secrets.h"

namespace tablecue::config {
namespace {

// Those of `more` that `mistakes` lacks, each after a line break. Places do not count, since a team's mistake moves
// when its last good definitions stand in for its files.
std::string others_in(const std::string& more, const std::string& mistakes) {
  std::string others;
  std::istringstream lines(more);
  for (std::string line; std::getline(lines, line);) {
    if (mistakes.find(line.substr(line.find(": ") + 1)) == std::string::npos) others += "\n" + line;
  }
  return others;
}

// For mistakes outside the files of all that are not yet refused. One team, if its last good definitions mend some of
// them; none, if nobody's do. It halves the suspects, since each trial reads every file.
TextMap teams_behind(const FailedLoad& failed, const TextMap& refused, const LoadWithout& load) {
  std::vector<std::string> suspects;
  std::ranges::copy_if(failed.teams, std::back_inserter(suspects),
                       [&](const std::string& team) { return !refused.contains(team); });
  const auto refusing = [&](std::span<const std::string> teams) {
    TextMap all = refused;
    for (const std::string& team : teams) all.emplace(team, failed.mistakes);
    return all;
  };
  // Other mistakes may take their place, as when one half of a change by two teams is undone.
  const auto helps = [&](std::span<const std::string> teams) {
    const auto trial = load(refusing(teams));
    const auto* const still = std::get_if<FailedLoad>(&trial);
    return still == nullptr || !others_in(failed.mistakes, still->mistakes).empty();
  };
  std::span<const std::string> rest = suspects;
  if (rest.empty() || !helps(rest)) return {};
  while (rest.size() > 1) {
    const auto first = rest.first(rest.size() / 2);
    const auto second = rest.subspan(first.size());
    if (helps(first)) {
      rest = first;
    } else if (helps(second)) {
      rest = second;
    } else {
      break;
    }
  }
  return refusing(rest);
}

}  // namespace

std::optional<std::string> without_missing_variables(const std::string& job) {
  std::string missing;
  const auto lacks_one = [&](const std::string& json) {
    bool lacks = false;
    json_with_secrets(json, [&](const std::string& name) {
      if (!environment_variable(name)) {
        lacks = true;
        missing = name;
      }
      return "";
    });
    return lacks;
  };
  if (!lacks_one(job)) return std::nullopt;
  const boost::json::value whole = parse_definition(job);
  boost::json::object kept;
  for (const auto& [key, value] : whole.as_object()) {
    const bool decides_work = key == "trigger" || key == "deadline" || key == "writes" || key == "for_each";
    if (decides_work || (key != "fingerprint" && !lacks_one(boost::json::serialize(value)))) kept[key] = value;
  }
  kept["run"] = missing;
  return boost::json::serialize(kept);
}

std::string team_files_json(const TeamFiles& files) {
  return boost::json::serialize(boost::json::object{{"jobs", boost::json::value_from(files.globs)},
                                                    {"definitions", boost::json::value_from(files.definitions)}});
}

std::map<std::string, TeamFiles> team_files_in(const TextMap& definitions) {
  using Texts = std::vector<std::string>;
  std::map<std::string, TeamFiles> teams;
  for (auto at = definitions.lower_bound(std::string(team_files_prefix));
       at != definitions.end() && at->first.starts_with(team_files_prefix); ++at) {
    const boost::json::value files = boost::json::parse(at->second);
    teams[at->first.substr(team_files_prefix.size())] = {boost::json::value_to<Texts>(files.at("jobs")),
                                                         boost::json::value_to<Texts>(files.at("definitions"))};
  }
  return teams;
}

Config load_around_mistakes(const LoadWithout& load) {
  TextMap refused;
  auto result = load(refused);
  if (auto* const config = std::get_if<Config>(&result)) return std::move(*config);
  const FailedLoad first = std::get<FailedLoad>(result);

  // First those in whose files the mistakes lie. But one may lie elsewhere, as when a team removes a table in use.
  while (const auto* const failed = std::get_if<FailedLoad>(&result)) {
    const std::size_t before = refused.size();
    refused.insert(failed->mistakes_by_team.begin(), failed->mistakes_by_team.end());
    if (refused.size() == before) refused.merge(teams_behind(*failed, refused, load));
    if (refused.size() == before) throw ConfigError(first.mistakes + others_in(failed->mistakes, first.mistakes));
    result = load(refused);
  }

  // A team may have been refused for another's mistake.
  for (bool has_cleared = refused.size() > 1; std::exchange(has_cleared, false);) {
    for (const auto& [team, mistakes] : TextMap(refused)) {
      refused.erase(team);
      auto trial = load(refused);
      if (const auto* const failed = std::get_if<FailedLoad>(&trial)) {
        refused[team] = failed->mistakes;
      } else {
        result = std::move(trial);
        has_cleared = true;
      }
    }
  }
  Config config = std::get<Config>(std::move(result));
  for (TeamSpec& team : config.teams) team.error = refused.contains(team.name) ? refused.at(team.name) : "";
  return config;
}

}  // namespace tablecue::config
