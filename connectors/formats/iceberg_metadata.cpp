#include "connectors/formats/iceberg_metadata.h"

#include <algorithm>
#include <set>

#include "base/inflate.h"
#include "base/text.h"
#include "connectors/formats/compression.h"
#include "connectors/formats/json.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr std::int64_t max_format_version = 3;

std::int64_t required_integer(Json object, std::string_view key) {
  const auto number = object[key].integer();
  if (!number) throw ReadFault::damaged(fmt::format("{} is missing, or not a 64-bit integer", key));
  return *number;
}

std::int64_t snapshot_id_at(Json object, std::string_view key) {
  return object[key].exists() ? required_integer(object, key) : no_snapshot;
}

std::int64_t milliseconds_at(Json object, std::string_view key) {
  if (!object[key].time()) throw ReadFault::damaged(fmt::format("{} is missing, or not a time", key));
  return *object[key].integer();
}

// A stream commits on its schedule even when it has no rows, and an overwrite may match none. Writers leave out the
// counts that are zero, and may leave out all; so only a summary that shows its counting is believed.
bool moves_no_row(Json summary) {
  const bool counts_rows = summary["total-records"].exists();
  bool has_moved = false;
  summary.for_each_member([&](std::string_view key, Json value) {
    const bool is_count = key.starts_with("added-") || key.starts_with("deleted-") || key.starts_with("removed-");
    const bool is_of_new_files = key == "added-data-files" || key == "added-files-size";
    has_moved = has_moved ||
                (is_count && value.integer() != 0 && !(is_of_new_files && summary["added-records"].integer() == 0));
  });
  return !has_moved && (counts_rows || summary["changed-partition-count"].integer() == 0);
}

void take_totals(Json summary, Snapshot& snapshot) {
  constexpr std::array<std::array<const char*, 3>, 3> counts{
      {{"total-records", "added-records", "deleted-records"},
       {"total-data-files", "added-data-files", "deleted-data-files"},
       {"total-files-size", "added-files-size", "removed-files-size"}}};
  const auto count = [&](const char* key) { return static_cast<std::uint64_t>(summary[key].integer().value_or(0)); };
  snapshot.files_moved = count("added-data-files") + count("deleted-data-files");
  bool is_first = snapshot.sequence <= 1;
  if (summary["total-records"].exists()) {
    for (const auto& [total, added, removed] : counts) {
      snapshot.totals += fmt::format("{} ", count(total));
      snapshot.totals_before += fmt::format("{} ", count(total) - count(added) + count(removed));
    }
    is_first = snapshot.totals_before == "0 0 0 ";
    snapshot.totals += std::to_string(snapshot.sequence);
    snapshot.totals_before += std::to_string(std::max<std::int64_t>(snapshot.sequence, 0) - 1);
  }
  if (snapshot.parent == no_snapshot && !is_first) snapshot.parent = erased_parent;
}

Snapshot snapshot_of(Json item) {
  Snapshot snapshot{.id = required_integer(item, "snapshot-id"),
                    .parent = snapshot_id_at(item, "parent-snapshot-id"),
                    .sequence = item["sequence-number"].integer().value_or(0),
                    .milliseconds = milliseconds_at(item, "timestamp-ms"),
                    .operation = valid_utf8(item["summary"]["operation"].string().substr(0, max_name_bytes)),
                    .manifest_list = std::string(item["manifest-list"].string())};
  snapshot.data_change = ascii_lower(snapshot.operation) != "replace" && !moves_no_row(item["summary"]);
  snapshot.rows = item["summary"]["total-records"].integer();
  take_totals(item["summary"], snapshot);
  for (const Json address : item["manifests"].items()) snapshot.manifests.emplace_back(address.string());
  return snapshot;
}

// Goes up from a head until it meets one of `stops` or runs out. Returns the id that it ends at.
std::int64_t climb(const IcebergMetadata& metadata, std::int64_t id, const std::set<std::int64_t>& stops,
                   std::vector<const Snapshot*>& passed) {
  passed.clear();
  while (!stops.contains(id) && metadata.snapshots.contains(id)) {
    if (passed.size() == metadata.snapshots.size()) throw ReadFault::damaged("a snapshot is its own ancestor");
    passed.push_back(&metadata.snapshots.at(id));
    id = passed.back()->parent;
  }
  return id;
}

}  // namespace

