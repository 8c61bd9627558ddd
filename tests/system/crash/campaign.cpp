#include "tests/system/crash/campaign.h"

#include <algorithm>
#include <csignal>
#include <set>
#include <thread>

#include <fmt/format.h>

namespace tablecue::testing {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int sender_count = 3;
constexpr std::chrono::microseconds longest_round = std::chrono::milliseconds(200);

Environment crash_at(std::string_view point) { return {{"TABLECUE_CRASH_AT", std::string(point)}}; }

}  // namespace

void Campaign::kill_under_load() {
  const std::chrono::microseconds length(random_() % longest_round.count());
  std::optional<Clock::time_point> end;
  run_round({}, "the round is over", [&] {
    end = end.value_or(Clock::now() + length);
    return Clock::now() >= *end;
  });
}

void Campaign::kill_while_starting() {
  const auto log = daemon_.folder() / "daemon.log";
  Process process({built_path("tablecue"), "serve", "--config", daemon_.config_file()}, {}, log, log);
  std::this_thread::sleep_for(start_time_ * std::uniform_real_distribution()(random_));
  process.signal(SIGKILL);
  require_killed(process.wait());
}

void Campaign::kill_daemon_at(std::string_view point) {
  run_round(crash_at(point), fmt::format("{} fires", point), [&] { return daemon_.process().status().has_value(); });
}

void Campaign::kill_shims_at(std::string_view point) {
  shims_were_killed_ = true;
  bool fired = false;
  run_round(crash_at(point), fmt::format("{} fires", point), [&] {
    rule_on_unknown_runs();
    // Half of the time it goes on, so that both this daemon and the next get to find what a dead shim left.
    fired = contains(daemon_.log(), "its shim was killed");
    return fired && random_() % 2 == 0;
  });
  if (!fired) throw std::runtime_error(fmt::format("the daemon died before {} fired", point));
}

void Campaign::run_round(const Environment& environment, std::string_view what, const std::function<bool()>& is_over) {
  const auto began = Clock::now();
  daemon_.use_program(built_path(environment.empty() ? "tablecue" : "seams/tablecue"));
  // A crash point may fire during recovery.
  if (daemon_.try_start(environment) && senders_.check_memory()) {
    start_time_ = Clock::now() - began;
    std::vector<std::jthread> threads;
    threads.reserve(sender_count);
    for (int sender = 0; sender < sender_count; ++sender) {
      threads.emplace_back([this, seed = random_()](const std::stop_token& stop) { senders_.send_until(stop, seed); });
    }
    wait_until(what, [&] {
      receivers_.call_back();
      return is_over();
    });
    daemon_.process().signal(SIGKILL);
    for (std::jthread& thread : threads) thread.request_stop();
  }
  require_killed(daemon_.process().wait());
}

void Campaign::require_killed(int status) const {
  if (status != 128 + SIGKILL) throw std::runtime_error(fmt::format("the daemon exited {}: {}", status, daemon_.log()));
}

void Campaign::rule_on_unknown_runs() {
  const boost::json::value page = daemon_.get_json("/v1/runs?state=unknown");
  for (const boost::json::value& run : page.at("runs").as_array()) {
    ++unknown_outcomes_;
    const std::string key = run.at("key").as_string().c_str();
    if (receivers_.command_succeeded(key, run.at("attempt").as_int64())) {
      daemon_.post_json(fmt::format("/v1/runs/{}/resolve", key), R"({"state": "succeeded"})");
    } else {
      daemon_.post_json(fmt::format("/v1/runs/{}/retry", key));
    }
  }
}

std::vector<std::string> Campaign::finish(CrashTotals& totals) {
  receivers_.stop_failing();
  daemon_.use_program(built_path("tablecue"));
  daemon_.start();
  if (!senders_.check_memory()) throw std::runtime_error("repeated commits got no 200: " + daemon_.log());
  senders_.resend_all();
  // First with no new commit, which would wake a job that a crash had left asleep.
  std::vector<std::string> faults = settle_and_audit(Coverage::what_is_due);
  if (faults.empty()) {
    senders_.commit_to_every_table();
    faults = settle_and_audit(Coverage::everything);
  }

  std::set<std::pair<std::string, std::int64_t>> attempts;
  for (const Receipt& receipt : evidence().receipts) {
    ++(receipt.by_http ? totals.http_requests : totals.command_starts);
    const bool is_new = attempts.emplace(receipt.key, receipt.attempt).second;
    if (is_new && receipt.attempt > 1) ++totals.retries;
    if (!is_new && receipt.by_http) ++totals.repeated_http_requests;
  }
  totals.acknowledged_commits += senders_.acknowledged_commits();
  totals.resent_requests += senders_.resent_requests();
  totals.dropped_replies += receivers_.dropped_replies();
  totals.callbacks += receivers_.callbacks();
  (shims_were_killed_ ? totals.unknown_after_shim_kills : totals.unknown_after_daemon_kills) += unknown_outcomes_;
  return faults;
}

std::vector<std::string> Campaign::settle_and_audit(Coverage coverage) {
  // Asking a job for its state makes it look at its tables, so that must not be what gets it going.
  const auto owes_nothing = [&] { return audit(evidence(), coverage).empty(); };
  try {
    wait_until("all that is owed has run", [&] {
      receivers_.call_back();
      rule_on_unknown_runs();
      return owes_nothing() && is_at_rest();
    });
  } catch (const std::runtime_error& error) {
    std::vector<std::string> faults = audit(evidence(), coverage);
    faults.emplace_back(error.what());
    return faults;
  }
  return audit(evidence(), coverage);
}

bool Campaign::is_at_rest() const {
  const boost::json::value page = daemon_.get_json("/v1/jobs");
  return std::ranges::all_of(page.at("jobs").as_array(), [](const boost::json::value& job) {
    return job.at("unfinished_runs").as_array().empty() && job.at("due_at").is_null() && job.at("blocked_by").is_null();
  });
}

Evidence Campaign::evidence() const {
  Evidence evidence{.unknown_outcomes = unknown_outcomes_, .shims_were_killed = shims_were_killed_};
  senders_.add_to(evidence);
  receivers_.add_to(evidence);
  return evidence;
}

}  // namespace tablecue::testing
