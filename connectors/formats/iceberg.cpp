// Turns the moves of an Iceberg table's main branch into commits.

#include <algorithm>
#include <deque>

#include "base/text.h"
#include "connectors/catalogs/catalog.h"
#include "connectors/formats/formats.h"
#include "connectors/formats/iceberg_changes.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr std::size_t max_snapshots_read = 250;

struct IcebergCursor {
  Move last{};
  std::string totals{};  // Of the snapshot in `last`.
  std::string source{};  // A fingerprint of where `validator` is from.
  std::string validator{};
  TableIdentity identity{};
  std::optional<std::int64_t>
      first_newest{};     // Until it is read: the time of the newest move when the table was found.
  std::string columns{};  // Their fingerprint when the present partitions were last given.
  PartitionLedger ledger{};

  static IcebergCursor decode(std::string_view text) {
    const CursorFields fields(text, "iceberg");
    return {.last = {to_number(fields["snapshot"]).value_or(no_snapshot), to_number(fields["time"]).value_or(0)},
            .totals = fields["totals"],
            .source = fields["source"],
            .validator = fields["validator"],
            .identity = TableIdentity::from(fields),
            .first_newest = to_number(fields["first_newest"]),
            .columns = fields["columns"],
            .ledger = PartitionLedger::from(fields)};
  }

  std::string encode() const {
    TextMap fields{{"format", "iceberg"},
                   {"snapshot", std::to_string(last.snapshot)},
                   {"time", std::to_string(last.milliseconds)},
                   {"totals", totals},
                   {"source", source},
                   {"validator", validator},
                   {"first_newest", first_newest ? std::to_string(*first_newest) : ""},
                   {"columns", columns}};
    identity.add_to(fields);
    ledger.add_to(fields);
    return encode_fields(fields);
  }
};

// What one reading hands to the next.
struct IcebergProgress {
  IcebergCursor cursor{};
  LoadedMetadata loaded{};
  std::deque<Move> unread{};
};

class MoveReader {
  using State = PartitionLedger::State;
  using Use = PartitionLedger::Use;

 public:
  MoveReader(const ReadRequest& request, Reading& reading, IcebergProgress& progress)
      : request_(request), reading_(reading), progress_(progress) {}

  void open() {
    TableIdentity& identity = cursor_.identity;
    const bool is_first_read = identity.shown.empty();
    const bool is_new = is_first_read || (!identity.own.empty() && identity.own != metadata_.uuid);
    if (is_new) {
      identity.begin_life(metadata_.uuid, std::to_string(metadata_.current.milliseconds));
      cursor_ = {.source = cursor_.source, .identity = identity};
    }
    identity.own = metadata_.uuid;
    const std::vector<Move> moves = moves_after(metadata_, cursor_.last);
    const bool skips_earlier =
        cursor_.last == Move{} && moves.size() > max_history_commits && (is_new || cursor_.first_newest);
    progress_.unread.assign(skips_earlier ? moves.end() - max_history_commits - 1 : moves.begin(), moves.end());
    if (is_new && !moves.empty()) cursor_.first_newest = moves.back().milliseconds;
    // No commit would tell of a table that is empty, or of one that is back and whose ids are all known.
    if (is_new && !is_first_read && (moves.empty() || identity.shown != identity.own)) {
      reading_.commits.push_back(
          {.event = Event::create, .id = "create@" + identity.shown, .data_change = false, .table_id = identity.shown});
      reading_.cursor = cursor_.encode();
    }
  }

  // Like each of its steps, it returns false if the rest is for another reading.
  bool read() {
    for (std::deque<Move>& unread = progress_.unread;; unread.pop_front()) {
      if (unread.empty()) {
        cursor_.first_newest.reset();
        if (cursor_.columns != metadata_.columns.fingerprint()) ledger_.state = State::unknown;
      }
      const bool is_within_move =
          !unread.empty() && ledger_.is_within_a_step() && !ledger_.is_within(state_step(cursor_.last));
      const bool can_be_loaded =
          cursor_.last.snapshot == no_snapshot || metadata_.snapshots.contains(cursor_.last.snapshot);
      if (ledger_.state == State::unknown && !cursor_.first_newest && can_be_loaded && !is_within_move && !take_state())
        return false;
      if (unread.empty()) return true;
      // What came after the first read began is no history.
      if (request_.is_history && !cursor_.first_newest && !cursor_.columns.empty()) return reading_.read_again = true;
      if (budget_.is_spent(reading_) || !take(unread.front())) return false;
    }
  }

