// Turns the moves of an Iceberg table's main branch into commits.

#include <algorithm>

#include "base/text.h"
#include "connectors/catalogs/iceberg_source.h"
#include "connectors/formats/formats.h"
#include "connectors/formats/iceberg_manifest.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"
#include "connectors/stores/store.h"

namespace tablecue {
namespace {

constexpr std::size_t max_snapshots_read = 250;
// Past either, a move's partitions are lost.
constexpr std::size_t max_manifest_bytes = std::size_t{32} << 20;
constexpr std::size_t max_move_files = 2000;

struct IcebergCursor {
  Move last{};
  std::int64_t sequence{};  // Of the snapshot in `last`.
  std::string source{};     // A fingerprint of where `validator` is from.
  std::string validator{};
  TableIdentity identity{};

  static IcebergCursor decode(std::string_view text) {
    TextMap fields = fields_of_cursor(text, "iceberg");
    return {.last = {to_number(fields["snapshot"]).value_or(no_snapshot), to_number(fields["time"]).value_or(0)},
            .sequence = to_number(fields["sequence"]).value_or(0),
            .source = fields["source"],
            .validator = fields["validator"],
            .identity = TableIdentity::from(fields)};
  }

  std::string encode() const {
    TextMap fields{{"format", "iceberg"},
                   {"snapshot", std::to_string(last.snapshot)},
                   {"time", std::to_string(last.milliseconds)},
                   {"sequence", std::to_string(sequence)},
                   {"source", source},
                   {"validator", validator}};
    identity.add_to(fields);
    return encode_fields(fields);
  }
};

// An address in metadata, spelt as locations are.
std::string normal_address(std::string address) {
  if (address.starts_with("s3a://") || address.starts_with("s3n://")) address.erase(2, 1);
  if (address.starts_with("file:///")) address.erase(0, std::string_view("file://").size());
  if (address.starts_with("file:/")) address.erase(0, std::string_view("file:").size());
  while (address.ends_with('/')) address.pop_back();
  return address;
}

// Fetches the files that metadata names, from nowhere but the table's own folder and the configured stores.
class ManifestReader {
 public:
  ManifestReader(const ReadRequest& request, const IcebergMetadata& metadata)
      : request_(request), table_(*request.table), stated_location_(normal_address(metadata.location)) {}

  void add_partitions(const Snapshot& snapshot, std::set<PartitionValues>& partitions) {
    std::vector<std::string> manifests = snapshot.manifests;
    if (manifests.empty()) manifests = parse(snapshot.manifest_list, snapshot, parse_manifest_list);
    for (const std::string& manifest : manifests) {
      partitions.merge(parse(manifest, snapshot, parse_manifest));
      if (partitions.size() > max_commit_partitions) throw ReadFault::damaged("there are too many to list");
    }
  }

 private:
  template <class Result>
  Result parse(const std::string& address, const Snapshot& snapshot, Result (*parser)(std::string_view, std::int64_t)) {
    if (++files_ > max_move_files) throw ReadFault::damaged(fmt::format("they are in over {} files", max_move_files));
    const std::string path = allowed_address(normal_address(address));
    const auto slash = path.rfind('/');
    const std::string name = path.substr(slash + 1);
    const auto bytes = get_whole(*open_store(table_, path.substr(0, slash), request_.stop), name, max_manifest_bytes);
    try {
      if (!bytes) throw ReadFault::damaged("there is no such file");
      return parser(*bytes, snapshot.id);
    } catch (const ReadFault& fault) {
      throw fault.in(quote(name));
    }
  }

  bool is_allowed(const std::string& address) const {
    if (address.find("/../") != std::string::npos || has_control_character(address)) return false;
    const std::string folder = address.substr(0, address.rfind('/'));
    return folder.starts_with('/') ? lies_in(folder, table_.location) : store_for(table_, folder) != nullptr;
  }

  std::string allowed_address(const std::string& address) const {
    // A table that is copied, or mounted elsewhere, still names its first place.
    if (lies_in(address, stated_location_) && (!table_.catalog || !is_allowed(address))) {
      std::string moved = table_.location + address.substr(stated_location_.size());
      if (is_allowed(moved)) return moved;
    }
    if (is_allowed(address)) return address;
    throw ReadFault::forbidden(
        fmt::format("{} is outside the table's folder and the configured stores", quote(address)));
  }

  const ReadRequest& request_;
  const TableSpec& table_;
  std::string stated_location_;
  std::size_t files_{};
};

class MoveReader {
 public:
  MoveReader(const ReadRequest& request, const IcebergMetadata& metadata, IcebergCursor& cursor, Reading& reading)
      : request_(request), metadata_(metadata), cursor_(cursor), reading_(reading) {}

