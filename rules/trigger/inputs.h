#pragma once
// What a job knows of its tables.

#include <map>
#include <set>

#include "rules/table/table.h"

namespace tablecue {

// For expect_every_seconds.
struct Expected {
  std::optional<Instant> since{};  // When the watch began, or the job last succeeded.
  bool is_late{};
};

// A job's place in one table. It is kept when the table leaves the job, so that ranges go on if it comes back.
struct Cursor {
  bool joined{};                   // The job watches the table, and has learnt where it stood when the watch began.
  Sequence seen{};                 // Changes up to here do not count toward the condition.
  std::optional<Position> done{};  // Where the next range starts.
  // For start_from: now. Until a run has fixed the start, it lies just before the lowest version that has come.
  bool opening{};
  std::optional<Version> first_version{};
  bool alerted{};  // The table is dropped or out of reach, and an alert has said so.
  Expected expectation{};
  UnknownFields unknown{};
};

// How far a job has succeeded on a table, or on one partition of it.
struct Pass {
  Position position{};
  Sequence record{};
  std::optional<WallTime> commit_timestamp{};
  Instant at{};
};

// Only the cursor is stored. The rest comes from the definition and from the table.
struct Input {
  struct Gated {
    std::vector<std::pair<JobId, const Gate*>> gates{};
    TableView head{};  // Without partitions, `view` is only what has passed of it.
  };

  Cursor cursor{};
  TableView view{};
  Boxed<Gated> gated{};
  Duration expect_every{};
  Instant deadline{};  // Its place in Inputs::deadlines.
  bool watched{};
  bool required{};
  bool starts_now{};
  bool has_snapshots{};
  bool has_files{};
  bool has_values{};
  bool is_stale{};  // The table has told of a change, and tells of no more until the view is refreshed.

  bool in_use() const { return watched || required; }
  bool changed() const { return watched && cursor.joined && view.last_change() > cursor.seen; }
  bool is_failing() const { return in_use() && view.health != Health::ok; }
  bool lacks_data() const { return required && !view.position.has_data(); }
};

// The inputs with their totals, so that no step has to go through them all.
class Inputs {
 public:
  using Item = std::pair<const TableName, Input>;

  // Whatever the totals depend on changes only within `edit`, or else `recount` follows.
  std::map<TableName, Input> items{};
  std::vector<Item*> stale{};
  std::vector<Item*> unchecked{};                              // Their health and lateness may have changed.
  Boxed<std::set<std::pair<Instant, TableName>>> deadlines{};  // For those that are expected, and not late.

  template <class Edit>
  void edit(Input& input, Edit apply) {
    const bool had_changed = input.changed();
    const Instant before = input.view.changed_at;
    count(input, -1);
    apply(input);
    count(input, 1);
    if (had_changed && (!input.changed() || input.view.changed_at < before)) is_last_change_known_ = false;
  }
  void recount();

  bool has_changed() const { return changed_ > 0; }
  bool is_failing() const { return failing_ > 0; }
  bool lacks_data() const { return without_data_ > 0; }
  std::optional<Instant> last_change() const;

 private:
  void count(const Input& input, int sign);

  int changed_{};
  int failing_{};
  int without_data_{};
  mutable bool is_last_change_known_{true};
  mutable Instant last_change_{};
};

}  // namespace tablecue
