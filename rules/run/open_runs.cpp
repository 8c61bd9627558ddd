#include "rules/run/open_runs.h"

#include "base/check.h"

namespace tablecue {
namespace {

using List = OpenRuns::List;

std::string_view label_in(List list, const Run& run) {
  switch (list) {
    case List::in_line_by_name:
    case List::unresolved_partition:
    case List::of_partition: return *run.partition;
    case List::holds_series: return run.series;
    case List::to_cancel: return run.backfill;
    case List::of_request: return run.request.empty() ? OpenRuns::request_for(run.full) : std::string_view(run.request);
    default: return {};
  }
}

Instant as_place(WallTime tick) { return Instant(tick.time_since_epoch()); }

// One bit for each list.
std::uint32_t lists_of(const Run& run, bool is_parked, bool is_timed) {
  if (run.closed()) return 0;
  const bool is_queued = run.phase == Phase::queued;
  const bool is_unknown = run.phase == Phase::unknown;
  const bool is_unresolved = run.uncovered() && !run.resolved && !run.is_repeat;
  const bool is_kept_failure = run.keeps_failure && run.phase == Phase::failed && !run.resolved;
  const bool goes_on = run.unfinished() && !run.cancel_requested;
  const bool is_asked_for =
      !run.request.empty() || (!run.partition && run.cause == Cause::manual && !run.named_by_token && !run.is_repeat);
  std::uint32_t lists = 0;
  for (const auto& [list, is_in] :
       {std::pair{List::unfinished, run.unfinished()},
        {List::under_way, run.unfinished() && !run.is_in_line()},
        {List::with_slot, run.holds_slot()},
        {List::yielding, run.phase == Phase::awaiting_permit && run.yields()},
        {List::timed, is_timed},
        {List::retried, is_queued && !run.is_in_line() && run.attempt > 1},
        {List::forced, is_queued && !run.is_in_line() && run.attempt == 1 && !run.is_past_tick()},
        {List::past_ticks, is_queued && run.attempt == 1 && run.is_past_tick()},
        {List::by_past_tick, run.is_past_tick()},
        {List::in_line, is_queued && run.is_in_line() && !is_parked},
        {List::in_line_by_name, is_queued && run.is_in_line() && !is_parked},
        {List::held, run.phase == Phase::held},
        {List::unknown, is_unknown},
        {List::unknown_unparked, is_unknown && !is_parked},
        {List::failed, run.phase == Phase::failed},
        {List::failing, run.phase == Phase::failed || run.follows_failure},
        {List::retrying,
         run.unfinished() && (run.retries > 0 || run.unknown_retries > 0 || !run.remote.trouble.empty())},
        {List::cancelled, run.phase == Phase::cancelled},
        {List::uncovered, run.uncovered()},
        {List::to_fold, run.uncovered() && !run.is_repeat && !is_kept_failure},
        {List::unresolved, is_unresolved},
        {List::unresolved_whole, is_unresolved && !run.partition},
        {List::unresolved_partition, is_unresolved && run.partition},
        {List::holds_series, !run.series.empty() && (is_unresolved || (run.unfinished() && !run.is_in_line()))},
        {List::of_partition, run.partition.has_value()},
        // A restore makes a run unknown even while it stands in line.
        {List::to_cancel,
         !run.backfill.empty() && (goes_on || run.is_in_line()) && !(run.is_derived() && run.origin.has_live_work)},
        {List::of_request, goes_on && is_asked_for}}) {
    lists |= static_cast<std::uint32_t>(is_in) << static_cast<unsigned>(list);
  }
  return lists;
}

}  // namespace

Run* OpenRuns::find(const RunKey& key) const {
  if (!index_) return nullptr;
  const auto found = index_->entries.find(key);
  return found == index_->entries.end() || found->second.run.closed() ? nullptr : &found->second.run;
}

Run& OpenRuns::add(Run run) {
  if (!index_) index_ = std::make_unique<Index>();
  const auto [entry, is_new] = index_->entries.try_emplace(run.key);
  TC_CHECK(is_new);
  update(entry->second.run = std::move(run));
  return entry->second.run;
}

void OpenRuns::relist(const RunKey& key, bool is_parked, std::optional<Instant> time, bool is_listed) {
  Entry& entry = index_->entries.at(key);
  Run& run = entry.run;
  const std::uint32_t lists = is_listed ? lists_of(run, is_parked, time.has_value()) : 0;
  const Instant before = std::exchange(entry.time, time.value_or(Instant{}));
  for (std::size_t bit = 0; bit < list_count; ++bit) {
    const auto list = static_cast<List>(bit);
    const bool was_in = (entry.lists >> bit & 1) != 0;
    const bool is_in = (lists >> bit & 1) != 0;
    if (was_in == is_in && list != List::timed) continue;
    const auto place = [&](Instant at) {
      if (list != List::timed) at = list == List::by_past_tick ? as_place(*run.scheduled_at) : Instant{};
      return Place{list, label_in(list, run), at, run.number};
    };
    if (was_in) index_->counts.at(bit) -= index_->places.erase(place(before));
    if (is_in) index_->counts.at(bit) += index_->places.emplace(place(entry.time), &run).second ? 1 : 0;
  }
  entry.lists = lists;
  entry.is_parked = is_parked;
  if (run.closed()) index_->closed.push_back(key);
}

void OpenRuns::drop_closed() {
  if (!index_) return;
  for (const RunKey& key : std::exchange(index_->closed, {})) index_->entries.erase(key);
  if (index_->entries.empty()) index_.reset();
}

void OpenRuns::unpark(std::string_view partition) {
  for (const Run* const run : all(List::of_partition, partition)) {
    if (index_->entries.at(run->key).is_parked) update(*run);
  }
}

void OpenRuns::unpark_all() {
  if (!index_) return;
  for (const auto& [key, entry] : index_->entries) {
    if (entry.is_parked) update(entry.run);
  }
}

Run* OpenRuns::first(List list) const {
  return count(list) == 0 ? nullptr : index_->places.lower_bound({list, {}, Instant::min(), {}})->second;
}

Run* OpenRuns::first(List list, std::string_view label) const {
  const auto runs = all(list, label, 1);
  return runs.empty() ? nullptr : runs.front();
}

Run* OpenRuns::last(List list, std::string_view label) const {
  if (first(list, label) == nullptr) return nullptr;
  return std::prev(index_->places.lower_bound({list, label, Instant::max(), {}}))->second;
}

std::optional<Instant> OpenRuns::first_time() const {
  const Run* const run = first(List::timed);
  return run == nullptr ? std::nullopt : std::optional(index_->entries.at(run->key).time);
}

std::vector<Run*> OpenRuns::all(List list, std::optional<std::string_view> label, std::size_t limit) const {
  std::vector<Run*> runs;
  if (count(list) == 0) return runs;
  for (auto at = index_->places.lower_bound({list, label.value_or(""), Instant::min(), {}});
       at != index_->places.end() && runs.size() < limit; ++at) {
    if (std::get<List>(at->first) != list || (label && std::get<std::string_view>(at->first) != *label)) break;
    runs.push_back(at->second);
  }
  return runs;
}

std::vector<Run*> OpenRuns::of_past_tick(WallTime tick) const {
  std::vector<Run*> runs;
  if (!index_) return runs;
  const auto first_from = [&](WallTime time) {
    return index_->places.lower_bound({List::by_past_tick, {}, as_place(time), {}});
  };
  for (auto at = first_from(tick), end = first_from(tick + Duration(1)); at != end; ++at) runs.push_back(at->second);
  return runs;
}

}  // namespace tablecue
