// Follows a Delta log from the last commit that was read, and tells when another log has taken its place.

#include "base/text.h"
#include "connectors/formats/delta_log.h"
#include "connectors/formats/formats.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr std::size_t max_delta_commits = 250;

struct DeltaCursor {
  std::int64_t version{-1};  // The last commit that was read,
  std::string writing{};     // its file's state,
  WallTime modified{};
  std::string digest{};
  std::string first_digest{};  // and version 0's content, if that was ever seen.
  TableIdentity identity{};
  TextMap columns{};

  static DeltaCursor decode(std::string_view text) {
    TextMap fields = fields_of_cursor(text, "delta");
    return {.version = to_number(fields["version"]).value_or(-1),
            .writing = fields["writing"],
            .modified = WallTime{Duration{to_number(fields["modified"]).value_or(0)}},
            .digest = fields["digest"],
            .first_digest = fields["first"],
            .identity = TableIdentity::from(fields),
            .columns = decode_fields(fields["columns"])};
  }

  std::string encode() const {
    TextMap fields{{"format", "delta"},
                   {"version", std::to_string(version)},
                   {"writing", writing},
                   {"modified", std::to_string(modified.time_since_epoch().count())},
                   {"digest", digest},
                   {"first", first_digest},
                   {"columns", encode_fields(columns)}};
    identity.add_to(fields);
    return encode_fields(fields);
  }
};

class DeltaReader {
 public:
  DeltaReader(const ReadRequest& request, Reading& reading)
      : location_(request.table->location),
        store_(open_store(*request.table, location_, request.stop)),
        log_(*store_, request.stop),
        cursor_(DeltaCursor::decode(request.cursor)),
        reading_(reading) {}

  void probe() { oldest_page(); }

  void read() {
    DeltaLog::Page page = cursor_.version < 0 ? start_over(oldest_page()) : resume();
    for (const CommitFile& commit : page.commits) {
      const bool follows = commit.version == cursor_.version + 1;
      // A listing that is made while two commits land may show only the second.
      if (budget_.is_spent(reading_) || (!follows && !is_new_log_ && appears_late(commit))) {
        reading_.has_more = true;
        return;
      }
      take(commit, follows);
    }
    reading_.has_more = page.has_more;
  }

 private:
  DeltaLog::Page oldest_page() {
    DeltaLog::Page page = log_.list_from(0);
    if (page.commits.empty()) throw ReadFault::missing(fmt::format("{}/_delta_log holds no commit", location_));
    return page;
  }

  bool appears_late(const CommitFile& listed) {
    const DeltaLog::Page again = log_.list_from(cursor_.version + 1);
    return !again.commits.empty() && again.commits.front().version < listed.version;
  }

  // The commits after the cursor, or else the newest of the log that has taken its place.
  DeltaLog::Page resume() {
    DeltaLog::Page page = log_.list_from(cursor_.version);
    const bool is_listed = !page.commits.empty() && page.commits.front().version == cursor_.version;
    if (!is_listed || page.commits.front().file.writing() != cursor_.writing) {
      DeltaLog::Page oldest = oldest_page();
      if (is_other_log(oldest, page, is_listed)) return start_over(std::move(oldest));
      if (is_listed) move_to(page.commits.front(), cursor_.digest);  // It was only copied or touched.
    }
    if (is_listed) page.commits.pop_front();
    return page;
  }

  bool is_other_log(const DeltaLog::Page& oldest, const DeltaLog::Page& from_cursor, bool is_listed) {
    const CommitFile& first = oldest.commits.front();
    if (first.version == 0 && log_.read(first).digest != cursor_.first_digest) return true;
    if (is_listed) return log_.read(from_cursor.commits.front()).digest != cursor_.digest;
    if (!from_cursor.commits.empty()) return false;  // Clean-up has passed the cursor.
    if (oldest.commits.back().file.modified > cursor_.modified) return true;
    // What is left is older than what was read: most likely its files are being deleted.
    throw ReadFault::failing(fmt::format("the log has lost its newest commit, version {}", cursor_.version));
  }

