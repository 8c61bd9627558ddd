#pragma once
// Which jobs a table wakes. A job hears of the first change after each refresh of its view, and further ones cost it
// nothing. It always hears of a drop, a lost access and a new life.

#include <algorithm>
#include <utility>

#include "rules/table/table.h"

namespace tablecue {

struct TableChanged {
  TableName table{};
  TableView view{};
  std::optional<Version> lowest_data_version{};  // In the record that caused it.
};

struct Interest {
  bool late_commits{};  // It hears of each of these too.
  bool any_record{};    // It hears of the next record of any kind.
};

// What every watcher hears of, if it differs after a record.
struct Standing {
  Health health{};
  Life life{};
  explicit Standing(const Table& table) : health(table.view.health), life(table.view.position.life) {}
  bool operator==(const Standing&) const = default;
};

// `Address` is how the caller reaches a job.
template <class Address>
class Watchers {
 public:
  void refresh(JobId job, Address address, Interest interest) {
    auto watcher = std::ranges::lower_bound(watchers_, job, {}, &Watcher::job);
    if (watcher == watchers_.end() || watcher->job != job) watcher = watchers_.emplace(watcher);
    *watcher = {job, address, interest, true};
    any_awaits_record_ = any_awaits_record_ || interest.any_record;
    any_awaits_change_ = true;
  }

  void remove(JobId job) {
    std::erase_if(watchers_, [&](const Watcher& watcher) { return watcher.job == job; });
  }

  // Calls `wake` with the job and the address of each that must hear of this record.
  void tell(const Table& table, Standing before, const LogRecord& record, auto wake) {
    const bool moved = table.view.position.sequence == record.sequence;
    // History may satisfy a `requires`, but watchers still await their change.
    const bool tells_all = Standing(table) != before || (moved && table.view.has_only_history());
    const bool has_late = std::ranges::count(record.commits, Verdict::late, &LoggedCommit::verdict) > 0;
    const bool has_commits = !record.commits.empty() || table.view.stated == record.sequence;
    if (!tells_all && !(moved && any_awaits_change_) && !has_late && !(has_commits && any_awaits_record_)) return;
    for (Watcher& watcher : watchers_) {
      const bool awaited_record = has_commits && std::exchange(watcher.interest.any_record, false);
      if (tells_all || awaited_record || (moved && watcher.awaits_change) ||
          (has_late && watcher.interest.late_commits))
        wake(watcher.job, watcher.address);
      if (tells_all || moved) watcher.awaits_change = tells_all;
    }
    if (tells_all || moved) any_awaits_change_ = tells_all;
    if (has_commits) any_awaits_record_ = false;
  }

 private:
  struct Watcher {
    JobId job{};
    Address address{};
    Interest interest{};
    bool awaits_change{};
  };

  std::vector<Watcher> watchers_;  // In order of job.
  bool any_awaits_change_{};
  bool any_awaits_record_{};
};

}  // namespace tablecue
