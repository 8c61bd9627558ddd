#pragma once

#include <set>

#include "connectors/formats/read.h"
#include "tests/support/stand_in_catalog.h"
#include "tests/support/stand_in_store.h"
#include "tests/support/support.h"

namespace tablecue::testing {

struct RememberedTable : KnownTable {
  bool has_id(std::string_view id) const override { return ids.contains(id); }
  std::uint64_t digest_of(const std::string& partition) const override;
  KnownPartitions partitions_after(const std::string& partition) const override;

  std::set<std::string, std::less<>> ids;
  KnownPartitions partitions;
};

// Reads one table as the poller does, and remembers what a table would.
class Follower {
 public:
  Follower(TableSpec::Format format, std::string location);
  Follower(TableSpec::Format format, std::string location, const StandInStore& store);

  Reading read(const std::stop_token& stop = {});
  Reading read_all();  // Readings until there is no more, as one.
  Reading check() const;
  std::string next() { return summary(read_all()); }

  // The table's present partitions, as "[day=a][day=b]".
  std::string present() const;

  // "1+[day=a] 2-": each commit's version or id, whether it changes data, and its partitions; then any fault's status.
  static std::string summary(const Reading& reading);

  std::shared_ptr<TableSpec> table;
  std::string cursor;
  RememberedTable known;
  std::any carried;  // A restart loses it.
  bool is_history{};
};

// A step of a table in tests/data/old-tables, laid over the store's folder of the same name.
void lay_old_table(std::string_view step, StandInStore& store);

std::string gzipped(std::string_view text);

// Moves a file's modification time two minutes into the past.
void age_file(const std::filesystem::path& path);

// An Avro container of one block, and the values that go into it.
std::string avro_number(std::int64_t number);
std::string avro_text(std::string_view text);
std::string avro_file(const TextMap& header, std::int64_t rows, std::string_view block);

}  // namespace tablecue::testing
