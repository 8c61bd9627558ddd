#pragma once

// The commands that start runs or follow them. One that waits outlasts a restart of the daemon, and throws after it
// has printed its result if the work went wrong.

#include <boost/json/fwd.hpp>

#include "app/client/client.h"

namespace tablecue::client {

struct RunRequest {
  std::string job{};
  std::optional<std::string> token{};
  bool full{};
  bool wait{};
  std::vector<std::string> from_versions{};  // TABLE=N.
  // For a backfill.
  std::string from{};
  std::string to{};
  std::vector<std::string> where{};  // NAME=VALUE.
  bool downstream{};
  bool dry_run{};
  bool force{};
  bool no_wait{};
};

void force_run(const Options& options, const RunRequest& request);
void backfill(const Options& options, const RunRequest& request);
void skip(const Options& options, const std::string& job);
void verify(const Options& options, const std::string& job);

// A run's key or a backfill's id.
void cancel(const Options& options, const std::string& id);

void show_log(const Options& options, const std::string& key, std::optional<unsigned> attempt);
void follow_log(const Options& options, const std::string& key, std::optional<unsigned> attempt);

// "tc-... is running (attempt 1)", on a line.
void print_run(const boost::json::value& run);

// "orders 5..7, customers up to 3", for the tables that changed, after the run's tick if it has one.
std::string describe_ranges(const boost::json::value& run);

// The same, or for a run of a partition, "2026-01-01 (revision 2)".
std::string describe_work(const boost::json::value& run);

}  // namespace tablecue::client
