#pragma once

// Config::definitions holds "SECTION/NAME" for each table, view, job, pool, store, catalog and feed, "discover" and
// "outbound" whole, what discovery has found (found.h), what is each team's (teams.h), and "folder" for the folder that
// relative paths count from. Each value is canonical JSON: keys are sorted, every scalar is a string or null, and
// merges and variables are applied. What came from the environment is a reference, in a NAME too
// (rules/definition/secrets.h).

#include <map>
#include <optional>
#include <string>

#include <boost/json/fwd.hpp>

#include "app/config/reader.h"
#include "app/config/surroundings.h"

namespace tablecue::config {

constexpr const char* folder_key = "folder";

class DefinitionWriter {
 public:
  explicit DefinitionWriter(Reader& reader) : reader_(reader) {}

  // Nothing if it is longer than `max_bytes`, or nests deeper than max_depth.
  std::optional<std::string> json_of(const Node& definition, std::size_t max_bytes = std::string::npos);

 private:
  void write(const Value& value, std::size_t depth);

  Reader& reader_;
  Place start_;
  std::size_t max_bytes_{};
  std::string json_;
  bool is_too_large_{};
  std::map<std::uint32_t, std::string> shared_;  // By first child: the maps that definitions take from an anchor.
};

// Each of `sections` has its key as its label.
TextMap definitions_of(Reader& reader, const std::vector<Value>& sections, const Surroundings& around,
                       const Found& found);

boost::json::value parse_definition(std::string_view json);

// As one configuration: {"SECTION": {"NAME": ...}}.
boost::json::value document_of(const TextMap& definitions);

}  // namespace tablecue::config
