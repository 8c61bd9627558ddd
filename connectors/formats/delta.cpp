// Follows a Delta log from the last version that was read, and tells when another log has taken its place.

#include "base/text.h"
#include "connectors/formats/delta_changes.h"
#include "connectors/formats/delta_cursor.h"
#include "connectors/formats/delta_source.h"
#include "connectors/formats/delta_state.h"
#include "connectors/formats/formats.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

using State = PartitionLedger::State;
using Use = PartitionLedger::Use;

constexpr std::size_t max_delta_commits = 250;
// A poll lists back to the last change, to see when it is cleaned up; but no further than fits a store's page.
constexpr std::int64_t max_versions_polled = 300;

std::string commit_step(std::int64_t version) { return fmt::format("commit {}", version); }

// What one reading hands to the next.
struct DeltaProgress {
  DeltaCursor cursor{};
  DeltaLog::Versions unread{};
  std::optional<std::int64_t> earlier{};  // Of a new log: the last version that is not read by itself.
  std::optional<DeltaCommit> commit{};    // One whose partitions take several readings.
};

class DeltaReader {
 public:
  DeltaReader(const ReadRequest& request, Reading& reading, DeltaProgress& progress)
      : request_(request), reading_(reading), progress_(progress) {}

  void check() {
    const DeltaDescription description = describe_version(log_, log_.newest(whole_log()));
    require_readable(description);
    if (!description.damage.empty()) throw ReadFault::damaged(description.damage);
    if (!description.metadata) return;
    reading_.columns.emplace();
    for (const auto& [physical, logical] : description.metadata->columns) reading_.columns->push_back(logical);
  }

  void open() { cursor_.version < 0 ? start_over(whole_log()) : resume(); }

  // Like each of its steps, it returns false if the rest is for another reading.
  bool read() {
    while (true) {
      if (progress_.earlier && !take_earlier(*progress_.earlier)) return false;
      if (lacks_state() && !take_state()) return false;
      const LogVersion* const next = log_.first_of(progress_.unread);
      if (next == nullptr) return true;
      // What came after the first read began is no history.
      if (request_.is_history && cursor_.version >= cursor_.first_newest && cursor_.first_newest >= 0)
        return reading_.read_again = true;
      if (budget_.is_spent(reading_)) return false;
      if (!(next->version == cursor_.version + 1 && next->commit ? take_commit(*next) : take_gap(*next))) return false;
    }
  }

 private:
  DeltaLog::Versions whole_log() {
    DeltaLog::Versions all = DeltaLog::from(0);
    if (log_.first_of(all) == nullptr)
      throw ReadFault::missing(fmt::format("{}/_delta_log holds no commit", source_.location()));
    return all;
  }

  DeltaDescription describe_newest() { return describe_version(log_, log_.newest(DeltaLog::from(cursor_.version))); }

  void require_readable(const DeltaDescription& description) {
    if (!description.protocol) return;
    const std::string refusal = description.protocol->refusal(source_.can_ratify());
    if (!refusal.empty()) throw ReadFault::unsupported(refusal);
    note_catalog_managed(*description.protocol);
  }

  void take_protocol(const std::optional<DeltaProtocol>& protocol) {
    if (!protocol) return;
    // A feature that has been dropped since is no reason to stop here.
    if (!protocol->refusal(source_.can_ratify()).empty()) require_readable(describe_newest());
    note_catalog_managed(*protocol);
  }

  // What is published has been ratified, so a reading that did not ask the catalog was only behind.
  void note_catalog_managed(const DeltaProtocol& protocol) {
    cursor_.is_catalog_managed = protocol.is_catalog_managed();
    reading_.read_again =
        reading_.read_again || (cursor_.is_catalog_managed && source_.can_ratify() && !source_.shows_ratified());
  }

  // Goes on after the cursor, or else with the log that has taken its place.
  void resume() {
    const std::int64_t polled = std::min(
        std::max({cursor_.last_change, cursor_.oldest, cursor_.version - max_versions_polled}), cursor_.version);
    DeltaLog::Versions& unread = progress_.unread = DeltaLog::from(polled);
    const bool is_cleaned = log_.first_of(unread) == nullptr || unread.listed.front().version > polled;
    const std::int64_t known_checkpoint = cursor_.checkpoint;
    std::optional<LogVersion> here;
    for (; log_.first_of(unread) != nullptr && unread.listed.front().version <= cursor_.version;
         unread.listed.pop_front()) {
      note_checkpoint(unread.listed.front());
      if (unread.listed.front().version == cursor_.version) here = std::move(unread.listed.front());
    }
    const bool has_news = !unread.listed.empty();
    if (!here || here->file().writing() != cursor_.writing) {
      DeltaLog::Versions all = whole_log();
      if (is_other_log(all, here, has_news)) return start_over(std::move(all));
      if (here) cursor_.move_to(here->version, here->file(), cursor_.digest);  // It was only copied or touched.
      find_oldest(std::move(all));
    } else if (is_cleaned || ledger_.state == State::unknown ||
               (has_news && !cursor_.oldest_file.empty() && !log_.has_file(cursor_.oldest_file))) {
      find_oldest(whole_log());
    } else if (cursor_.checkpoint == known_checkpoint) {
      return tell_loadable();  // Most polls end here, and need not pay for encoding the same cursor again.
    }
    save();
  }

