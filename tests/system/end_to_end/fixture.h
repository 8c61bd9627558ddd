#pragma once

// Short ways to write a configuration and to read the daemon's replies.

#include <string>
#include <string_view>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "tests/support/daemon.h"

namespace tablecue::testing {

// Declares the tables t and u. Jobs may follow it.
inline const std::string tables_then_jobs = "tables: {t: {}, u: {}}\njobs:\n";

// One line under `jobs:`. `keys` and `trigger` are the insides of YAML maps.
std::string job(std::string_view name, std::string_view keys, std::string_view trigger = "table_names: [t]");

// A job's `run` key, for a script with no single quote in it.
std::string shell(std::string_view script);

// `run` keys. The last two add a line to the file `starts`, and the last then waits for the file `go`.
inline const std::string succeeds = shell("true");
inline const std::string fails_until_fixed = shell("echo attempt $TABLECUE_ATTEMPT | tee -a starts; test -e fixed");
inline const std::string waits_for_go =
    shell("echo attempt $TABLECUE_ATTEMPT | tee -a starts; until test -e go; do sleep 0.02; done; echo done");

class RunningDaemon : public TestDaemon {
 public:
  explicit RunningDaemon(std::string_view config, const Environment& environment = {});

  // Files in the folder where its commands run.
  std::string file(std::string_view name) const { return read_file(folder() / name); }
  void create(std::string_view name) const { write_file(folder() / name, ""); }
  void wait_for_file(std::string_view name, std::string_view part) const;
  pid_t wait_for_pid(std::string_view name) const;

  void reload(std::string_view config) const;
};

// The value at a JSON pointer: a string as it is, anything else as JSON.
std::string at(const boost::json::value& value, std::string_view pointer);

// The same of each item of an array, joined by spaces.
std::string each(const boost::json::value& items, std::string_view pointer);

// Such as "t 4..7, u 2..2": from_version and version of each table.
std::string ranges_of(const boost::json::value& run);

// Such as "accepted 2, duplicates 1, unwatched 0"; the status and body of anything but a 200.
std::string tally_of(const Answer& answer);

// "/v1/runs/KEY" and what follows.
std::string path_of(const boost::json::value& run, std::string_view rest = "");

std::string header_of(const Answer& answer, std::string_view lower_name);

// These fail the test with what was found.
void check_contains(std::string_view text, std::string_view part);
void check_refused(const Answer& answer, unsigned status, std::string_view message_part);

// Returns once the process is gone or a zombie.
void wait_for_end(pid_t pid);

}  // namespace tablecue::testing
