#include "follower.h"

#include <array>

#include <zlib.h>

#include "base/check.h"

namespace tablecue::testing {

Follower::Follower(TableSpec::Format format, std::string location)
    : table(std::make_shared<TableSpec>(TableSpec{.location = std::move(location), .format = format})) {}

Follower::Follower(TableSpec::Format format, std::string location, const StandInStore& store)
    : Follower(format, std::move(location)) {
  table->stores = std::make_shared<Stores>(Stores{{"s3://lake", store.spec()}});
}

Reading Follower::read(const std::stop_token& stop) {
  const auto is_known = [this](std::string_view id) { return known.contains(id); };
  Reading reading = read_table({.table = table, .cursor = cursor, .is_known = is_known, .stop = stop});
  cursor = reading.cursor;
  for (const Commit& commit : reading.commits) known.insert(commit.id);
  return reading;
}

Reading Follower::read_all() {
  Reading all = read();
  while (all.has_more) {
    Reading next = read();
    next.commits.insert(next.commits.begin(), all.commits.begin(), all.commits.end());
    next.gap.insert(0, all.gap);
    all = std::move(next);
  }
  return all;
}

Reading Follower::probe() const { return read_table({.table = table, .only_probe = true}); }

std::string Follower::summary(const Reading& reading) {
  std::string text;
  for (const Commit& commit : reading.commits) {
    text += (commit.version ? std::to_string(commit.version->value) : commit.id) + (commit.data_change ? "+" : "-");
    for (const PartitionValues& partition : commit.partitions) {
      for (const auto& [column, value] : partition) text += fmt::format("[{}={}]", column, value.value_or("(null)"));
    }
    text += ' ';
  }
  constexpr std::array statuses{"ok", "missing", "forbidden", "failing", "damaged"};
  if (text.empty() || reading.status != Reading::Status::ok)
    return text + statuses.at(static_cast<int>(reading.status));
  text.pop_back();
  return text;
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