  void read() {
    TableIdentity& identity = cursor_.identity;
    const bool is_first_read = identity.shown.empty();
    const bool is_new = is_first_read || (!identity.own.empty() && identity.own != metadata_.uuid);
    if (is_new) {
      identity.begin_life(metadata_.uuid, std::to_string(metadata_.current.milliseconds));
      cursor_.last = {};
    }
    identity.own = metadata_.uuid;
    std::vector<Move> moves = moves_after(metadata_, cursor_.last);
    // No commit would tell of a table that is empty, or of one that is back and whose ids are all known.
    if (is_new && !is_first_read && (moves.empty() || identity.shown != identity.own)) {
      add({.event = Event::create, .id = "create@" + identity.shown, .data_change = false}, {});
    }
    if (is_new && moves.size() > max_history_commits) {
      moves.erase(moves.begin(), moves.end() - max_history_commits - 1);
      add(commit_at(moves.front(), "EARLIER HISTORY"), moves.front());
      moves.erase(moves.begin());
    }
    for (const Move& move : moves) {
      reading_.has_more = budget_.is_spent(reading_);
      if (reading_.has_more) return;
      take(move, is_new && cursor_.last == Move{});
    }
  }

 private:
  Commit commit_at(const Move& move, std::string operation) const {
    // The ids of a table that is back must differ from those of its earlier life.
    const TableIdentity& identity = cursor_.identity;
    const std::string life = identity.shown == identity.own || identity.former.empty() ? "" : "@" + identity.shown;
    return {.id = fmt::format("{}@{}{}", move.snapshot, move.milliseconds, life),
            .operation = std::move(operation),
            .timestamp = WallTime{std::chrono::milliseconds(move.milliseconds)}};
  }

  void take(const Move& move, bool is_oldest) {
    auto [changes, undone, is_complete] =
        difference_between(metadata_, cursor_.last.snapshot, cursor_.sequence, move.snapshot);
    // In the oldest snapshot that is left, even a compaction stands for the data from before it.
    if (is_oldest && !changes.empty() && changes.back()->sequence > 1) is_complete = false;
    Commit commit = commit_at(move, changes.empty() ? "" : changes.front()->operation);
    if (changes.empty() && !undone.empty()) commit.operation = "rollback";
    changes.insert(changes.end(), undone.begin(), undone.end());
    std::erase_if(changes, [](const Snapshot* snapshot) { return !snapshot->data_change; });
    commit.data_change = !changes.empty() || !is_complete;
    if (metadata_.is_partitioned) commit.partitions = partitions_of(changes, move);
    if (!is_complete && !is_oldest) {
      note_gap(reading_, fmt::format("Snapshots on the way to {} expired before they were read, and count as a change.",
                                     move.snapshot));
    }
    add(std::move(commit), move);
  }

  std::vector<PartitionValues> partitions_of(const std::vector<const Snapshot*>& snapshots, const Move& move) {
    std::set<PartitionValues> partitions;
    try {
      ManifestReader manifests(request_, metadata_);
      for (const Snapshot* snapshot : snapshots) manifests.add_partitions(*snapshot, partitions);
    } catch (const ReadFault& fault) {
      if (fault.status() == Reading::Status::failing) throw;  // The next reading may get them.
      note_gap(reading_, fmt::format("The partitions of snapshot {} are unknown: {}.", move.snapshot, fault.what()));
      return {};
    }
    return {partitions.begin(), partitions.end()};
  }

  void add(Commit commit, const Move& move) {
    commit.table_id = cursor_.identity.shown;
    reading_.commits.push_back(std::move(commit));
    cursor_.last = move;
    cursor_.sequence = metadata_.snapshots.contains(move.snapshot) ? metadata_.snapshots.at(move.snapshot).sequence : 0;
    reading_.cursor = cursor_.encode();
  }

  const ReadRequest& request_;
  const IcebergMetadata& metadata_;
  IcebergCursor& cursor_;
  Reading& reading_;
  ReadingBudget budget_{max_snapshots_read};
};

}  // namespace

void read_iceberg(const ReadRequest& request, Reading& reading) {
  const TableSpec& table = *request.table;
  IcebergCursor cursor = IcebergCursor::decode(request.cursor);
  const std::string source = fingerprint(
      table.catalog ? fmt::format("{} {} {}", table.catalog->url, table.catalog->warehouse, table.catalog_name)
                    : table.location);
  const std::string validator = cursor.source == source ? cursor.validator : "";
  const auto loaded = (table.catalog ? load_from_catalog : load_from_version_hint)(request, validator);
  if (!loaded) return;
  cursor.source = source;
  cursor.validator.clear();  // It holds only once all that it stands for is read.
  MoveReader(request, loaded->metadata, cursor, reading).read();
  if (reading.has_more) return;
  cursor.validator = loaded->validator;
  reading.cursor = cursor.encode();
}

}  // namespace tablecue
