#pragma once

#include <filesystem>

#include "rules/definition/sources.h"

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
};

}  // namespace tablecue::config
