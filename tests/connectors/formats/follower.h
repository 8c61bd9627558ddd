#pragma once

#include <set>

#include "connectors/formats/read.h"
#include "tests/support/stand_in_catalog.h"
#include "tests/support/stand_in_store.h"
#include "tests/support/support.h"

namespace tablecue::testing {

// Reads one table as the poller does, keeping its cursor and the ids that it has been given.
class Follower {
 public:
  Follower(TableSpec::Format format, std::string location);
  Follower(TableSpec::Format format, std::string location, const StandInStore& store);

  Reading read(const std::stop_token& stop = {});
  Reading read_all();  // Readings until there is no more, as one.
  Reading probe() const;
  std::string next() { return summary(read_all()); }

  // "1+[day=a] 2-": each commit's version or id, whether it changes data, and its partitions; then any fault's status.
  static std::string summary(const Reading& reading);

  std::shared_ptr<TableSpec> table;
  std::string cursor;
  std::set<std::string, std::less<>> known;
};

std::string gzipped(std::string_view text);

// Moves a file's modification time two minutes into the past.
void age_file(const std::filesystem::path& path);

// An Avro container of one block, and the values that go into it.
std::string avro_number(std::int64_t number);
std::string avro_text(std::string_view text);
std::string avro_file(const TextMap& header, std::int64_t rows, std::string_view block);

}  // namespace tablecue::testing