  bool is_other_log(const DeltaLog::Versions& all, const std::optional<LogVersion>& here, bool has_news) {
    const LogVersion& first = all.listed.front();
    if (first.version == 0 && first.commit && log_.read_json(*first.commit).digest != cursor_.first_digest) return true;
    if (here && here->commit && !cursor_.digest.empty()) return log_.read_json(*here->commit).digest != cursor_.digest;
    if (here) return is_other_table(describe_version(log_, here->version).metadata);
    if (has_news) return false;  // Clean-up has passed the cursor.
    if (all.listed.back().file().modified > cursor_.modified) return true;
    // What is left is older than what was read: most likely its files are being deleted.
    throw ReadFault::failing(fmt::format("the log has lost its newest commit, version {}", cursor_.version));
  }

  bool is_other_table(const std::optional<DeltaMetadata>& metadata) const {
    return metadata && !metadata->id.empty() && !cursor_.identity.own.empty() && metadata->id != cursor_.identity.own;
  }

  void find_oldest(DeltaLog::Versions all) {
    const LogVersion first = all.listed.front();
    const bool is_uncleaned = first.version == 0 && first.commit;
    const auto base = is_uncleaned ? first : log_.first_checkpoint(std::move(all));
    cursor_.oldest = base ? base->version : 0;
    cursor_.oldest_file = !base ? "" : is_uncleaned ? first.commit->name : base->checkpoints.front().front().name;
  }

  // A state that could not be read is tried again from each new checkpoint.
  void note_checkpoint(const LogVersion& at) {
    if (at.checkpoints.empty() || at.version <= cursor_.checkpoint) return;
    cursor_.checkpoint = at.version;
    if (ledger_.state == State::unreadable) ledger_.state = State::unknown;
  }

  void start_over(DeltaLog::Versions all) {
    const LogVersion first = all.listed.front();
    const std::int64_t newest = log_.newest(all);
    const DeltaDescription description = describe_version(log_, newest);
    require_readable(description);
    const bool has_begun = cursor_.version < 0 && ledger_.is_within_a_step() && !is_other_table(description.metadata);
    const DeltaMetadata metadata = description.metadata.value_or(DeltaMetadata{});
    cursor_ = {.identity = cursor_.identity,
               .columns = metadata.columns,
               .is_described = description.metadata.has_value(),
               .is_catalog_managed = cursor_.is_catalog_managed,
               .first_newest = newest,
               .ledger = has_begun ? std::move(ledger_) : PartitionLedger{}};
    if (!has_begun) cursor_.identity.begin_life(metadata.id, first.file().writing());
    find_oldest(all);

    std::int64_t earlier = std::max(first.version - (first.commit ? 1 : 0), newest - std::int64_t{max_history_commits});
    // As a change, they need their partitions, which only a version that can be loaded tells.
    if (!request_.is_history && cursor_.oldest > 0) earlier = std::max(earlier, cursor_.oldest);
    if (earlier >= 0) progress_.earlier = earlier;
    if (earlier >= 0 && first.version == 0 && first.commit) cursor_.first_digest = log_.read_json(*first.commit).digest;
    progress_.unread = earlier < 0 ? std::move(all) : DeltaLog::from(earlier);
    progress_.commit.reset();
  }

  bool take_earlier(std::int64_t version) {
    Commit commit = commit_at(version, "EARLIER HISTORY");
    bool is_whole = true;
    if (!cursor_.columns.empty() && request_.is_history) {
      commit.partition_problem = "it stands for the versions before it too, whose partitions were not read";
    } else if (!cursor_.columns.empty()) {
      is_whole = give_state(Use::name, version, cursor_.columns, commit).value_or(true);
    }
    return end_jump(std::move(commit), is_whole);
  }

  bool lacks_state() const {
    return ledger_.state == State::unknown && cursor_.version >= cursor_.first_newest &&
           !ledger_.is_within(commit_step(cursor_.version + 1));
  }

