// Lists a folder of plain files from end to end, in as many readings as it takes, and gives those that are new.

#include <algorithm>
#include <set>

#include "base/text.h"
#include "connectors/feeds/object_names.h"
#include "connectors/formats/formats.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/store.h"

namespace tablecue {
namespace {

constexpr std::size_t max_files_read = 1000;
constexpr std::size_t max_reading_files = 10'000;
// A local file counts once it has not changed for this long.
constexpr Duration quiet_time = std::chrono::seconds(1);
// Markers above partition folders whose times the cursor keeps. Any other stands for all the files under it.
constexpr std::size_t max_remembered_markers = 32;
constexpr std::size_t max_files_under_marker = 1'000'000;

class FilesReader {
 public:
  FilesReader(const ReadRequest& request, Reading& reading)
      : request_(request),
        table_(*request.table),
        store_(open_store(table_, table_.location, request.stop)),
        reading_(reading) {
    TextMap fields = fields_of_cursor(request.cursor, "files");
    after_ = fields["after"];
    marker_times_ = decode_fields(fields["markers"]);
  }

  void probe() { store_->list({}); }

  void read() {
    ListQuery query{.after = after_, .recursive = true};
    for (std::size_t seen = 0; seen < max_reading_files;) {
      const Listing listing = store_->list(query);
      const std::set<std::string> changing = changing_files(query, listing);
      for (const StoredFile& file : listing.files) {
        if (!changing.contains(file.name) && !take(file)) return finish(true);
        after_ = file.name;
      }
      if (!turn_page(query, listing)) return finish(false);
      seen += listing.files.size();
    }
    finish(true);
  }

 private:
  std::optional<Commit> new_commit(const StoredFile& file) const {
    // Markers are empty, so one ETag would serve every writing of them.
    auto commit = commit_of_file(table_, file.name, table_.marker.empty() ? file.tag : file.writing());
    if (commit && request_.is_known && request_.is_known(commit->id)) commit.reset();
    return commit;
  }

  // Those that are written to within the quiet time. They are left for a later poll.
  std::set<std::string> changing_files(const ListQuery& query, const Listing& listing) {
    if (!store_->shows_partial_files()) return {};
    bool waited = false;
    for (const StoredFile& file : listing.files) {
      // Older files need no second look-up of their id.
      if (file.modified < began_ - quiet_time || !new_commit(file)) continue;
      wait_until_aged(file, quiet_time, request_.stop);
      waited = true;
    }
    if (!waited) return {};
    TextMap tags;
    for (StoredFile& file : store_->list(query).files) tags[file.name] = std::move(file.tag);
    std::set<std::string> changing;
    for (const StoredFile& file : listing.files) {
      if (tags[file.name] != file.tag) changing.insert(file.name);
    }
    return changing;
  }

  // False if the reading has no room for it.
  bool take(const StoredFile& file) {
    auto commit = new_commit(file);
    if (!commit) return true;
    if (budget_.is_spent(reading_)) return false;
    commit->timestamp = file.modified;
    if (!table_.marker.empty()) add_partitions_under(file, *commit);
    reading_.commits.push_back(std::move(*commit));
    after_ = file.name;
    reading_.cursor = cursor();
    return true;
  }

  // Spark puts one marker above all the partition folders that it has written to.
  void add_partitions_under(const StoredFile& marker, Commit& commit) {
    wait_until_aged(marker, quiet_time, request_.stop);  // Until no more files can get the marker's own time.
    TableSpec unmarked = table_;
    unmarked.marker.clear();
    ListQuery query{.folder = marker.name.substr(0, marker.name.rfind('/') + 1), .recursive = true};
    const std::string key = fingerprint(query.folder);
    const auto last_marker = marker_times_.contains(key) ? to_number(marker_times_[key]) : std::nullopt;
    std::set<PartitionValues> all;
    std::set<PartitionValues> recent;
    std::size_t seen = 0;
    for (bool more = true; more;) {
      const Listing listing = store_->list(query);
      for (const StoredFile& file : listing.files) {
        const auto data = commit_of_file(unmarked, query.folder + file.name, file.tag);
        if (!data || file.modified > marker.modified) continue;
        all.insert(data->partitions.begin(), data->partitions.end());
        if (file.modified.time_since_epoch().count() <= last_marker) continue;
        recent.insert(data->partitions.begin(), data->partitions.end());
      }
      seen += listing.files.size();
      if (seen > max_files_under_marker || all.size() > max_commit_partitions) {
        note_gap(reading_, "A marker has too many files under it to list their partitions.");
        return;
      }
      more = turn_page(query, listing);
    }
    if (all.empty() || std::ranges::equal(all, commit.partitions)) return;
    // Files that are moved into place keep their earlier times.
    const std::set<PartitionValues>& changed = recent.empty() ? all : recent;
    commit.partitions.assign(changed.begin(), changed.end());
    marker_times_[key] = std::to_string(marker.modified.time_since_epoch().count());
    if (marker_times_.size() > max_remembered_markers) {
      marker_times_.erase(std::ranges::min_element(marker_times_, {}, &TextMap::value_type::second));
    }
  }

  std::string cursor() const {
    return encode_fields({{"format", "files"}, {"after", after_}, {"markers", encode_fields(marker_times_)}});
  }

  void finish(bool has_more) {
    if (!has_more) after_.clear();
    reading_.has_more = has_more;
    reading_.cursor = cursor();
    std::ranges::stable_sort(reading_.commits, {}, &Commit::timestamp);
  }

  const ReadRequest& request_;
  const TableSpec& table_;
  std::unique_ptr<Store> store_;
  Reading& reading_;
  ReadingBudget budget_{max_files_read};
  WallTime began_{std::chrono::floor<Duration>(std::chrono::system_clock::now())};
  std::string after_;  // Where this pass over the folder has got to.
  TextMap marker_times_;
};

}  // namespace

void read_files(const ReadRequest& request, Reading& reading) {
  FilesReader reader(request, reading);
  request.only_probe ? reader.probe() : reader.read();
}

}  // namespace tablecue
