#include "storage/replica/replica.h"

#include <spdlog/spdlog.h>

#include "base/seams.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"
#include "storage/replica/rows.h"

namespace tablecue {
namespace {

constexpr std::size_t snapshot_part_bytes = std::size_t{4} << 20;
constexpr std::size_t erasures_per_write = 10'000;

std::string position_key() { return keys::meta("replica"); }

RowId row_at(const ReplicaPosition& position) { return {position.index, {position.term}}; }

bool is_meta(std::string_view key) { return key.starts_with(keys::prefix(keys::Kind::meta)); }

// All records at one moment. Of the store's own, only the secret is the same on every node.
class SnapshotSource {
 public:
  explicit SnapshotSource(const Reader& reader) : at_(reader.iterate("")) {
    at_->seek_at_or_after(position_key());
    position = decode<ReplicaPosition>(at_->value());
    has_more_ = at_->seek_at_or_after("");
  }

  std::optional<std::string> operator()() {
    if (!has_more_) return std::nullopt;
    Batch part;
    for (std::size_t bytes = 0; has_more_ && bytes < snapshot_part_bytes; has_more_ = at_->next()) {
      if (is_meta(at_->key()) && at_->key() != keys::secret()) continue;
      part.put(std::string(at_->key()), std::string(at_->value()));
      bytes += at_->key().size() + at_->value().size();
    }
    return encode_group({&part, 1}, position.sequence, position.moment);
  }

  ReplicaPosition position;

