#pragma once

// Teams, whose mistakes hold up nobody else. The definition "team_files/NAME" has a team's globs, and the names of the
// definitions that its files gave.

#include <functional>
#include <variant>

#include "app/config/load.h"

namespace tablecue::config {

constexpr std::string_view team_files_prefix = "team_files/";

struct TeamFiles {
  std::vector<std::string> globs{};
  std::vector<std::string> definitions{};
};

std::string team_files_json(const TeamFiles& files);

// By team.
std::map<std::string, TeamFiles> team_files_in(const TextMap& definitions);

// For the last good definition of a job; nothing if the environment has all that it needs. Otherwise, so that the job
// keeps its pending work and the daemon starts, it is left without the keys that lack a variable, and its `run` is the
// name of one. What decides which work is the job's stays as it is, and so is refused if it lacks one.
std::optional<std::string> without_missing_variables(const std::string& job);

struct FailedLoad {
  std::string mistakes{};
  std::vector<std::string> teams{};
  TextMap mistakes_by_team{};  // Those that lie in its files.
};

// Loads with the last good definitions of the teams in `refused`, which has the mistakes of each.
using LoadWithout = std::function<std::variant<Config, FailedLoad>(const TextMap& refused)>;

// Refuses as few teams as it can. Throws a ConfigError if it does not help to refuse them all.
Config load_around_mistakes(const LoadWithout& load);

}  // namespace tablecue::config