  // The table's own id, its columns and its present partitions, as of the cursor.
  bool take_state() {
    if (!reading_.partitions.empty()) return false;
    if (!cursor_.is_described) {
      DeltaDescription description = describe_version(log_, cursor_.version);
      if (!description.metadata) description = describe_newest();
      require_readable(description);
      if (description.metadata && !take_real_id(description.metadata->id)) return false;
      if (description.metadata) cursor_.columns = description.metadata->columns;
      cursor_.is_described = description.metadata.has_value();
    }
    Commit unread;
    const std::optional<bool> is_whole = give_state(Use::replace, cursor_.version, cursor_.columns, unread);
    if (is_whole.value_or(true)) ledger_.state = is_whole && cursor_.is_described ? State::known : State::unreadable;
    reading_.states_partitions = ledger_.state == State::known;
    if (!is_whole)
      reading_.state_problem = fmt::format("Its older partitions are unknown, since {}.", unread.partition_problem);
    save();
    return is_whole.value_or(true);
  }

  bool take_real_id(const std::string& id) {
    TableIdentity identity = cursor_.identity;
    if (identity.learn(id)) {
      if (!reading_.commits.empty()) return false;
      reading_.real_table_id = identity.shown;
    }
    cursor_.identity = std::move(identity);
    save();
    return true;
  }

  bool take_commit(const LogVersion& at) {
    const auto collect = [&](PartitionSums& sums) {
      const auto is_present = [&](const std::string& key) {
        return ledger_.state != State::known || PartitionLedger::digest_of(key, request_, reading_) != 0;
      };
      return sum_commit(log_, at, cursor_.columns, is_present, sums);
    };
    if (PartitionSums* const sums = ledger_.open(commit_step(at.version))) progress_.commit = collect(*sums);
    const DeltaActions& actions = progress_.commit->content.actions;
    if (at.version > cursor_.first_newest && !take_description(actions, at.file())) return false;
    const TextMap columns = actions.metadata ? actions.metadata->columns : cursor_.columns;
    // Adds that change no data and replace nothing only give new statistics for files that the table has.
    const bool counts_files =
        ledger_.state == State::known && !columns.empty() && (actions.data_change || actions.removes_files);

    Commit commit = commit_at(at.version, actions.operation);
    commit.data_change = actions.data_change;
    commit.timestamp = actions.timestamp.value_or(at.commit->modified);
    const bool is_whole =
        ledger_.give(source(counts_files ? Use::add : Use::name, collect, columns), request_, commit, reading_);
    if (!commit.is_rest && !progress_.commit->partition_problem.empty()) {
      commit.partition_problem = progress_.commit->partition_problem;
      note_gap(reading_, fmt::format("Version {} does not name all the partitions that it changes.", at.version));
    }
    if (!columns.empty() && commit.partitions.empty() && commit.partition_problem.empty() && is_whole)
      commit.data_change = false;
    if (commit.operation.starts_with("VACUUM")) cursor_.vacuumed = at.version;
    add_commit(reading_, std::move(commit));
    if (is_whole) {
      if (at.version == 0) cursor_.first_digest = progress_.commit->content.digest;
      if (actions.data_change) cursor_.last_change = at.version;
      if (columns != cursor_.columns || !progress_.commit->partition_problem.empty()) ledger_.state = State::unknown;
      cursor_.columns = columns;
      cursor_.move_to(at.version, *at.commit, progress_.commit->content.digest);
      note_checkpoint(at);
      progress_.unread.listed.pop_front();
    }
    save();
    return is_whole;
  }

  bool take_description(const DeltaActions& actions, const StoredFile& file) {
    take_protocol(actions.protocol);
    if (is_other_table(actions.metadata)) {
      cursor_.identity.begin_life(actions.metadata->id, file.writing());
      ledger_.state = State::unknown;
    }
    return !actions.metadata || !cursor_.identity.own.empty() || take_real_id(actions.metadata->id);
  }

