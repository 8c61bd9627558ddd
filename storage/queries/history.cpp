#include "storage/queries/history.h"

#include <algorithm>
#include <charconv>

#include "base/refusal.h"
#include "base/text.h"
#include "rules/partition/partition.h"
#include "rules/run/ranges.h"
#include "storage/queries/receipts.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

using keys::Kind;

// A page ends early once this many items were passed over.
constexpr std::size_t max_skipped = 100'000;

// Where a page starts: a record, an item within it, and for a run, which of its tables.
struct Place {
  Sequence sequence{};
  std::uint64_t item{};
  std::uint64_t table{};

  std::string token() const { return fmt::format("{}-{}-{}", sequence, item, table); }
};

Refusal bad_token(std::string_view token) {
  return {Refusal::Kind::bad_input, fmt::format("page_token {} is not one that this list gave", quote(token))};
}

Place parse_token(const std::string& token, Sequence first) {
  Place place{first};
  if (token.empty()) return place;
  const char* at = token.data();
  const char* const end = at + token.size();
  for (std::uint64_t* const part : {&place.sequence.value, &place.item, &place.table}) {
    at = std::min(std::from_chars(at, end, *part).ptr + 1, end);
  }
  if (place.token() != token) throw bad_token(token);
  return place;
}

template <class Item>
class PageBuilder {
 public:
  explicit PageBuilder(const PageRequest& request) : limit_(request.limit) {}

  // Both return false when the page is over.
  bool add(const Place& place, Item item) {
    if (page_.items.size() == limit_) return end_at(place);
    page_.items.push_back(std::move(item));
    return true;
  }
  bool skip(const Place& place) { return ++skipped_ < max_skipped || end_at(place); }

  bool is_over() const { return !page_.next_token.empty(); }
  Page<Item> take() { return std::move(page_); }

 private:
  bool end_at(const Place& place) {
    page_.next_token = place.token();
    return false;
  }

  std::size_t limit_;
  std::size_t skipped_{};
  Page<Item> page_;
};

template <class Item>
Page<Item> list_numbered(const Reader& reader, Kind kind, const std::function<bool(const Item&)>& fits,
                         const PageRequest& request) {
  PageBuilder<Item> page(request);
  scan_numbered(reader, keys::prefix(kind), parse_token(request.token, newest_sequence).sequence, Direction::older,
                [&](std::string_view key, std::string_view value) {
                  const Place place{Sequence{keys::last_number_of(key)}};
                  auto item = decode<Item>(value);
                  return !fits || fits(item) ? page.add(place, std::move(item)) : page.skip(place);
                });
  return page.take();
}

CommitEntry entry_of(const TableName& table, LogRecord& record, std::size_t item, std::vector<RunKey> runs = {}) {
  return {table,          record.sequence, record.received.wall, record.source, std::move(record.commits[item]),
          std::move(runs)};
}

}  // namespace

std::string token_for_name(std::string_view name) {
  std::string token;
  for (const char byte : name) token += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return token;
}

std::string name_in_token(const std::string& token) {
  std::string name;
  for (std::size_t at = 0; at + 2 <= token.size(); at += 2) {
    unsigned char byte = 0;
    std::from_chars(&token[at], &token[at] + 2, byte, 16);
    name += static_cast<char>(byte);
  }
  if (token_for_name(name) != token) throw bad_token(token);
  return name;
}

std::size_t offset_in_token(const std::string& token) {
  const auto offset = token.empty() ? std::optional<std::uint32_t>(0) : to_number<std::uint32_t>(token);
  if (!offset) throw bad_token(token);
  return *offset;
}

Run known_run(const Reader& reader, const RunKey& key) {
  auto run = find_run(reader, key);
  if (!run) throw not_found("there is no run {}", quote(key.value));
  return with_ranges(reader, *std::move(run));
}

Page<Run> list_runs(const Reader& reader, const RunFilter& filter, const PageRequest& request) {
  const bool open_only =
      filter.state == RunState::queued || filter.state == RunState::running || filter.state == RunState::unknown;
  const std::string index = open_only    ? keys::prefix(Kind::open_run)
                            : filter.job ? keys::prefix(Kind::job_run, *filter.job)
                                         : keys::prefix(Kind::run_order);
  PageBuilder<Run> page(request);
  scan_runs(reader, index, parse_token(request.token, newest_sequence).sequence, Direction::older, [&](Run run) {
    const Place place{run.number};
    const bool fits = run.cause != Cause::fingerprint && filter.job.value_or(run.job_id) == run.job_id &&
                      filter.state.value_or(run.state()) == run.state() && filter.is_visible(run.job_id) &&
                      (!filter.fits || filter.fits(run));
    return fits ? page.add(place, with_ranges(reader, std::move(run))) : page.skip(place);
  });
  return page.take();
}