  // For the newest move that the table has been given.
  void tell_loadable() {
    if (reading_.commits.empty() && ledger_.is_within_a_step()) return;
    const std::int64_t head = reading_.commits.empty()
                                  ? cursor_.last.snapshot
                                  : to_number(snapshot_of(reading_.commits.back().id)).value_or(no_snapshot);
    reading_.loadable = {.ancestors = ancestors_of(metadata_, head)};
  }

 private:
  static std::string state_step(const Move& move) {
    return fmt::format("state {}@{}", move.snapshot, move.milliseconds);
  }

  bool take_state() {
    if (!reading_.partitions.empty()) return false;
    Commit unread;
    const std::optional<bool> is_whole = give_state(Use::replace, cursor_.last, unread);
    if (is_whole.value_or(true)) {
      ledger_.state = is_whole ? State::known : State::unreadable;
      cursor_.columns = metadata_.columns.fingerprint();
    }
    reading_.states_partitions = ledger_.state == State::known;
    if (!is_whole)
      reading_.state_problem = fmt::format("Its older partitions are unknown, since {}.", unread.partition_problem);
    reading_.cursor = cursor_.encode();
    return is_whole.value_or(true);
  }

  bool take(const Move& move) {
    SnapshotDifference difference = difference_between(metadata_, cursor_.last.snapshot, cursor_.totals, move.snapshot);
    const auto& [added, undone, is_complete] = difference;
    Commit commit = commit_at(move, !added.empty() ? added.front()->operation : undone.empty() ? "" : "rollback");
    // The first that is read stands for all before it, so even a compaction brings their data.
    const bool is_first = cursor_.first_newest && cursor_.last == Move{};
    const bool follows_unread =
        is_first && !added.empty() &&
        (!is_complete || added.back()->sequence > 1 || progress_.unread.size() > max_history_commits);
    if (is_first && progress_.unread.size() > max_history_commits) {
      commit.operation = "EARLIER HISTORY";
      difference.added.clear();
    }
    commit.data_change = follows_unread || !is_complete || std::ranges::any_of(added, &Snapshot::data_change) ||
                         std::ranges::any_of(undone, &Snapshot::data_change);
    std::optional<bool> is_whole = true;
    const bool is_partitioned = metadata_.columns.is_partitioned();
    const bool can_compare = is_partitioned && ledger_.state == State::known;
    bool compares = can_compare && (!is_complete || ledger_.is_within(state_step(move)));
    if (is_partitioned && follows_unread && !request_.is_history) {
      is_whole = give_state(Use::name, move, commit);
    } else if (is_partitioned && !compares) {
      is_whole = give_changes(difference, commit);
      if (follows_unread)
        commit.partition_problem = "it stands for the snapshots before it too, whose partitions were not read";
      compares = can_compare && !is_whole && commit.data_change;
    }
    if (compares) {
      if (!reading_.partitions.empty()) return false;
      is_whole = give_state(Use::compare, move, commit);
      commit.data_change = !commit.partitions.empty() || !commit.partition_problem.empty();
    }
    if (!is_complete && !is_first && !commit.is_rest) {
      note_gap(reading_, fmt::format("Snapshots on the way to {} expired before they were read, {}.", move.snapshot,
                                     compares && is_whole ? "so the partitions whose files differ count as changed"
                                                          : "and count as a change"));
    }
    if (!is_whole && commit.data_change)
      note_gap(reading_,
               fmt::format("The partitions of snapshot {} are unknown: {}.", move.snapshot, commit.partition_problem));
    add_commit(reading_, std::move(commit));
    if (is_whole.value_or(true)) move_to(move, is_whole.has_value());
    reading_.cursor = cursor_.encode();
    return is_whole.value_or(true);
  }

  void move_to(const Move& move, bool has_read_manifests) {
    cursor_.last = move;
    cursor_.totals = metadata_.snapshots.contains(move.snapshot) ? metadata_.snapshots.at(move.snapshot).totals : "";
    if (cursor_.first_newest == move.milliseconds) cursor_.first_newest.reset();
    // The digests have missed a move, or what kept them from being read may be over.
    if (ledger_.state == (has_read_manifests ? State::unreadable : State::known)) ledger_.state = State::unknown;
  }

