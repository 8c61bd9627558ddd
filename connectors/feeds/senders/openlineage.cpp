// OpenLineage: a run's events add up, and each of its outputs is a commit once it is COMPLETE.

#include <algorithm>

#include "base/text.h"
#include "connectors/feeds/ids.h"
#include "connectors/feeds/lineage_datasets.h"
#include "connectors/feeds/lineage_run.h"
#include "connectors/feeds/sender.h"
#include "connectors/feeds/values.h"
#include "rules/table/file_paths.h"

namespace tablecue::senders {
namespace {

// A longer number is a snapshot id or a time. As a version it would put the table ahead of all its real commits.
constexpr std::size_t max_version_digits = 9;

// datasetVersion is opaque, and only Delta's is known to rise. Delta is also the format of a table that names none,
// so it takes a location or the event's own word to be sure.
std::optional<Version> version_of(Json dataset, const TableSpec& table) {
  const std::string layer = ascii_lower(dataset.text("/facets/storage/storageLayer"));
  const bool is_delta =
      table.format == TableSpec::Format::delta && (layer.empty() ? !table.known_location().empty() : layer == "delta");
  const std::string_view text = dataset.text("/facets/version/datasetVersion");
  const bool is_small_number = !text.empty() && text.size() <= max_version_digits &&
                               text.find_first_not_of("0123456789") == std::string_view::npos;
  return is_delta && is_small_number ? std::optional(parse_version(text)) : std::nullopt;
}

// The path as far as its last `key=value` folder. A dataset's name does not say whether it ends in a folder.
std::set<std::string> partition_folders(std::string_view path) {
  const std::size_t sign = path.rfind('=');
  if (sign == std::string_view::npos || path.size() > max_name_bytes) return {};
  const std::string_view folders = path.substr(0, path.find('/', sign));
  if (folders.find('*') != std::string_view::npos) return {};
  return {std::string(folders) + "/"};
}

class RunReader {
 public:
  RunReader(Json event, const Locations& locations, FeedResult& result)
      : event_(event),
        type_(ascii_lower(event.text("/eventType"))),
        run_id_(fit_id(std::string(required_text(event, "/run/runId")))),
        locations_(locations),
        result_(result) {}

  void read(SenderMemory* memory) {
    const std::size_t ignored_before = result_.ignored();
    LineageRun run = LineageRun::decoded(memory != nullptr ? memory->recall(run_id_) : "");
    event_.at("/outputs").for_each([&](Json dataset) { result_.attempt([&] { read_output(dataset); }); });
    run.add(std::move(news_));
    run.is_complete = run.is_complete || type_ == "complete";

    // Each event from COMPLETE on gives all the commits again, so the order of arrival and a crash lose none.
    for (const LineageChange& change : run.changes) run.is_complete ? commit(change) : hint(change);
    if (result_.ignored() == ignored_before && (!run.is_complete || run.changes.empty())) {
      result_.unrelated.add(run.changes.empty() ? "an event is of a run that has named no output"
                                                : "an event is of a run that is not COMPLETE");
    }
    // A COMPLETE without outputs is kept too, for the START that it may have overtaken.
    if (memory == nullptr || (run.changes.empty() && !run.is_complete)) return;
    if (run.cut_to_limit() && !run.is_complete) {
      result_.rejected.add(
          fmt::format("the run {} names over {} tables and partitions. The rest count only if its COMPLETE names them",
                      quote(run_id_), max_lineage_entries));
    }
    memory->remember(run_id_, run.encoded());
  }

 private:
  void read_output(Json dataset) {
    const std::string_view name = required_text(dataset, "/name");
    const Json lifecycle = dataset.at("/facets/lifecycleStateChange");
    const std::string operation = valid_utf8(lifecycle.text("/lifecycleStateChange").substr(0, max_name_bytes / 4));
    const std::string change = ascii_lower(operation);
    const std::vector<DatasetMatch> matches = match_dataset(dataset, locations_);
    std::vector<DatasetMatch> former;
    if (change == "rename") former = match_dataset(lifecycle.at("/previousIdentifier"), locations_);
    std::erase_if(former, [](const DatasetMatch& match) { return !match.is_whole; });
    if (matches.empty() && former.empty()) {
      result_.unrelated.add(
          fmt::format("the dataset {} in {} is no declared table", quote(name), quote(dataset.text("/namespace"))));
    }
    const auto has = [](const std::vector<DatasetMatch>& all, const TableSpec* table) {
      return std::ranges::count(all, table, &DatasetMatch::table) > 0;
    };
    for (const DatasetMatch& match : former) {
      if (!has(matches, match.table)) news_.push_back({match.table->name, Event::drop});
    }
    for (const auto& [table, is_whole, path] : matches) {
      if (!is_whole) {
        // Whatever becomes of a part, the table itself is only changed.
        news_.push_back({.table = table->name, .operation = operation, .folders = partition_folders(path)});
      } else if (change == "drop") {
        news_.push_back({table->name, Event::drop});
      } else {
        const bool keeps_table = has(former, table);
        // A table that is made may hold data already, which a create without a version does not say.
        if (change == "create" || (change == "rename" && !keeps_table)) news_.push_back({table->name, Event::create});
        // Before COMPLETE it may be the version that the run began with, and the commit would pass for a duplicate.
        const auto version = type_ == "complete" ? version_of(dataset, *table) : std::nullopt;
        news_.push_back({table->name, Event::commit, version, !keeps_table, operation});
      }
    }
  }

  // Events have no id, and one run may report its end several times, each at its own eventTime.
  void commit(const LineageChange& change) {
    std::string what = change.version ? fmt::format("v{}", *change.version) : "write";
    if (change.event != Event::commit) what = change.event == Event::drop ? "drop" : "create";
    Commit commit{.event = change.event,
                  .version = change.version,
                  .id = event_id("openlineage", {run_id_, what}),
                  .data_change = change.data_change,
                  .operation = change.operation,
                  .timestamp = event_time(event_.text("/eventTime"))};
    for (const std::string& folders : change.folders) {
      if (PartitionValues values = partition_of_path(folders); !values.empty())
        commit.partitions.push_back(std::move(values));
    }
    result_.add({.table = change.table, .commit = std::move(commit)});
  }

  // A streaming job writes while it runs, and one that fails may have written. Only the table's own log can tell.
  void hint(const LineageChange& change) {
    if (type_ == "start" || change.event == Event::create) return;
    for (const TableSpec* table : locations_.tables_named(change.table.value)) {
      if (table->readable) {
        result_.add_hint(*table, event_id("openlineage", {run_id_, "hint", type_, event_.text("/eventTime")}));
      }
    }
  }

  Json event_;
  std::string type_;
  std::string run_id_;
  const Locations& locations_;
  FeedResult& result_;
  std::vector<LineageChange> news_;
};

void read_run_event(Json event, SenderMemory* memory, const Locations& locations, FeedResult& result) {
  if (!event.at("/run").exists() && !event.at("/job").exists() && !event.at("/dataset").exists()) {
    reject("the JSON is no event of OpenLineage: it has no run, job or dataset");
  }
  if (!event.at("/run").exists() && !event.at("/eventType").exists()) {
    result.unrelated.add("an event describes a job or dataset, and no run");
    return;
  }
  RunReader(event, locations, result).read(memory);
}

}  // namespace

void openlineage(const FeedRequest& request, const Locations& locations, FeedResult& result) {
  result.for_each_event(request.body, [&](Json event) { read_run_event(event, request.memory, locations, result); });
}

}  // namespace tablecue::senders
