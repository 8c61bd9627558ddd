#pragma once
// Forced runs.

#include "rules/trigger/step.h"

namespace tablecue {

constexpr std::size_t max_backfill_partitions = 10'000;
// Of a reply that lists a backfill's runs.
constexpr std::size_t max_listed_bytes = std::size_t{64} << 20;

struct ForceRequest {
  bool full{};
  std::string token{};  // Random unless `named_by_token`.
  bool named_by_token{};
  std::optional<std::pair<std::string, std::string>> partitions{};  // From and to, both included.
  std::map<std::string, std::vector<std::string>> where{};          // By dimension, the values to run.
  bool reaches_down{};
  bool ignores_missing{};
  bool dry_run{};
  std::optional<RunKey> repeat{};                // The run whose window is taken.
  bool fingerprint{};                            // Over that window, in place of the job itself.
  std::map<TableName, Version> from_versions{};  // Where these tables' ranges start.
  bool skips{};                                  // It passes over all that is pending, and starts nothing.
  bool lists_runs{true};                         // Those of a backfill.
};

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
  // Null at the end of `span_`.
  std::optional<Partition> next_in_span(const Job& job);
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
  std::vector<std::string> series_{""};  // Each date is planned for each of these,
  std::size_t next_series_{};            // and this one comes next.
  bool exists_{};                        // The runs were made for an earlier request.
  bool is_resumed_{};
  bool is_abandoned_{};
  std::size_t made_{};
  std::optional<std::string> skipped_until_;
  Forced forced_;
};

}  // namespace tablecue
