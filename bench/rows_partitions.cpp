#include <set>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "bench/configured_daemon.h"
#include "bench/measures.h"
#include "bench/progress.h"
#include "bench/rows.h"
#include "connectors/client/fetch.h"
#include "rules/calendar/calendar.h"

namespace tablecue::bench::rows {
namespace {

constexpr std::size_t hours_a_day = 24;
constexpr std::size_t hours_in_ten_years = 87'600;
constexpr std::chrono::seconds patience{30};

// One table and one hourly job, of which every partition has run. Later changes wait, so a commit's cost is its own.
class HourlyJob final : public RequestSource {
 public:
  HourlyJob(const CompareOptions& options, std::size_t hours) : folder_(options.data_dir) {
    const WallTime last = std::chrono::sys_days(std::chrono::year(2026) / 1 / 1);
    for (std::size_t back = 0; back < hours; ++back) {
      hours_.push_back(partition_at({}, Period::hour, last - std::chrono::hours(back)).name);
    }
    write_text(
        folder_.path() / "tablecue.yaml",
        fmt::format(
            "listen: 127.0.0.1:0\ntables: {{t: {{}}}}\njobs:\n  hourly:\n    max_concurrent_runs: 64\n"
            "    trigger: {{table_update: {{table_names: [t], partition_by: hour, min_time_between_triggers: 3600}}}}\n"
            "    run: {{http: {{url: 'http://127.0.0.1:{}/'}}}}\n",
            receiver_.port()));
    daemon_.emplace(
        Program{.arguments = {beside_this_program("tablecue"), "serve", "--config", folder_.path() / "tablecue.yaml"},
                .log = folder_.path() / "daemon.log"});
    url_ = daemon_->wait_for_url();
    send(hours, {.connections = usual_connections, .seconds = 600, .max_requests = hours});
    for (Time give_up = now() + patience; ran_.size() < hours; poller_.run_for(std::chrono::milliseconds(50))) {
      show_progress(fmt::format("running the history: {} of {} hours", ran_.size(), hours));
      if (count_runs() > 0) give_up = now() + patience;
      if (now() > give_up) throw std::runtime_error(fmt::format("the audit failed: only {} hours ran", ran_.size()));
    }
  }

  // The daemon's CPU time for each commit, until the trigger has taken them all. They go to the newest `hours` in turn.
  double micros_per_commit(std::size_t hours, double seconds) {
    const double before = usage().cpu_seconds;
    const std::size_t commits = send(hours, {.connections = usual_connections, .seconds = seconds}).acknowledged;
    const OutboundReply job = fetch({.url = url_ + "/v1/jobs/hourly"});
    const double spent = usage().cpu_seconds - before;
    const auto open = boost::json::parse(job.body).at("open_partitions").to_number<std::size_t>();
    if (count_runs() > 0 || open < std::min({hours, hours_.size(), commits})) {
      throw std::runtime_error(
          fmt::format("the audit failed: {} partitions wait, and {} runs started", open, ran_.size()));
    }
    return 1e6 * spent / static_cast<double>(commits);
  }

  Usage usage() const { return usage_of(daemon_->pid()); }

  void append_body(std::size_t /*connection*/, Time /*due*/, std::string& body) override {
    const std::string& hour = hours_[version_ % std::min(spread_, hours_.size())];
    fmt::format_to(std::back_inserter(body), R"({{"table":"t","version":{},"partitions":[{{"hour":"{}"}}]}})",
                   version_++, hour);
  }

 private:
  LoadResult send(std::size_t hours, const LoadPlan& plan) {
    spread_ = hours;
    const Endpoint endpoint = parse_url(url_);
    return drive(poller_, endpoint, post_head(endpoint, "/v1/commits", ""), *this, plan);
  }

  std::size_t count_runs() {
    const std::vector<Delivery> deliveries = receiver_.take();
    for (const Delivery& delivery : deliveries) {
      const std::string partition(boost::json::parse(delivery.document).at("partition").as_string());
      if (!ran_.insert(partition).second) throw std::runtime_error("the audit failed: " + partition + " ran twice");
    }
    return deliveries.size();
  }