  // From the snapshots' own manifests.
  std::optional<bool> give_changes(const SnapshotDifference& difference, Commit& commit) {
    const bool keeps_digests = ledger_.state == State::known;
    // Beside a change, a compaction counts too, since it may have moved the changed rows to another spec's partition.
    const auto collect = [&](PartitionSums& sums) {
      std::size_t files = 0;
      for (const auto* const snapshots : {&difference.added, &difference.undone}) {
        for (const Snapshot* const snapshot : *snapshots) {
          if (keeps_digests || snapshot->data_change)
            files += manifests_.sum_changes(*snapshot, snapshots == &difference.undone, commit.data_change, sums);
        }
      }
      if (files == 0 && commit.data_change && difference.is_complete)
        throw ReadFault::damaged("its manifests list no file that it adds or deletes");
    };
    const auto is_whole = give(commit.id, keeps_digests ? Use::add : Use::name, collect, commit);
    if (is_whole && !difference.is_complete) {
      commit.partition_problem =
          "snapshots before it expired before they were read, and the table's state before them was not read";
    }
    if (is_whole == true && commit.partitions.empty() && commit.partition_problem.empty() && !cursor_.first_newest)
      commit.data_change = false;
    return is_whole;
  }

  std::optional<bool> give_state(Use use, const Move& move, Commit& commit) {
    const auto collect = [&](PartitionSums& sums) {
      if (metadata_.columns.is_partitioned() && move.snapshot != no_snapshot)
        manifests_.sum_state(metadata_.snapshots.at(move.snapshot), sums);
    };
    return give(state_step(move), use, collect, commit);
  }

  std::optional<bool> give(const std::string& step, Use use, const std::function<void(PartitionSums&)>& collect,
                           Commit& commit) {
    const auto rename = [&](const PartitionValues& values) { return metadata_.columns.with_aliases(values); };
    return ledger_.try_to_give(step, {use, collect, rename, true}, request_, commit, reading_);
  }

  Commit commit_at(const Move& move, std::string operation) const {
    // The ids of a table that is back must differ from those of its earlier life.
    const TableIdentity& identity = cursor_.identity;
    const std::string life = identity.shown == identity.own || identity.former.empty() ? "" : "@" + identity.shown;
    return {.id = fmt::format("{}@{}{}", move.snapshot, move.milliseconds, life),
            .operation = std::move(operation),
            .timestamp = WallTime{std::chrono::milliseconds(move.milliseconds)},
            .table_id = identity.shown,
            .precedes_state = cursor_.first_newest.has_value()};
  }

  const ReadRequest& request_;
  Reading& reading_;
  IcebergProgress& progress_;
  IcebergCursor& cursor_{progress_.cursor};
  PartitionLedger& ledger_{cursor_.ledger};
  const IcebergMetadata& metadata_{progress_.loaded.metadata};
  ManifestReader manifests_{request_, metadata_};
  ReadingBudget budget_{max_snapshots_read};
};

// Null if the table is as it was.
std::shared_ptr<IcebergProgress> load_progress(const ReadRequest& request) {
  const TableSpec& table = *request.table;
  IcebergCursor cursor = IcebergCursor::decode(request.cursor);
  const std::string source = fingerprint(
      table.catalog ? fmt::format("{} {} {}", table.catalog->url, table.catalog->warehouse, table.catalog_name)
                    : table.location);
  // It holds only once all that it stands for is read.
  std::string validator = std::exchange(cursor.validator, {});
  if (std::exchange(cursor.source, source) != source || cursor.ledger.state == PartitionLedger::State::unknown)
    validator.clear();
  auto loaded = table.catalog ? open_catalog(*table.catalog, request, patience_of_reading)
                                    ->load_iceberg(table.catalog_name, request, validator)
                              : load_from_version_hint(request, validator);
  return loaded ? std::make_shared<IcebergProgress>(IcebergProgress{std::move(cursor), *std::move(loaded)}) : nullptr;
}

}  // namespace

void read_iceberg(const ReadRequest& request, Reading& reading) {
  const auto* const carried = std::any_cast<std::shared_ptr<IcebergProgress>>(&request.carried);
  const auto progress = carried != nullptr ? *carried : load_progress(request);
  if (!progress) return;
  if (request.only_check) {
    reading.columns = progress->loaded.metadata.columns.names();
    return;
  }
  MoveReader reader(request, reading, *progress);
  try {
    if (carried == nullptr) reader.open();
    reading.has_more = !reader.read();
  } catch (const std::exception&) {
    if (!reading.commits.empty()) reader.tell_loadable();
    throw;
  }
  reader.tell_loadable();
  if (reading.has_more) reading.carried = progress;
  if (progress->unread.empty() && !reading.has_more) progress->cursor.validator = progress->loaded.validator;
  reading.cursor = progress->cursor.encode();
  reading.read_again = reading.read_again || carried != nullptr;  // Its metadata is old.
}

}  // namespace tablecue