Page<Alert> list_alerts(const Reader& reader, const PageRequest& request,
                        const std::function<bool(const Alert&)>& fits) {
  return list_numbered(reader, Kind::alert, fits, request);
}

Page<AuditEntry> list_audit(const Reader& reader, const std::function<bool(const AuditEntry&)>& fits,
                            const PageRequest& request) {
  return list_numbered(reader, Kind::audit, fits, request);
}

Page<CommitEntry> commits_of_table(const Reader& reader, const TableName& table, const std::vector<Watcher>& watchers,
                                   const PageRequest& request, const std::function<bool(const LoggedCommit&)>& fits) {
  const Place start = parse_token(request.token, newest_sequence);
  PageBuilder<CommitEntry> builder(request);
  scan_log(reader, table, start.sequence, Direction::older, [&](LogEntry entry) {
    LogRecord& record = entry.record;
    const std::size_t count = record.commits.size();
    for (std::size_t passed = record.sequence == start.sequence ? start.item : 0; passed < count; ++passed) {
      const Place place{record.sequence, passed};
      const std::size_t item = count - 1 - passed;
      const LoggedCommit& logged = record.commits[item];
      const bool is_listed = logged.verdict != Verdict::more_partitions && (!fits || fits(logged));
      if (!(is_listed ? builder.add(place, entry_of(table, record, item)) : builder.skip(place))) return false;
    }
    return true;
  });
  Page<CommitEntry> page = builder.take();
  // The search for runs is bounded, and what a filter leaves may lie far apart.
  if (!page.items.empty()) add_runs(reader, watchers, page.items, fits ? 1 : page.items.size());
  return page;
}

Page<CommitEntry> commits_of_run(const Reader& reader, const Run& run, const PageRequest& request,
                                 const PartitionSpec* partition_by) {
  const Place start = parse_token(request.token, Sequence{});
  PageBuilder<CommitEntry> page(request);
  std::uint64_t tables_passed = 0;
  for (const auto& input : run.tables) {
    const std::uint64_t table_index = tables_passed++;
    const Range& range = input.second;
    if (table_index < start.table || range.from == range.to || page.is_over()) continue;
    const Place from = table_index == start.table ? start : Place{};
    // A late commit may come at any time after the run, so the search ends only when no version is missing.
    scan_log(reader, input.first, std::max(from.sequence, range.from.sequence), Direction::newer, [&](LogEntry entry) {
      LogRecord& record = entry.record;
      for (std::size_t item = record.sequence == from.sequence ? from.item : 0; item < record.commits.size(); ++item) {
        const Place place{record.sequence, item, table_index};
        const bool inside = covers(range, record.commits[item], record.sequence) &&
                            (!run.partition || partition_by == nullptr ||
                             writes_to(*partition_by, input.first, record.commits[item].commit, *run.partition));
        if (!(inside ? page.add(place, entry_of(input.first, record, item, {run.key})) : page.skip(place)))
          return false;
      }
      const auto& spans = entry.table.seen.spans;
      const bool complete = !range.numbered() || std::ranges::any_of(spans, [&](const VersionSet::Span& span) {
        return span.first.value - 1 <= range.from.version.value && span.last >= range.to.version;
      });
      return entry.table.view.position.life <= range.to.life && (record.sequence < range.to.sequence || !complete);
    });
  }
  return page.take();
}

Page<PartitionState> list_partitions(const Reader& reader, JobId job, const PartitionRange& range,
                                     const PageRequest& request) {
  constexpr std::size_t max_searched = 100'000;
  const bool by_window = range.goes_by_window && (range.from.window || range.to.window);
  const auto is_in_range = [&](const Partition& partition) {
    return partition.window && (!range.from.window || partition.window->end > range.from.window->start) &&
           (!range.to.window || partition.window->start < range.to.window->end) &&
           !are_apart(partition.series, range.from.series) && !are_apart(partition.series, range.to.series);
  };
  Page<PartitionState> page;
  // `to` takes in the names that start with it, as a day does its hours.
  const std::string start = request.token.empty()
                                ? keys::after_all(keys::partition(job, by_window ? "" : range.to.name))
                                : keys::partition(job, name_in_token(request.token));
  const auto at = reader.iterate(keys::prefix(Kind::partition, job));
  std::size_t searched = 0;
  for (bool is_there = at->seek_at_or_before(start); is_there; is_there = at->previous()) {
    const std::string_view name = keys::name_after_job(at->key());
    if (!by_window && name < range.from.name) break;
    if (page.items.size() == request.limit || ++searched > max_searched) {
      page.next_token = token_for_name(name);
      break;
    }
    auto state = decode<PartitionState>(at->value());
    if (!by_window || is_in_range(state.partition)) page.items.push_back(std::move(state));
  }
  return page;
}

}  // namespace tablecue
