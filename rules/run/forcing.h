#pragma once
// Backfills, and the way in for every other request to force a job.

#include "rules/run/forced_run.h"
#include "rules/run/skipping.h"
#include "rules/trigger/step.h"

namespace tablecue {

// Of a reply that lists a backfill's runs.
constexpr std::size_t max_listed_bytes = std::size_t{64} << 20;

struct Forced {
  std::string id{};  // A backfill's, or the key of the one run. Empty, as are the keys, for a dry run without a token.
  std::size_t total{};
  std::size_t held{};
  std::optional<std::vector<Run>> runs{};
  Ranges ranges{};  // Of the runs that have none of their own.
};

// One request, which takes as many steps as its size needs. No other event may come between them.
class Forcing {
 public:
  explicit Forcing(ForceRequest request) : request_(std::move(request)) {}
  // Goes on with the backfill that a crash cut short, if there is one. After a restore, the rest is cancelled.
  Forcing(const Step& step, bool is_restored);

  // True when it is done. It needs complete views. A Refusal comes before anything is changed.
  bool advance(Step& step);
  // Once the job has settled.
  Forced result(const Job& job) &&;

 private:
  enum class Stage { begin, plan, make };

  void begin(const Step& step);
  void begin_range(const Step& step);
  void begin_ticks(const Step& step);
  void find_present_series(const Job& job, WallTime end);
  std::optional<Partition> next_in_span(const Job& job);
  const Run* waiting_run(const Job& job, const Partition& partition) const;
  bool plan(Step& step);
  std::string options_of_request() const;
  void decide(Step& step);
  Run backfill_run(Step& step, const Partition& partition) const;
  void share(Step& step, Run& run) const;
  bool make(Step& step);

  ForceRequest request_;
  Stage stage_{};
  Backfill backfill_;
  Window span_;  // What is left to plan of a range of dates.
  Period period_{};
  std::vector<std::string> series_{""};
  std::optional<WallTime> first_seen_{};  // From then on, a value is left out of the dates before its own first.
  std::vector<std::string> present_;      // The series that are planned for each date that ends by `present_until_`.
  WallTime present_until_{WallTime::min()};
  std::size_t next_series_{};  // In `present_`.
  bool exists_{};              // The runs were made for an earlier request.
  bool is_resumed_{};
  bool is_abandoned_{};
  std::size_t made_{};
  Skipping skipping_;
  Forced forced_;
};

}  // namespace tablecue
