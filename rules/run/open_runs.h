#pragma once

#include <array>
#include <map>
#include <tuple>

#include "rules/run/run.h"

namespace tablecue {

// A job's runs that are not closed, by key and in the lists that rules choose from. Only `all` costs more than the
// logarithm of their number. A job with none takes one pointer.
class OpenRuns {
 public:
  // Each is oldest first, after its label or time if it has one.
  enum class List : std::uint8_t {
    unfinished,
    under_way,  // Unfinished, and not in line.
    with_slot,
    yielding,         // It awaits a permit, behind all live work.
    timed,            // By when a retry is due, or a parked run is to be tried again.
    retried,          // Queued for a later attempt.
    forced,           // Queued for its first, and neither in line nor a past tick.
    past_ticks,       // A backfill's, queued.
    by_past_tick,     // All of a backfill's, by the tick.
    in_line,          // Queued, and not parked.
    in_line_by_name,  // The same, labelled with the partition.
    held,
    unknown,
    unknown_unparked,
    failed,
    failing,   // Failed, or it follows a failure.
    retrying,  // Unfinished after a try that did not work.
    cancelled,
    uncovered,
    to_fold,               // Uncovered, and for the job's next run to take over.
    unresolved,            // Uncovered, and no operator has ruled on it.
    unresolved_whole,      // Those of them without a partition,
    unresolved_partition,  // and those labelled with one.
    holds_series,          // Labelled with it: those of unresolved_partition and under_way that have one.
    of_partition,          // All, labelled with the partition.
    to_cancel,             // Labelled with the backfill: those that its cancel would change.
    of_request             // Unfinished, and labelled with what was asked for, unless a token names it.
  };
  // The labels in `of_request` of runs that were forced alone.
  static std::string_view request_for(bool full) { return full ? "full" : "next"; }

  // Null if it is closed or absent. A pointer lasts until drop_closed.
  Run* find(const RunKey& key) const;
  // The run's partition never changes from here on.
  Run& add(Run run);
  // Follows every change to a run, and ends its parking.
  void update(const Run& run) { relist(run.key, false, run.retry_at); }
  // Before a change to its backfill or request, which `update` must follow.
  void unlist(const Run& run) { relist(run.key, false, {}, false); }
  void drop_closed();

  // A run that cannot go on is parked until what it waits for changes, so that no step looks at it in vain.
  void park(const Run& run, std::optional<Instant> until = {}) { relist(run.key, true, until); }
  void unpark(std::string_view partition);
  void unpark_all();

  bool empty() const { return !index_; }
  std::size_t count(List list) const { return index_ ? index_->counts.at(static_cast<std::size_t>(list)) : 0; }
  // These give null if there is none.
  Run* first(List list) const;
  Run* last(List list, std::string_view label) const;
  Run* first(List list, std::string_view label) const;
  std::optional<Instant> first_time() const;
  std::vector<Run*> all(List list, std::optional<std::string_view> label = {}, std::size_t limit = SIZE_MAX) const;
  std::vector<Run*> of_past_tick(WallTime tick) const;

 private:
  static constexpr std::size_t list_count = static_cast<std::size_t>(List::of_request) + 1;
  using Place = std::tuple<List, std::string_view, Instant, Sequence>;
  struct Entry {
    Run run{};
    std::uint32_t lists{};
    Instant time{};
    bool is_parked{};
  };
  struct Index {
    std::map<RunKey, Entry> entries{};
    std::map<Place, Run*> places{};
    std::array<std::size_t, list_count> counts{};
    std::vector<RunKey> closed{};
  };

  void relist(const RunKey& key, bool is_parked, std::optional<Instant> time, bool is_listed = true);

  std::unique_ptr<Index> index_;
};

}  // namespace tablecue