 private:
  std::unique_ptr<KeyIterator> at_;
  bool has_more_{};
};

std::string lost_writes_note(const ReplicaPosition& position) {
  return fmt::format("PostgreSQL has lost writes that it had acknowledged, the last of them from {}",
                     format_time(position.moment.wall));
}

}  // namespace

Replica::Replica(LocalStore& store)
    : store_(store),
      position_(decode_if_any<ReplicaPosition>(store.reader().get(position_key()))
                    .value_or(ReplicaPosition{.sequence = store.mark().sequence, .moment = store.mark().moment})) {}

Replica::Progress Replica::follow(SharedLog& log) {
  const LogStatus status = log.status(position_.index);
  if (status.cluster.empty()) return {status, position_.is_partial ? Standing::partial : Standing::ahead};
  if (status.cluster != position_.cluster) refuse_foreign_store();
  const bool has_rows = status.cluster == position_.cluster && position_.index > 0;
  const bool is_same_term = status.term_at_index.value == position_.term;
  if (has_rows && !TC_PLANTED("lost-writes-unnoticed")) {
    if (is_same_term && position_.index > status.last.index) return {status, Standing::ahead};
    if (!is_same_term) note_lost_writes(log);
  }
  // A repair may have dropped any record.
  if (!has_rows || !is_same_term || store_.restore_note() ||
      (position_.index < status.last.index && !apply_rows(log))) {
    rebuild(log, status.cluster);
    return {status, Standing::behind};
  }
  return {status, position_.index >= status.last.index ? Standing::current : Standing::behind};
}

bool Replica::has_history() const {
  bool has_any = false;
  scan(store_.reader(), "", [&](std::string_view key, std::string_view) { return !(has_any = !is_meta(key)); });
  return has_any && !position_.is_partial;
}

void Replica::refuse_foreign_store() const {
  if (!has_history()) return;
  throw StorageError(
      "the data directory and PostgreSQL hold two different journals, and neither was changed. To join the scheduler "
      "in PostgreSQL, start with an empty data_dir. To keep this directory's history, give it an `instance` or a "
      "database that is not in use.");
}

// The log has gone on without some rows of this copy, so the two cannot be joined.
void Replica::note_lost_writes(SharedLog& log) {
  const std::string note = lost_writes_note(position_);
  log.set_restore_note(note);
  spdlog::error("{}. This node's copy is kept as a backup in {}", note, store_.set_aside());
}

// False if the next row is no longer kept.
bool Replica::apply_rows(SharedLog& log) {
  ReplicaPosition next = position_;
  std::vector<Batch> batches;
  const std::vector<Row> rows = log.rows_after(row_at(position_));
  for (const Row& row : rows) {
    if (row.id.index != next.index + 1 && !TC_PLANTED("follower-skips-pruned-rows")) break;
    if (row.data.empty() && row.id.term.value == next.term) break;  // It stands for a lost row; see `seed`.
    next.index = row.id.index;
    next.term = row.id.term.value;
    if (row.data.empty()) continue;
    Group group = decode_group(row.data);
    next.sequence = group.sequence;
    next.moment = group.moment;
    batches.push_back(std::move(group.batch));
  }
  if (next.index == position_.index) return rows.empty();
  move_to(std::move(next), batches);
  return true;
}

void Replica::rebuild(SharedLog& log, const std::string& cluster) {
  spdlog::info("building the data directory from the snapshot in PostgreSQL");
  ReplicaPosition next{.cluster = cluster, .is_partial = true};
  move_to(next);
  store_.sync();
  if (store_.restore_note()) {
    spdlog::warn("PostgreSQL holds the journal, so the restored or repaired data directory is replaced by that");
    store_.clear_restore_note();
  }
  Batch erasures;
  const auto erase = [&] { move_to(next, std::array{std::exchange(erasures, {})}); };
  scan(store_.reader(), "", [&](std::string_view key, std::string_view) {
    if (!is_meta(key) && !TC_PLANTED("rebuild-keeps-old-records")) erasures.erase(std::string(key));
    if (erasures.writes.size() == erasures_per_write) erase();
    return true;
  });
  erase();
  const SnapshotHead head = log.read_snapshot([&](std::string_view part) {
    const Group group = decode_group(part);
    next.sequence = group.sequence;
    next.moment = group.moment;
    move_to(next, {&group.batch, 1});
  });
  move_to({head.cluster, head.row.index, head.row.term.value, false, next.sequence, next.moment});
  store_.sync();
}

bool Replica::take_over(SharedLog& log, const Term& term) {
  while (true) {
    const auto [status, standing] = follow(log);
    if (status.lease != term || standing == Standing::partial) return false;
    if (standing == Standing::behind) continue;
    if (standing == Standing::ahead) return seed(log, status, term);
    // Its reply was lost. A second opening row could still be on its way when the first group takes that index.
    if (position_.term == term.value && !TC_PLANTED("term-opened-twice")) return true;
    // The last leader may have a row on its way. Only one of the two gets the index.
    ReplicaPosition next = position_;
    ++next.index;
    next.term = term.value;
    if (!log.append(row_at(position_), {row_at(next)}) && !TC_PLANTED("takeover-ignores-a-late-row")) continue;
    move_to(std::move(next));
    return true;
  }
}

bool Replica::seed(SharedLog& log, const LogStatus& status, const Term& term) {
  // Even the node that is furthest ahead may lack the last writes.
  const bool has_rows = position_.index > 0;
  if (const auto note = store_.restore_note(); (note || has_rows) && !TC_PLANTED("reseeded-without-a-pause"))
    log.set_restore_note(note ? *note : lost_writes_note(position_));
  ReplicaPosition next = position_;
  if (next.cluster.empty()) next.cluster = term.value;
  // First here, so that after a crash the store is not taken for a foreign one.
  move_to(next);
  store_.sync();
  std::vector<RowId> rows;
  // An empty row stands for the first that the log has lost. Otherwise an earlier leader's row could still land there,
  // and lead followers past the snapshot.
  if (has_rows) rows.push_back({status.last.index + 1, {position_.term}});
  rows.push_back({++next.index, term});
  next.term = term.value;
  SnapshotSource source(store_.reader());
  if (!log.seed({next.cluster, rows.back()}, std::ref(source), rows)) return false;
  move_to(std::move(next));
  store_.sync();
  store_.clear_restore_note();
  return true;
}

bool Replica::append(SharedLog& log, std::span<const Batch> batches, Sequence sequence, Moment moment) {
  ReplicaPosition next{position_.cluster, position_.index + 1, position_.term, false, sequence, moment};
  const bool is_committed = log.append(row_at(position_), {row_at(next), encode_group(batches, sequence, moment)});
  if (!is_committed && !TC_PLANTED("unfenced-append")) return false;
  move_to(std::move(next), batches);
  return true;
}

bool Replica::barrier(SharedLog& log) const { return TC_PLANTED("unfenced-barrier") || log.holds(row_at(position_)); }

void Replica::write_snapshot(SharedLog& log) const {
  SnapshotSource source(store_.reader());
  log.write_snapshot({source.position.cluster, row_at(source.position)}, std::ref(source));
}

RowId Replica::last_row() const {
  const std::lock_guard lock(mutex_);
  return row_at(position_);
}

void Replica::move_to(ReplicaPosition position, std::span<const Batch> batches) {
  Batch last;
  last.put(position_key(), encode(position));
  store_.write(batches, last, position.sequence, position.moment);
  const std::lock_guard lock(mutex_);
  position_ = std::move(position);
}

bool is_replica(const Reader& reader) { return reader.get(position_key()).has_value(); }

bool is_partial_replica(const Reader& reader) {
  return decode<ReplicaPosition>(reader.get(position_key()).value_or("")).is_partial;
}

Batch leave_cluster() {
  Batch batch;
  batch.erase(position_key());
  return batch;
}

}  // namespace tablecue