  DeltaLog::Page start_over(DeltaLog::Page page) {
    const CommitFile first = page.commits.front();
    const std::int64_t start = log_.newest(page) - static_cast<std::int64_t>(max_history_commits) + 1;
    if (start > first.version) page = log_.list_from(start);
    if (page.commits.empty()) throw ReadFault::failing("the log changes while it is listed");
    cursor_ = {.identity = cursor_.identity};
    is_new_log_ = true;
    if (first.version == 0 && page.commits.front().version > 0) {
      DeltaLog::Content content = log_.read(first);
      cursor_.first_digest = content.digest;
      first_metadata_ = std::move(content.commit.metadata);
    }
    return page;
  }

  void take(const CommitFile& file, bool follows) {
    auto [found, digest] = log_.read(file);
    std::optional<DeltaMetadata> metadata = std::move(found.metadata);
    if (!metadata && !follows) metadata = log_.metadata_at(file.version);
    if (!metadata && is_new_log_) metadata = first_metadata_;
    adopt(metadata, file.file.writing());
    if (!follows) add_gap(file.version - 1);
    if (file.version == 0) cursor_.first_digest = digest;
    is_new_log_ = false;

    if (found.too_many_partitions) {
      note_gap(reading_, fmt::format("Version {} changes too many partitions to list.", file.version));
    } else if (found.lacks_partition_values && !cursor_.columns.empty()) {
      note_gap(reading_, fmt::format("Version {} does not name all the partitions that it changes.", file.version));
    }
    reading_.commits.push_back({.version = Version{file.version},
                                .data_change = found.data_change,
                                .operation = std::move(found.operation),
                                .timestamp = found.timestamp.value_or(file.file.modified),
                                .partitions = by_logical_name(found.partitions),
                                .table_id = cursor_.identity.shown});
    move_to(file, digest);
  }

  void adopt(const std::optional<DeltaMetadata>& metadata, std::string_view evidence) {
    TableIdentity& identity = cursor_.identity;
    const std::string id = metadata ? metadata->id : "";
    if (is_new_log_ || (!id.empty() && !identity.own.empty() && id != identity.own)) identity.begin_life(id, evidence);
    if (!id.empty()) identity.own = id;
    // A commit that replaces the table's columns still removes files by the earlier ones.
    earlier_columns_ = cursor_.columns;
    if (metadata) cursor_.columns = metadata->columns;
  }

  void add_gap(std::int64_t last) {
    if (!is_new_log_) {
      note_gap(reading_, fmt::format("Versions {} to {} were gone from the log before they were read, and count as a "
                                     "change.",
                                     cursor_.version + 1, last));
    }
    reading_.commits.push_back({.version = Version{last},
                                .operation = is_new_log_ ? "EARLIER HISTORY" : "GAP IN THE LOG",
                                .table_id = cursor_.identity.shown});
  }

  std::vector<PartitionValues> by_logical_name(const std::set<PartitionValues>& physical) const {
    TextMap names = cursor_.columns;
    names.insert(earlier_columns_.begin(), earlier_columns_.end());
    std::set<PartitionValues> logical;
    for (const PartitionValues& values : physical) {
      PartitionValues partition;
      for (const auto& [column, value] : values) partition[names.contains(column) ? names[column] : column] = value;
      logical.insert(std::move(partition));
    }
    return {logical.begin(), logical.end()};
  }

  void move_to(const CommitFile& commit, const std::string& digest) {
    cursor_.version = commit.version;
    cursor_.writing = commit.file.writing();
    cursor_.modified = commit.file.modified;
    cursor_.digest = digest;
    reading_.cursor = cursor_.encode();
  }

  std::string location_;
  std::unique_ptr<Store> store_;
  DeltaLog log_;
  DeltaCursor cursor_;
  Reading& reading_;
  ReadingBudget budget_{max_delta_commits};
  bool is_new_log_{};  // Until its first commit is taken.
  std::optional<DeltaMetadata> first_metadata_;
  TextMap earlier_columns_;
};

}  // namespace

void read_delta(const ReadRequest& request, Reading& reading) {
  DeltaReader reader(request, reading);
  request.only_probe ? reader.probe() : reader.read();
}

}  // namespace tablecue
