#include "storage/queries/backfills.h"

#include <algorithm>
#include <unordered_set>

#include "base/refusal.h"
#include "base/text.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

// `open` spares reading the runs that are closed.
bool has_unfinished_run(const Reader& reader, const Backfill& backfill, const std::unordered_set<std::string>& open) {
  const auto is_unfinished = [&](const RunKey& key) {
    const auto run = open.contains(key.value) ? find_run(reader, key) : std::nullopt;
    return run && run->unfinished();
  };
  bool has_one = std::ranges::any_of(backfill.runs, is_unfinished);
  scan(reader, keys::derived_runs(backfill.id), [&](std::string_view, std::string_view key) {
    has_one = has_one || is_unfinished(RunKey{std::string(key)});
    return !has_one;
  });
  return has_one;
}

// That of its last run that is its own and is still kept, or failing that of one that it shares.
WallTime time_of_backfill(const Reader& reader, const Backfill& backfill) {
  WallTime time{};
  for (auto key = backfill.runs.rbegin(); key != backfill.runs.rend(); ++key) {
    const auto run = find_run(reader, *key);
    if (run) time = std::max(time, run->created_at);
    if (run && run->backfill == backfill.id) break;
  }
  return time;
}

}  // namespace

Backfill known_backfill(const Reader& reader, const std::string& id) {
  if (const auto bytes = reader.get(keys::backfill(id))) return decode<Backfill>(*bytes);
  if (const auto run = find_run(reader, RunKey{id}))
    return {.id = id, .job_id = run->job_id, .job = run->job, .runs = {run->key}};
  throw not_found("there is no backfill {}", quote(id));
}

BackfillStatus backfill_status(const Reader& reader, const std::string& id, bool may_count_below) {
  const Backfill backfill = known_backfill(reader, id);
  BackfillStatus status{.id = backfill.id,
                        .job = backfill.job,
                        .total = backfill.runs.size(),
                        .reaches_down = backfill.reaches_down && may_count_below};
  const bool is_cancelled = reader.get(keys::backfill_cancel(id)).has_value();
  for (const RunKey& key : backfill.runs) {
    const auto run = find_run(reader, key);
    if (!run) continue;  // Retention has taken it.
    const bool is_left_to_another = is_cancelled && run->backfill != id && run->unfinished();
    ++status.counts[is_left_to_another ? RunState::cancelled : run->state()];
    status.held += run->phase == Phase::held && !is_left_to_another ? 1 : 0;
  }
  if (!status.reaches_down) return status;
  scan_runs(reader, keys::derived_runs(id), Sequence{}, Direction::newer, [&](const Run& run) {
    ++status.total;
    ++status.counts[run.state()];
    return true;
  });
  return status;
}

JobId job_of_backfill(const Reader& reader, const std::string& id) { return known_backfill(reader, id).job_id; }

Page<BackfillEntry> list_backfills(const Reader& reader, JobId job, const PageRequest& request) {
  std::unordered_set<std::string> open;
  scan(reader, keys::prefix(keys::Kind::open_run), [&](std::string_view, std::string_view key) {
    open.emplace(key);
    return true;
  });
  std::vector<BackfillEntry> all;
  scan(reader, keys::prefix(keys::Kind::backfill), [&](std::string_view, std::string_view value) {
    const auto backfill = decode<Backfill>(value);
    if (backfill.job_id != job || backfill.cause != Cause::backfill || backfill.partitions.empty()) return true;
    const auto named = [&](const Partition& end) {
      return backfill.is_of_ticks ? format_time(end.window->end) : end.name;
    };
    all.push_back({backfill.id, named(backfill.partitions.front()), named(backfill.partitions.back()),
                   time_of_backfill(reader, backfill), has_unfinished_run(reader, backfill, open)});
    return true;
  });
  std::ranges::sort(all, std::greater{}, [](const BackfillEntry& entry) {
    return std::tie(entry.is_unfinished, entry.created_at, entry.id);
  });
  const std::size_t first = std::min(offset_in_token(request.token), all.size());
  const std::size_t end = std::min(first + request.limit, all.size());
  Page<BackfillEntry> page{.next_token = end < all.size() ? std::to_string(end) : ""};
  for (std::size_t place = first; place < end; ++place) page.items.push_back(std::move(all[place]));
  return page;
}

}  // namespace tablecue
