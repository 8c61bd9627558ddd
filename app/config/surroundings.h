#pragma once

#include <filesystem>

#include "app/config/mistakes.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// What definitions may refer to.
struct Surroundings {
  std::filesystem::path folder{};
  Outbound outbound{};  // The defaults.
  Shared<Stores> stores{std::make_shared<const Stores>()};
  std::map<std::string, Shared<CatalogSpec>> catalogs{};
  std::vector<DiscoverySpec> patterns{};
  std::vector<std::string> feeds{};  // The declared ones.
  bool has_smtp{};
  std::map<std::uint32_t, TeamSpec> teams{};  // By file.

  // It has no name if the place is no team's.
  const TeamSpec& team_at(Place place) const {
    static const TeamSpec nobody;
    const auto found = teams.find(place.file);
    return found == teams.end() ? nobody : found->second;
  }
};

}  // namespace tablecue::config
