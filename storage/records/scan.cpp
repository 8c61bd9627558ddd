#include "storage/records/scan.h"

#include "storage/records/keys.h"

namespace tablecue {

void scan(const Reader& reader, const std::string& prefix, const KeyVisitor& visit) {
  const auto at = reader.iterate(prefix);
  for (bool valid = at->seek_at_or_after(prefix); valid && visit(at->key(), at->value());) valid = at->next();
}

void scan_numbered(const Reader& reader, const std::string& prefix, Sequence from, Direction direction,
                   const KeyVisitor& visit) {
  const auto at = reader.iterate(prefix);
  const std::string start = keys::numbered(prefix, from);
  const bool forward = direction == Direction::newer;
  bool valid = forward ? at->seek_at_or_after(start) : at->seek_at_or_before(start);
  while (valid && visit(at->key(), at->value())) valid = forward ? at->next() : at->previous();
}

void scan_log(const Reader& reader, const TableName& table, Sequence from, Direction direction,
              const std::function<bool(LogEntry)>& visit) {
  scan_numbered(reader, keys::prefix(keys::Kind::log, table), from, direction,
                [&](std::string_view, std::string_view value) { return visit(decode<LogEntry>(value)); });
}

void scan_runs(const Reader& reader, const std::string& index, Sequence from, Direction direction,
               const std::function<bool(Run)>& visit) {
  scan_numbered(reader, index, from, direction, [&](std::string_view, std::string_view key) {
    auto run = find_run(reader, RunKey{std::string(key)});
    return !run || visit(*std::move(run));  // Retention may have removed it since the walk began.
  });
}

void scan_tables(const Reader& reader, const std::function<bool(TableName, Table)>& visit) {
  const std::string logs = keys::prefix(keys::Kind::log);
  const auto at = reader.iterate(logs);
  // Backwards, one seek a table: just before a table's log lies the newest record of another.
  for (bool valid = at->seek_at_or_before(keys::after_all(logs)); valid;) {
    TableName table = keys::table_of(at->key());
    const std::string start = keys::prefix(keys::Kind::log, table);
    if (!visit(std::move(table), decode<LogHead>(at->value()).table)) return;
    valid = at->seek_at_or_before(start);
  }
}

constexpr std::size_t page_size = 200;

KnownPartitions partitions_after(const Reader& reader, const TableName& table, const std::string& key) {
  const std::string prefix = keys::known_partition(table, "");
  const auto at = reader.iterate(prefix);
  KnownPartitions page;
  for (bool is_there = at->seek_at_or_after(prefix + key + '\0'); is_there && page.size() < page_size;
       is_there = at->next()) {
    page.emplace_hint(page.end(), at->key().substr(prefix.size()), decode<KnownPartition>(at->value()));
  }
  return page;
}

std::vector<PartitionState> partitions_after(const Reader& reader, JobId job, const std::string& name) {
  const auto at = reader.iterate(keys::partition(job, ""));
  std::vector<PartitionState> page;
  for (bool is_there = at->seek_at_or_after(keys::partition(job, name) + '\0'); is_there && page.size() < page_size;
       is_there = at->next()) {
    page.push_back(decode<PartitionState>(at->value()));
  }
  return page;
}

std::optional<Run> find_run(const Reader& reader, const RunKey& key) {
  return decode_if_any<Run>(reader.get(keys::run(key)));
}

Run with_ranges(const Reader& reader, Run run) {
  if (run.shares_ranges())
    run.tables = decode<BackfillRanges>(reader.get(keys::backfill_ranges(run.backfill)).value_or("")).tables;
  return run;
}

}  // namespace tablecue
