// Lists a folder of plain files from end to end, in as many readings as it takes, and gives those that are new.

#include <algorithm>
#include <set>

#include "base/text.h"
#include "connectors/feeds/object_names.h"
#include "connectors/formats/formats.h"
#include "connectors/formats/partitions.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/store.h"
#include "rules/table/file_paths.h"

namespace tablecue {
namespace {

constexpr std::size_t max_files_read = 1000;
constexpr std::size_t max_files_listed = 10'000;
// A local file counts once it has not changed for this long.
constexpr Duration quiet_time = std::chrono::seconds(1);
// A marker over more new files is several commits.
constexpr std::size_t max_files_of_a_marker = 100'000;

struct FilesCursor {
  // Of a pass over the folder.
  enum class Pass {
    upgrading,  // Format 1 kept only the ids of the commits. This one gives the files that they stand for.
    first,
    later
  };

  Pass pass{};
  std::string after{};              // Where this pass has got to.
  std::optional<WallTime> began{};  // Of the first pass, by the store's clock.
  TextMap marker_times{};           // From format 1: for some folders, when their marker was last read.

  static FilesCursor decode(std::string_view text) {
    const CursorFields fields(text, "files");
    if (fields.empty()) return {.pass = Pass::first};
    const auto pass = to_number(fields["pass"]);
    const auto began = to_number(fields["began"]);
    return {.pass = static_cast<Pass>(pass.value_or(0)),
            .after = pass ? fields["after"] : "",
            .began = began ? std::optional(WallTime{Duration{*began}}) : std::nullopt,
            .marker_times = decode_fields(fields["markers"])};
  }

  std::string encode() const {
    return encode_fields({{"format", "files"},
                          {"pass", std::to_string(static_cast<int>(pass))},
                          {"after", after},
                          {"began", began ? std::to_string(began->time_since_epoch().count()) : ""},
                          {"markers", encode_fields(marker_times)}});
  }
};

class FilesReader {
  using Pass = FilesCursor::Pass;

 public:
  FilesReader(const ReadRequest& request, Reading& reading) : request_(request), reading_(reading) {}

  void check() {
    std::set<std::string> columns;
    for (const StoredFile& file : store_->list({.recursive = true}).files) {
      if (!is_data_file(table_, file.name)) continue;
      for (const auto& [column, value] : partition_of_path(file.name)) columns.insert(column);
      reading_.columns.emplace(columns.begin(), columns.end());
    }
  }

  // Returns false if the rest of the pass is for another reading.
  bool read() {
    if (request_.cursor.empty() && !forget_partitions()) return false;
    const auto* const carried = std::any_cast<ListQuery>(&request_.carried);
    ListQuery query = carried != nullptr ? *carried : ListQuery{.after = cursor_.after, .recursive = true};
    for (std::size_t listed = 0; listed < max_files_listed && !budget_.is_spent(reading_);) {
      const Listing listing = store_->list(query);
      const std::set<std::string> changing = changing_files(query, listing);
      for (const StoredFile& file : listing.files) {
        if (file.name <= cursor_.after) continue;
        if (!changing.contains(file.name) && !take(file)) return pause(std::move(query));
        cursor_.after = file.name;
      }
      if (cursor_.pass == Pass::first && !cursor_.began) cursor_.began = listing.time;
      if (!turn_page(query, listing)) return end_pass(listed > 0);
      listed += listing.files.size();
    }
    return pause(std::move(query));
  }

 private:
  // Those of the log or the life before. False if there were any, since then there may be more.
  bool forget_partitions() {
    for (KnownPartitions page = request_.known->partitions_after("");
         !page.empty() && reading_.partitions.size() < max_reading_partitions;
         page = request_.known->partitions_after(page.rbegin()->first)) {
      for (const auto& [key, partition] : page) reading_.partitions.try_emplace(key);
    }
    return reading_.partitions.empty();
  }

  bool pause(ListQuery query) {
    reading_.carried = std::move(query);
    reading_.cursor = cursor_.encode();
    return false;
  }

  bool end_pass(bool has_turned_a_page) {
    reading_.states_partitions = cursor_.pass != Pass::later;
    reading_.read_again = cursor_.pass == Pass::first && (has_turned_a_page || !request_.cursor.empty());
    reading_.cursor = FilesCursor{.pass = Pass::later}.encode();
    return true;
  }

  std::optional<Commit> commit_of(const StoredFile& file) const {
    // Markers are empty, so one ETag would serve every writing of them.
    return commit_of_file(table_, file.name, table_.marker.empty() ? file.tag : file.writing(), file.size);
  }

