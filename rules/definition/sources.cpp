#include "rules/definition/sources.h"

namespace tablecue {

Cloud cloud_of(std::string_view location) {
  return location.starts_with("abfss:") ? Cloud::azure : location.starts_with("gs:") ? Cloud::google : Cloud::aws;
}

std::string_view bucket_of(std::string_view location) {
  return location.substr(0, location.find('/', location.starts_with('/') ? 1 : location.find("//") + 2));
}

bool lies_in(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

const StoreSpec* store_for(const Stores* stores, std::string_view location) {
  if (stores == nullptr) return nullptr;
  const StoreSpec* longest = nullptr;
  for (const auto& [prefix, store] : *stores) {
    if (lies_in(location, prefix)) longest = &store;  // A longer prefix sorts later.
  }
  return longest;
}

std::string aws_endpoint(std::string_view service, std::string_view region) {
  return fmt::format("https://{}.{}.amazonaws.com{}", service, region, region.starts_with("cn-") ? ".cn" : "");
}

}  // namespace tablecue
