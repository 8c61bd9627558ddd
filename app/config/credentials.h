#pragma once

#include <filesystem>

#include "app/config/reader.h"
#include "rules/definition/sources.h"

namespace tablecue::config {

// Reads the keys that name a cloud's credential, which stand among those of a store or a catalog.
class CredentialReader {
 public:
  CredentialReader(Reader& reader, Cloud cloud, const std::filesystem::path& folder)
      : reader_(reader), cloud_(cloud), folder_(folder) {}

  std::vector<Key> keys();

  // Once the keys of `map` are read. Records a mistake unless they name at most one way, with all that it needs.
  CredentialSpec finish(const Value& map, const std::string& region);

 private:
  void read(const Value& value);

  Reader& reader_;
  Cloud cloud_;
  const std::filesystem::path& folder_;
  CredentialSpec spec_;
  std::map<std::string, Place> given_;  // Those with a mistake too, so that it causes no second one.
};

}  // namespace tablecue::config