  // Goes to the first version after the gap that can be loaded, and compares the table's state there.
  bool take_gap(LogVersion next) {
    if (!reading_.partitions.empty()) return false;
    // A listing that is made while two commits land may show only the second.
    DeltaLog::Versions again = DeltaLog::from(cursor_.version + 1);
    const LogVersion* const first = log_.first_of(again);
    if (first != nullptr && first->version == cursor_.version + 1 && first->commit) {
      progress_.unread = std::move(again);
      return true;
    }
    const auto base = log_.first_checkpoint(again);
    const std::int64_t last_gone = next.version - (next.commit ? 1 : 0);
    const std::int64_t version = base ? base->version : last_gone;
    const DeltaDescription description = describe_version(log_, std::max(version, next.version));
    if (version > cursor_.first_newest) {
      take_protocol(description.protocol);
      if (is_other_table(description.metadata) && cursor_.is_described) {
        if (ledger_.state != State::known || !base) {
          start_over(whole_log());
          return true;
        }
        // It was replaced within its log, so the partitions that it has lost count too.
        cursor_.identity.begin_life(description.metadata->id, base->file().writing());
        cursor_.is_described = false;
      }
    }
    const TextMap columns = description.metadata ? description.metadata->columns : cursor_.columns;
    Commit commit = commit_at(version, "GAP IN THE LOG");
    std::optional<bool> is_whole;
    if (!columns.empty() || !cursor_.columns.empty()) {
      commit.partition_problem = "the table's state before them was not read";
      if (ledger_.state == State::known) is_whole = give_state(Use::compare, version, columns, commit);
    }
    if (!is_whole && !commit.partition_problem.empty()) {
      commit.partition_problem = fmt::format("versions {} to {} were gone from the log before they were read, and {}",
                                             cursor_.version + 1, last_gone, commit.partition_problem);
    }
    commit.data_change = !is_whole || !commit.partitions.empty() || !commit.partition_problem.empty();
    if (!commit.is_rest) {
      note_gap(reading_, fmt::format("Versions {} to {} were gone from the log before they were read, {}.",
                                     cursor_.version + 1, last_gone,
                                     is_whole ? "so the partitions whose files differ count as changed"
                                              : "and count as a change"));
    }
    if (is_whole.value_or(true)) {
      if (!is_whole || columns != cursor_.columns || !cursor_.is_described) ledger_.state = State::unknown;
      cursor_.columns = columns;
      progress_.unread = DeltaLog::from(version);
    }
    return end_jump(std::move(commit), is_whole.value_or(true));
  }

  // For a commit that stands for many versions, the last of which `unread` begins at.
  bool end_jump(Commit commit, bool is_whole) {
    const std::int64_t version = commit.version->value;
    if (is_whole) {
      const LogVersion* const at = log_.first_of(progress_.unread);
      const bool is_listed = at != nullptr && at->version == version;
      cursor_.move_to(version, is_listed ? at->file() : StoredFile{.modified = cursor_.modified}, "");
      if (is_listed) {
        commit.timestamp = at->file().modified;
        note_checkpoint(*at);
        progress_.unread.listed.pop_front();
      }
      if (commit.data_change) cursor_.last_change = version;
      progress_.earlier.reset();
    }
    add_commit(reading_, std::move(commit));
    save();
    return is_whole;
  }

  std::optional<bool> give_state(Use use, std::int64_t version, const TextMap& columns, Commit& commit) {
    const auto collect = [&](PartitionSums& sums) {
      if (!columns.empty()) sum_version(log_, version, sums);
    };
    return ledger_.try_to_give(fmt::format("state {}", version), source(use, collect, columns), request_, commit,
                               reading_);
  }

  PartitionLedger::Source source(Use use, std::function<void(PartitionSums&)> collect, TextMap columns) const {
    const bool is_partitioned = !columns.empty();
    // A commit that replaces the table's columns still removes files by the earlier ones.
    columns.insert(cursor_.columns.begin(), cursor_.columns.end());
    auto rename = [columns = std::move(columns)](const PartitionValues& physical) {
      PartitionValues logical;
      for (const auto& [column, value] : physical)
        logical[columns.contains(column) ? columns.at(column) : column] = value;
      return logical;
    };
    return {use, std::move(collect), std::move(rename), is_partitioned};
  }

  Commit commit_at(std::int64_t version, std::string operation) const {
    return {.version = Version{version},
            .operation = std::move(operation),
            .table_id = cursor_.identity.shown,
            .precedes_state = version <= cursor_.first_newest && cursor_.is_described && !cursor_.oldest_file.empty()};
  }

  void save() {
    reading_.cursor = cursor_.encode();
    tell_loadable();
  }

  void tell_loadable() {
    reading_.loadable = {.oldest = Version{cursor_.oldest}, .vacuumed = Version{cursor_.vacuumed}};
  }

  const ReadRequest& request_;
  Reading& reading_;
  DeltaProgress& progress_;
  DeltaCursor& cursor_{progress_.cursor};
  PartitionLedger& ledger_{cursor_.ledger};
  DeltaSource source_{request_, cursor_.is_catalog_managed};
  DeltaLog log_{source_.store(), request_.stop};
  ReadingBudget budget_{max_delta_commits};
};

}  // namespace

void read_delta(const ReadRequest& request, Reading& reading) {
  const auto* const carried = std::any_cast<std::shared_ptr<DeltaProgress>>(&request.carried);
  const auto progress = carried != nullptr
                            ? *carried
                            : std::make_shared<DeltaProgress>(DeltaProgress{DeltaCursor::decode(request.cursor)});
  DeltaReader reader(request, reading, *progress);
  if (request.only_check) return reader.check();
  if (carried == nullptr) reader.open();
  reading.has_more = !reader.read();
  if (reading.has_more) reading.carried = progress;
  reading.read_again = reading.read_again || carried != nullptr;  // Its listing is old.
}

}  // namespace tablecue
