#include "follower.h"

#include <array>

#include <zlib.h>

#include "base/check.h"

namespace tablecue::testing {
namespace {

std::string shown(const PartitionValues& partition) {
  std::string text;
  for (const auto& [column, value] : partition) {
    if (!column.starts_with(alias_mark)) text += fmt::format("[{}={}]", column, value.value_or("(null)"));
  }
  return text;
}

}  // namespace

std::uint64_t RememberedTable::digest_of(const std::string& partition) const {
  return partitions.contains(partition) ? partitions.at(partition).digest : 0;
}

KnownPartitions RememberedTable::partitions_after(const std::string& partition) const {
  const auto first = partitions.upper_bound(partition);
  return {first, std::ranges::next(first, 2, partitions.end())};
}

Follower::Follower(TableSpec::Format format, std::string location)
    : table(std::make_shared<TableSpec>(TableSpec{.location = std::move(location), .format = format})) {}

Follower::Follower(TableSpec::Format format, std::string location, const StandInStore& store)
    : Follower(format, std::move(location)) {
  table->stores = std::make_shared<Stores>(Stores{{"s3://lake", store.spec()}});
}

Reading Follower::read(const std::stop_token& stop) {
  const std::shared_ptr<const KnownTable> unowned(&known, [](const KnownTable*) {});
  Reading reading = read_table({{table, cursor, unowned, is_history, false, std::move(carried)}, {stop}});
  cursor = reading.cursor;
  carried = std::exchange(reading.carried, {});
  for (const Commit& commit : reading.commits) known.ids.insert(commit.id);
  known.ids.insert(reading.file_ids.begin(), reading.file_ids.end());
  for (const auto& [key, partition] : reading.partitions) {
    known.partitions[key] = partition;
    if (partition.digest == 0) known.partitions.erase(key);
  }
  return reading;
}

Reading Follower::read_all() {
  Reading all = read();
  while (all.has_more) {
    Reading next = read();
    next.commits.insert(next.commits.begin(), all.commits.begin(), all.commits.end());
    next.gap.insert(0, all.gap);
    if (next.real_table_id.empty()) next.real_table_id = all.real_table_id;
    all = std::move(next);
  }
  return all;
}

Reading Follower::check() const { return read_table({{.table = table, .only_check = true}, {}}); }

std::string Follower::present() const {
  std::string text;
  for (const auto& [key, partition] : known.partitions) text += shown(partition.values);
  return text;
}

std::string Follower::summary(const Reading& reading) {
  std::string text;
  for (const Commit& commit : reading.commits) {
    text += (commit.version ? std::to_string(commit.version->value) : commit.id) + (commit.data_change ? "+" : "-");
    for (const PartitionValues& partition : commit.partitions) text += shown(partition);
    text += ' ';
  }
  constexpr std::array statuses{"ok", "missing", "forbidden", "failing", "damaged", "unsupported"};
  if (text.empty() || reading.status != Reading::Status::ok)
    return text + statuses.at(static_cast<int>(reading.status));
  text.pop_back();
  return text;
}

void lay_old_table(std::string_view step, StandInStore& store) {
  const auto folder = source_path("tests/data/old-tables") / step;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) store.put(entry.path().lexically_relative(folder), read_file(entry.path()));
  }
}

std::string gzipped(std::string_view text) {
  const TemporaryFolder folder;
  gzFile file = gzopen((folder / "file").c_str(), "wb1");
  TC_CHECK(gzfwrite(text.data(), 1, text.size(), file) == text.size() && gzclose(file) == Z_OK);
  return read_file(folder / "file");
}

void age_file(const std::filesystem::path& path) {
  std::filesystem::last_write_time(path, std::filesystem::last_write_time(path) - std::chrono::minutes(2));
}

std::string avro_number(std::int64_t number) {
  std::uint64_t zigzag = (static_cast<std::uint64_t>(number) << 1) ^ static_cast<std::uint64_t>(number >> 63);
  std::string bytes;
  for (; zigzag >= 0x80; zigzag >>= 7) bytes += static_cast<char>(zigzag | 0x80);
  return bytes + static_cast<char>(zigzag);
}

std::string avro_text(std::string_view text) { return avro_number(std::ssize(text)).append(text); }

std::string avro_file(const TextMap& header, std::int64_t rows, std::string_view block) {
  const std::string sync_marker(16, 's');
  std::string bytes = "Obj\x01" + avro_number(std::ssize(header));
  for (const auto& [key, value] : header) bytes += avro_text(key) + avro_text(value);
  return bytes + avro_number(0) + sync_marker + avro_number(rows) + avro_text(block) + sync_marker;
}

}  // namespace tablecue::testing