  Scratch folder_;
  Poller poller_;
  Receiver receiver_{poller_, 0};
  std::optional<Child> daemon_;
  std::string url_;
  std::vector<std::string> hours_;  // Newest first.
  std::set<std::string> ran_;
  std::size_t spread_{};
  std::size_t version_{};
};

// A job by region and day, of which every partition of a year has run.
class YearOfValues {
 public:
  YearOfValues(const CompareOptions& options, std::size_t values)
      : daemon_(options, {{.name = "job", .tables = {"t"}, .has_dimension = true}}), values_(values) {
    for (std::size_t day = 0; day < days; ++day) {
      show_progress(fmt::format("running the history: day {} of {}", day, days));
      daemon_.commit({body(day, 0, values)});
      daemon_.await_runs("job", runs_ += values);
    }
  }

  // The daemon's CPU time for a late commit to one value of each day while the job is paused, and then for its run.
  std::pair<double, double> micros_per_commit_and_run() {
    std::vector<std::string> late;
    for (std::size_t day = 0; day < days; ++day) late.push_back(body(day, day % values_, 1));
    daemon_.set_paused("job", true);
    const double before = daemon_.usage_at_rest().cpu_seconds;
    daemon_.commit(late);
    const double between = daemon_.usage_at_rest().cpu_seconds;
    daemon_.set_paused("job", false);
    daemon_.await_runs("job", runs_ += days);
    return {1e6 * (between - before) / days, 1e6 * (daemon_.usage_at_rest().cpu_seconds - between) / days};
  }

 private:
  static constexpr std::size_t days = 365;

  std::string body(std::size_t day, std::size_t first_value, std::size_t count) {
    const WallTime time = std::chrono::sys_days(std::chrono::year(2025) / 1 / 1) + std::chrono::days(day);
    const std::string name = partition_at({}, Period::day, time).name;
    std::vector<std::string> partitions;
    for (std::size_t value = first_value; value < first_value + count; ++value)
      partitions.push_back(fmt::format(R"({{"region":"r{}","day":"{}"}})", value, name));
    return fmt::format(R"({{"table":"t","version":{},"partitions":[{}]}})", version_++, fmt::join(partitions, ","));
  }

  ConfiguredDaemon daemon_;
  std::size_t values_;
  std::size_t version_{};
  std::size_t runs_{};
};

}  // namespace

RowResult partitions(const CompareOptions& options) {
  HourlyJob years(options, hours_in_ten_years);
  HourlyJob day(options, hours_a_day);
  const auto compare = [&](std::size_t hours) {
    return interleave(options, {{"ten years", [&] { return years.micros_per_commit(hours, options.seconds); }},
                                {"one day", [&] { return day.micros_per_commit(hours, options.seconds); }}});
  };
  const auto newest = compare(hours_a_day);
  const auto any = compare(hours_in_ten_years);
  return {
      {{"ten years of hourly partitions: CPU for a commit to the last day", "us", newest[0], newest[1], at_most(1.5)},
       {"the same, for late data to each hour in turn", "us", any[0], any[1]}}};
}

RowResult dimensions(const CompareOptions& options) {
  YearOfValues many(options, 1000);
  YearOfValues one(options, 1);
  std::array<Side, 2> runs{Side{"1,000 values"}, Side{"one value"}};
  const auto measure = [](YearOfValues& job, Side& run) {
    const auto [commit_micros, run_micros] = job.micros_per_commit_and_run();
    run.repeats.push_back(run_micros);
    return commit_micros;
  };
  const auto commits = interleave(options, {{runs[0].name, [&] { return measure(many, runs[0]); }},
                                            {runs[1].name, [&] { return measure(one, runs[1]); }}});
  return {{{"a year of days by 1,000 values: CPU for a commit", "us", commits[0], commits[1], at_most(1.5)},
           {"the same: CPU for a run", "us", runs[0], runs[1], at_most(1.5)}}};
}

}  // namespace tablecue::bench::rows
