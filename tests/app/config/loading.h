#pragma once

// Loads a configuration from text, as if it were the file /srv/t.yaml.

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

#include "app/config/load.h"
#include "tests/support/support.h"

namespace tablecue::testing {

inline Config load(const std::string& text, const TextMap& overrides = {}) {
  return load_config_text(text, "/srv/t.yaml", overrides);
}

inline std::string mistakes_in(const std::string& text) {
  try {
    load(text);
  } catch (const ConfigError& error) {
    return error.what();
  }
  return "";
}

inline void refused(const std::string& text, std::string_view part) {
  const std::string message = mistakes_in(text);
  BOOST_CHECK_MESSAGE(contains(message, part), "wanted " << part << ", got " << message.substr(0, 400));
}

inline std::string job(std::string_view keys) {
  return fmt::format("tables: {{t: }}\njobs:\n  j: {{trigger: {{table_update: {{table_names: [t]}}}}, {}}}\n", keys);
}

inline std::string view(std::string_view sql) {
  return fmt::format(
      "tables: {{m.s.a: , m.s.b: , m.default.c: }}\n"
      "jobs: {{j: {{trigger: {{table_update: {{table_names: [m.s.v]}}}}, run: {{command: x}}}}}}\n"
      "views:\n  m.s.v:\n    sql: |\n      {}\n",
      sql);
}

}  // namespace tablecue::testing
