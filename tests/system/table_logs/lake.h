#pragma once

// What the tests of readable tables share: Delta commits, and questions to a running daemon.

#include <set>
#include <string>

#include "tests/support/daemon.h"
#include "tests/support/stand_in_store.h"

namespace tablecue::testing {

// A model-written Delta commit, and its path within the table's folder.
std::string delta_path(std::int64_t version);
std::string delta_commit(std::int64_t version, bool data_change = true, std::string_view table_id = "one");

void put_delta(StandInStore& store, const std::string& folder, std::int64_t version, std::string_view table_id = "one");

// For the configuration: an entry of `stores`, and a job that watches one table and does nothing.
std::string store_entry(const StandInStore& store, std::string_view prefix = "s3://lake");
std::string job_entry(std::string_view job, std::string_view table, std::string_view more_keys = "");

// Whole or not at all, as table writers do it.
void place_file(const std::filesystem::path& path, std::string_view content);

// The messages of the alerts of one kind.
std::vector<std::string> alerts(const TestDaemon& daemon, std::string_view event);

// Empty for a null.
std::string text_at(const boost::json::value& value, std::string_view pointer);

// Returns the table once the field has this value.
boost::json::value wait_for_table(const TestDaemon& daemon, const std::string& table, std::string_view field,
                                  const boost::json::value& value);

// The range of `table` in each of the job's runs, as "-1..3 3..4", once the job has nothing left to run.
std::string settled_ranges(const TestDaemon& daemon, const std::string& job, const std::string& table);

// Returns when the store has had `count` more requests.
void wait_for_requests(const StandInStore& store, std::size_t count);

}  // namespace tablecue::testing