  // Those that are written to within the quiet time. They are left for a later poll.
  std::set<std::string> changing_files(const ListQuery& query, const Listing& listing) {
    if (!store_->shows_partial_files()) return {};
    bool waited = false;
    for (const StoredFile& file : listing.files) {
      if (file.modified < listing.time - quiet_time) continue;
      const auto commit = commit_of(file);
      if (!commit || request_.known->has_id(commit->id)) continue;
      wait_until_aged(file, quiet_time, request_.stop);
      waited = true;
    }
    if (!waited) return {};
    TextMap tags;
    for (StoredFile& file : store_->list(query).files) tags[file.name] = std::move(file.tag);
    std::set<std::string> changing;
    for (const StoredFile& file : listing.files) {
      // New files may have pushed it to the next page.
      if (tags.contains(file.name) ? tags[file.name] != file.tag : file.modified >= listing.time - quiet_time)
        changing.insert(file.name);
    }
    return changing;
  }

  // False if the reading has no room for all of it.
  bool take(const StoredFile& file) {
    auto commit = commit_of(file);
    if (!commit) return true;
    const bool is_known = request_.known->has_id(commit->id);
    if (is_known && cursor_.pass != Pass::upgrading) return true;
    // What came after the first read began is no history.
    if (cursor_.began && file.arrived >= *cursor_.began) return true;
    if (budget_.is_spent(reading_)) return false;
    commit->timestamp = file.modified;
    const bool is_whole = table_.marker.empty() || add_files_under(file, *commit);
    for (const DataFile& data : commit->files) note_partition(data);
    if (is_known) {
      std::ranges::move(commit->files, std::back_inserter(reading_.old_files));
    } else {
      if (!is_whole) commit->id = id_of_file(commit->files.front().path, commit->id);
      reading_.commits.push_back(*std::move(commit));
    }
    if (is_whole) cursor_.after = file.name;
    reading_.cursor = cursor_.encode();
    return is_whole;
  }

  // Spark puts one marker above all the partition folders that it has written to, and moves in files of any age. So a
  // marker stands for those under it that no marker has stood for. False if more of them are left.
  bool add_files_under(const StoredFile& marker, Commit& commit) {
    ListQuery query{.folder = marker.name.substr(0, marker.name.rfind('/') + 1), .recursive = true};
    const auto last_marker = cursor_.marker_times.find(fingerprint(query.folder));
    const auto read_until = last_marker == cursor_.marker_times.end() ? std::nullopt : to_number(last_marker->second);
    std::vector<std::string> ids;
    std::vector<DataFile> old_files;
    std::set<PartitionValues> partitions;
    bool more = true;
    while (more && commit.files.size() < max_files_of_a_marker) {
      const Listing listing = store_->list(query);
      for (const StoredFile& file : listing.files) {
        DataFile data{query.folder + file.name, file.size};
        if (file.modified > marker.modified || !is_data_file(table_, data.path)) continue;
        std::string id = id_of_file(data.path, file.writing());
        if (taken_ids_.contains(id) || request_.known->has_id(id)) continue;
        ids.push_back(std::move(id));
        if (file.modified.time_since_epoch().count() <= read_until) {
          old_files.push_back(std::move(data));
          continue;
        }
        partitions.insert(partition_of_path(data.path));
        commit.files.push_back(std::move(data));
      }
      more = turn_page(query, listing);
    }
    for (const DataFile& file : old_files) note_partition(file);
    std::ranges::move(old_files, std::back_inserter(reading_.old_files));
    taken_ids_.insert(ids.begin(), ids.end());
    std::ranges::move(ids, std::back_inserter(reading_.file_ids));
    partitions.erase(PartitionValues{});
    if (!partitions.empty()) commit.partitions.assign(partitions.begin(), partitions.end());
    if (commit.files.empty() && commit.partitions.empty())
      commit.partition_problem = "no file under this marker is new";
    return !more;
  }

  void note_partition(const DataFile& file) {
    PartitionValues values = partition_of_path(file.path);
    const std::string key = partition_key(values);
    if (!values.empty() && PartitionLedger::digest_of(key, request_, reading_) == 0)
      reading_.partitions[key] = {1, std::move(values)};
  }

  const ReadRequest& request_;
  Reading& reading_;
  const TableSpec& table_{*request_.table};
  std::unique_ptr<Store> store_{open_store(table_.stores.get(), table_.location, request_)};
  FilesCursor cursor_{FilesCursor::decode(request_.cursor)};
  ReadingBudget budget_{max_files_read};
  std::set<std::string> taken_ids_;
};

}  // namespace

void read_files(const ReadRequest& request, Reading& reading) {
  FilesReader reader(request, reading);
  if (request.only_check) return reader.check();
  reading.has_more = !reader.read();
  std::ranges::stable_sort(reading.commits, {}, &Commit::timestamp);
}

}  // namespace tablecue