IcebergMetadata parse_iceberg_metadata(std::string_view bytes) {
  JsonParser parser;
  Json root = looks_like_gzip(bytes) ? parse_object(parser, decompress(Codec::gzip, bytes, max_metadata_bytes))
                                     : parse_object(parser, bytes);
  if (root["metadata"].is_object()) root = root["metadata"];
  if (const std::int64_t version = required_integer(root, "format-version"); version > max_format_version) {
    throw ReadFault::unsupported(
        fmt::format("it has version {} of Iceberg's format, and tablecue reads up to {}", version, max_format_version));
  }
  IcebergMetadata metadata{
      .uuid = ascii_lower(root["table-uuid"].string()),
      .location = std::string(root["location"].string()),
      .columns = IcebergColumns(root),
      .current = {snapshot_id_at(root, "current-snapshot-id"), milliseconds_at(root, "last-updated-ms")}};
  if (metadata.uuid.size() > max_name_bytes) throw ReadFault::damaged("table-uuid is too long");
  if (metadata.current.snapshot == no_snapshot) {
    metadata.current.snapshot = snapshot_id_at(root["refs"]["main"], "snapshot-id");
  }
  for (const Json item : root["snapshots"].items()) {
    Snapshot snapshot = snapshot_of(item);
    metadata.snapshots[snapshot.id] = std::move(snapshot);
  }
  for (auto& [id, snapshot] : metadata.snapshots) {
    // The totals tell on a writer that gives no counts.
    const auto parent = metadata.snapshots.find(snapshot.parent);
    if (parent != metadata.snapshots.end() && snapshot.rows && parent->second.rows &&
        snapshot.rows != parent->second.rows)
      snapshot.data_change = ascii_lower(snapshot.operation) != "replace";
  }
  for (const Json item : root["snapshot-log"].items()) {
    metadata.log.push_back({required_integer(item, "snapshot-id"), milliseconds_at(item, "timestamp-ms")});
  }
  if (metadata.current.snapshot != no_snapshot && !metadata.snapshots.contains(metadata.current.snapshot)) {
    throw ReadFault::damaged("the current snapshot is not among the snapshots");
  }
  return metadata;
}

SnapshotDifference difference_between(const IcebergMetadata& metadata, std::int64_t from, std::string_view from_totals,
                                      std::int64_t to) {
  SnapshotDifference difference;
  if (climb(metadata, to, {from}, difference.added) == from) return difference;
  if (!metadata.snapshots.contains(from)) {
    const Snapshot* oldest = difference.added.empty() ? nullptr : difference.added.back();
    difference.is_complete =
        oldest != nullptr && oldest->parent < 0 && !from_totals.empty() && oldest->totals_before == from_totals;
    return difference;
  }
  std::set<std::int64_t> ancestors{to};
  for (const Snapshot* snapshot : difference.added) ancestors.insert(snapshot->parent);
  const std::int64_t fork = climb(metadata, from, ancestors, difference.undone);
  difference.is_complete = climb(metadata, to, {fork}, difference.added) == fork && fork != erased_parent;
  return difference;
}

std::vector<std::int64_t> ancestors_of(const IcebergMetadata& metadata, std::int64_t snapshot) {
  std::vector<std::int64_t> ids;
  while (metadata.snapshots.contains(snapshot) && ids.size() < metadata.snapshots.size()) {
    ids.push_back(std::exchange(snapshot, metadata.snapshots.at(snapshot).parent));
  }
  return ids;
}

std::vector<Move> moves_after(const IcebergMetadata& metadata, const Move& last) {
  const auto found = std::find(metadata.log.rbegin(), metadata.log.rend(), last);
  // Writers' clocks differ, so times decide only once `last` has left the log.
  const bool is_logged = found != metadata.log.rend();
  std::vector<Move> moves;
  Move head = last;
  for (auto move = found.base(); move != metadata.log.end(); ++move) {
    if (move->snapshot != head.snapshot && metadata.snapshots.contains(move->snapshot) &&
        (is_logged || move->milliseconds > last.milliseconds)) {
      moves.push_back(head = *move);
    }
  }
  const std::int64_t current = metadata.current.snapshot;
  if (head.snapshot != current) {
    const bool is_newer = current != no_snapshot && metadata.snapshots.at(current).milliseconds > head.milliseconds;
    const std::int64_t time = is_newer ? metadata.snapshots.at(current).milliseconds : metadata.current.milliseconds;
    // Later than the last, so that going back to an older metadata file does not repeat an id.
    moves.push_back({current, std::max(time, head.milliseconds + 1)});
  }
  return moves;
}

}  // namespace tablecue
