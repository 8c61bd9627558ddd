#include "tests/simulation/cluster_audit.h"

#include <boost/json/parse.hpp>
#include <fmt/core.h>

#include "app/config/load.h"
#include "rules/calendar/zone.h"

namespace tablecue::simulation {
namespace {

std::int64_t seconds_of(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

}  // namespace

Config ClusterJobs::config() const {
  return load_config_text(
      fmt::format(R"(
limits: {{max_running_commands: {}}}
tables: {{a: {{}}, b: {{}}}}
pools: {{p: {{slots: {}}}}}
jobs:
  plain:
    trigger: {{table_update: {{table_names: [a]}}}}
    run: {{command: [x]}}
    pool: p
    max_retries: 1
    min_retry_interval_millis: {}
  quiet:
    trigger: {{table_update: {{table_names: [b], wait_after_last_change_seconds: {}}}}}
    run: {{command: [x]}}
    pool: p
    idempotent: true
  daily:
    trigger: {{table_update: {{table_names: [a], partition_by: day}}}}
    run: {{command: [x]}}
    pool: p
    max_concurrent_runs: {}
  call:
    trigger: {{table_update: {{table_names: [a, b]}}}}
    run: {{http: {{url: "http://target/"}}}}
  ticker:
    trigger: {{schedule: {{every_seconds: {}}}}}
    run: {{command: [x]}}
)",
                  max_running_commands, pool_slots, std::chrono::milliseconds(retry_interval).count(),
                  quiet_time.count(), days_at_once, tick_period.count()),
      "/tablecue.yaml", {});
}

std::string SentCommit::day() const { return fmt::format("2025-03-0{}", 1 + (version % 3)); }

bool ClusterAudit::on_sent(const SentCommit& commit, WallTime now) {
  first_sent_.emplace(commit, now);
  return acknowledged_.contains(commit);
}

void ClusterAudit::on_acknowledged(const SentCommit& commit, bool was_acknowledged, const Tally& tally) {
  REQUIRE(!was_acknowledged || tally.accepted == 0 || has_lost_writes_,
          "version {} of {} was acknowledged, and is news again", commit.version, commit.table);
  acknowledged_.insert(commit);
  ++report_.commits_acknowledged;
}

ClusterAudit::Start ClusterAudit::start_of(const Attempt& attempt) {
  const boost::json::value run = boost::json::parse(attempt.document);
  Start start{.job = attempt.job};
  if (const auto* const partition = run.at("partition").if_string()) start.partition = *partition;
  for (const auto& [table, range] : run.at("tables").as_object())
    start.spans[table] = {range.at("from_version").as_int64(), range.at("version").as_int64()};
  const auto edge = [&](const char* name) {
    return seconds_of(read_time(run.at("window").at(name).as_string().c_str()).value());
  };
  if (start.job == "ticker") start.spans[""] = {edge("start"), edge("end")};
  return start;
}

void ClusterAudit::on_start(const Attempt& attempt, WallTime now) {
  Start start = start_of(attempt);
  report_.runs += attempt.id.attempt == 1 && !starts_.contains(attempt.id) ? 1 : 0;
  if (has_lost_writes_) {
    starts_[attempt.id] = std::move(start);
    return;
  }
  if (start.job == "call") {
    REQUIRE(bodies_.emplace(attempt.idempotency_key, attempt.document).first->second == attempt.document,
            "{} was resent with another body", attempt.id.key);
  } else {
    check_command(attempt.id, start, now);
    check_slots(start);
  }
  starts_.emplace(attempt.id, std::move(start));
}

void ClusterAudit::check_command(const AttemptId& id, const Start& start, WallTime now) const {
  REQUIRE(!starts_.contains(id), "{} started twice", id.key);
  if (const auto before = starts_.find({id.key, id.attempt - 1}); before != starts_.end()) {
    const RunState state = before->second.state;
    REQUIRE(state != RunState::running && state != RunState::succeeded, "{} was tried again, though it is {}", id.key,
            name_of(state));
    REQUIRE(start.job != "plain" || retried_by_hand_.contains(id.key) ||
                now >= before->second.ended_at + ClusterJobs::retry_interval,
            "{} was retried early", id.key);
  }
  if (start.job == "daily") return;
  const auto [from, to] = start.spans.begin()->second;
  const auto done = done_up_to_.find(start.job);
  REQUIRE(done == done_up_to_.end() || from == done->second, "{} of {} starts after {}, but the work is done up to {}",
          id.key, start.job, from, done->second);
  REQUIRE(start.job != "ticker" || to <= seconds_of(now), "the tick of {} came early", id.key);
  REQUIRE(start.job != "quiet" || now >= first_sent_.at({"b", to}) + ClusterJobs::quiet_time, "{} fired early", id.key);
}

void ClusterAudit::check_slots(const Start& start) const {
  std::size_t of_job = 0;
  std::size_t in_pool = 0;
  for (const auto& [id, other] : starts_) {
    if (other.state != RunState::running) continue;
    of_job += other.job == start.job ? 1 : 0;
    in_pool += other.job != "call" && other.job != "ticker" ? 1 : 0;
  }
  REQUIRE(of_job < (start.job == "daily" ? jobs_.days_at_once : 1), "job {} is over its slots", start.job);
  REQUIRE(start.job == "ticker" || in_pool < jobs_.pool_slots, "job {} takes the pool over its slots", start.job);
}

void ClusterAudit::on_end(const AttemptId& id, RunState state, WallTime now) {
  if (!starts_.contains(id)) return;  // It was cancelled before it began.
  Start& start = starts_.at(id);
  // Two nodes may have sent one request.
  if (start.state != RunState::succeeded) start.state = state;
  start.ended_at = now;
  if (state != RunState::succeeded) return;
  // A command whose start the database has lost may end after a later one.
  const auto to = start.spans.begin()->second.to;
  auto& done = done_up_to_.try_emplace(start.job, to).first->second;
  done = has_lost_writes_ ? std::max(done, to) : to;
}

void ClusterAudit::on_lost_writes() {
  has_lost_writes_ = true;
  acknowledged_.clear();
}

std::optional<RunState> ClusterAudit::state_of(const AttemptId& id) const {
  const auto found = starts_.find(id);
  return found == starts_.end() ? std::nullopt : std::optional(found->second.state);
}

void ClusterAudit::check_all_done(WallTime now) const {
  for (const SentCommit& commit : acknowledged_) {
    for (const std::string job : {"call", commit.table == "a" ? "plain" : "quiet", "daily"}) {
      if (job == "daily" && commit.table != "a") continue;
      const auto covers_it = [&](const auto& item) {
        const Start& start = item.second;
        if (start.job != job || start.state != RunState::succeeded) return false;
        const auto [from, to] = start.spans.at(commit.table);
        return from < commit.version && commit.version <= to && (job != "daily" || start.partition == commit.day());
      };
      REQUIRE(std::ranges::any_of(starts_, covers_it), "job {} never processed version {} of {}", job, commit.version,
              commit.table);
    }
  }
  REQUIRE(done_up_to_.contains("ticker") && done_up_to_.at("ticker") > seconds_of(now - ClusterJobs::tick_period),
          "the last tick never ran");
}

}  // namespace tablecue::simulation
