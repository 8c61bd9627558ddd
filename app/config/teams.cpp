#include "app/config/teams.h"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>

namespace tablecue::config {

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
    if (refused.size() == before) {
      for (const std::string& team : first.teams) refused.emplace(team, failed->mistakes);
    }
    if (refused.size() == before) throw ConfigError(first.mistakes);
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
