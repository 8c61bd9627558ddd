// What a step and a reload may cost, counted in batches and writes on the virtual machine.

#include <boost/test/unit_test.hpp>

#include "app/config/load.h"
#include "connectors/documents/why.h"
#include "rules/trigger/sleep.h"
#include "storage/queries/backfills.h"
#include "storage/records/archives.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"
#include "tests/world/world.h"

namespace tablecue::testing {
namespace {

struct Counted {
  Counted() {
    world.disk.on_write = [this](const Batch& batch) {
      largest_batch = std::max(largest_batch, batch.writes.size());
      for (const Batch::Write& write : batch.writes) written.push_back(write.key);
    };
  }

  void apply(const std::string& yaml) {
    config = load_config_text(yaml, "/steps/tablecue.yaml", {});
    written.clear();
    world.is_up() ? world.reload(config) : world.start(config);
  }

  // Returns how many messages that took.
  std::size_t rest() {
    std::size_t messages = 0;
    for (; !world.is_at_rest(); world.journal().sync(world.journal().unsynced(), true)) {
      for (; world.runtime().runnable() > 0; ++messages) world.runtime().deliver(0);
    }
    return messages;
  }

  void commit(const std::string& table, std::int64_t version, std::size_t partitions = 1) {
    Commit commit{.version = Version{version}};
    for (std::size_t index = 0; index < partitions; ++index)
      commit.partitions.push_back({{"p", fmt::format("x{}", index)}});
    world.scheduler().ingest({{{table}, commit}}, commits_source, [](const Tally&) {});
  }

  World world;
  Config config;
  std::vector<std::string> written;
  std::size_t largest_batch{};
};

std::string job_named(const std::string& name, const std::string& trigger, const std::string& more = "") {
  return fmt::format("  {}: {{trigger: {{table_update: {{{}}}}}, run: {{command: [job]}}, {}}}\n", name, trigger, more);
}

std::string tables_and_jobs(std::size_t count) {
  std::string text = "tables:\n";
  for (std::size_t index = 0; index < count; ++index) text += fmt::format("  t{}: {{}}\n", index);
  return text + "jobs:\n";
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(steps, Counted)

BOOST_AUTO_TEST_CASE(a_reload_stores_and_tells_only_what_differs) {
  std::string jobs = tables_and_jobs(1);
  for (int index = 0; index < 300; ++index) jobs += job_named(fmt::format("j{}", index), "table_names: [t0]");
  apply(jobs + job_named("old", "table_names: [t0]"));
  rest();
  BOOST_TEST(world.is_configured());
  apply("# Spelt another way.\n" + jobs + job_named("old", "table_names: ['t0']"));
  BOOST_TEST(rest() == 0U);
  BOOST_TEST((world.is_configured() && written.empty()));

  apply(jobs + job_named("new", "table_names: [t0]"));
  BOOST_TEST(rest() < 10U);
  std::erase_if(written, [](const std::string& key) { return !key.starts_with(keys::prefix(keys::Kind::definition)); });
  BOOST_TEST((written == std::vector{keys::definition("jobs/new"), keys::definition("jobs/old")}));
  TextMap stored;
  scan(world.disk, keys::prefix(keys::Kind::definition), [&](std::string_view key, std::string_view value) {
    return stored.emplace(keys::name_of(key), decode<Definition>(value).text).second;
  });
  BOOST_TEST((stored == config.definitions));
}

BOOST_AUTO_TEST_CASE(a_wide_commit_a_backfill_and_its_cancel_go_in_small_batches) {
  apply(tables_and_jobs(2) + job_named("wide", "table_names: [t0, t1], condition: ALL_UPDATED, partition_by: p") +
        job_named("hourly", "table_names: [t1], partition_by: {column: hour, period: hour}"));
  rest();
  commit("t0", 1, 5000);
  std::string backfill;
  world.scheduler().force("hourly", {{.token = "t", .partitions = {{"2025-01-01", "2025-12-31"}}, .lists_runs = false},
                                     [&](const Result<Forced>& forced) { backfill = std::get<Forced>(forced).id; }});
  rest();
  world.scheduler().cancel_backfill({backfill, [](const Result<bool>&) {}});
  rest();
  BOOST_TEST(std::ranges::count(written, 'q', [](const std::string& key) { return key.front(); }) == 5000);
  // Each run opens and closes, but for the one whose command has yet to end.
  BOOST_TEST(std::ranges::count(written, 'o', [](const std::string& key) { return key.front(); }) == (2 * 8760) - 1);
  BOOST_TEST(largest_batch < 10 * static_cast<std::size_t>(world.items_per_step));
}

BOOST_AUTO_TEST_CASE(a_start_finishes_the_cancel_that_a_crash_cut_short) {
  apply(tables_and_jobs(1) + job_named("hourly", "table_names: [t0], partition_by: {column: hour, period: hour}"));
  std::string backfill;
  world.scheduler().force("hourly", {{.token = "t", .partitions = {{"2025-01-01", "2025-01-31"}}, .lists_runs = false},
                                     [&](const Result<Forced>& forced) { backfill = std::get<Forced>(forced).id; }});
  rest();
  world.scheduler().cancel_backfill({backfill, [](const Result<bool>&) {}});
  while (!world.disk.get(keys::backfill_cancel(backfill))) {
    while (world.runtime().runnable() > 0) world.runtime().deliver(0);
    world.journal().sync(world.journal().unsynced(), true);
  }
  world.crash();
  BOOST_TEST(backfill_status(world.disk, backfill).counts[RunState::queued] > 0U);
  world.start(config);
  rest();
  BOOST_TEST(backfill_status(world.disk, backfill).counts[RunState::queued] == 0U);
  BOOST_TEST(backfill_status(world.disk, backfill).counts[RunState::cancelled] >= (31U * 24) - 1);
}

BOOST_AUTO_TEST_CASE(a_commit_to_one_of_many_inputs_costs_what_it_does_to_one_of_few) {
  std::string all = "t0";
  for (int index = 1; index < 500; ++index) all += fmt::format(", t{}", index);
  const std::string trigger = "condition: ALL_UPDATED, partition_by: p, table_names: ";
  apply(tables_and_jobs(502) + job_named("many", trigger + "[" + all + "]") +
        job_named("few", trigger + "[t500, t501]"));
  rest();
  const auto cost_of = [&](const std::string& table) {
    written.clear();
    commit(table, 1);
    const std::size_t messages = rest();
    return std::pair(messages, written.size());
  };
  BOOST_TEST((cost_of("t7") == cost_of("t500")));
}

BOOST_AUTO_TEST_CASE(a_run_at_the_foot_of_a_chain_costs_what_one_near_its_head_does) {
  std::string yaml = tables_and_jobs(51);
  for (int index = 0; index < 50; ++index) {
    yaml += job_named(fmt::format("j{}", index), fmt::format("table_names: [t{}]", index),
                      fmt::format("writes: [t{}], announce_writes: true", index + 1));
  }
  apply(yaml);
  rest();
  commit("t0", 1);
  rest();
  std::vector<std::size_t> messages;
  while (!world.machine.running().empty()) {
    world.machine.end(world.machine.running().front()->attempt.id, {.state = RunState::succeeded});
    messages.push_back(rest());
  }
  BOOST_TEST_REQUIRE(messages.size() == 50U);
  BOOST_TEST(messages[48] == messages[2]);
}

BOOST_AUTO_TEST_CASE(a_table_that_never_rests_keeps_no_request_waiting) {
  apply(tables_and_jobs(1) + job_named("j", "table_names: [t0], partition_by: p, wait_after_last_change_seconds: 9"));
  rest();
  bool is_answered = false;
  for (int version = 1; version < 20; ++version) {
    commit("t0", version);
    if (version == 5) world.scheduler().describe_job("j", {[&](const Result<JobStatus>&) { is_answered = true; }});
    while (world.runtime().runnable() > 0) world.runtime().deliver(0);
    world.journal().sync(world.journal().unsynced(), true);
  }
  BOOST_TEST(is_answered);
}

BOOST_AUTO_TEST_CASE(a_reply_that_would_be_too_long_is_refused_with_nothing_stored) {
  std::string all = "t0";
  for (int index = 1; index < 100; ++index) all += fmt::format(", t{}", index);
  apply(tables_and_jobs(100) +
        job_named("j", "partition_by: {column: hour, period: hour}, table_names: [" + all + "]"));
  rest();
  written.clear();
  std::string refusal;
  world.scheduler().force("j", {{.token = "t", .partitions = {{"2025-01-01", "2025-12-31"}}},
                                [&](const Result<Forced>& result) { refusal = std::get<Refusal>(result).what(); }});
  rest();
  BOOST_TEST(refusal.ends_with(R"(and the limit is 64. Send "list_runs": false.)"), refusal);
  BOOST_TEST(written.empty());
}

BOOST_AUTO_TEST_CASE(a_job_is_late_until_the_last_of_many_missed_deadlines_is_made_good) {
  apply(tables_and_jobs(1) +
        job_named("j", "table_names: [t0], partition_by: {column: p, period: hour}", "deadline: {cron: '@hourly'}"));
  rest();
  for (Duration left = std::chrono::hours(120); left > Duration::zero(); rest()) left -= world.advance_at_most(left);
  const auto status_after = [&](int first_hour, int last_hour) {
    for (int hour = first_hour; hour <= last_hour; ++hour) {
      const std::string value = fmt::format("2026-01-{:02}T{:02}", 1 + (hour / 24), hour % 24);
      world.scheduler().ingest({{{"t0"}, {.version = Version{hour}, .partitions = {{{"p", value}}}}}}, commits_source,
                               [](const Tally&) {});
      rest();
      world.machine.end(world.machine.running().at(0)->attempt.id, {.state = RunState::succeeded});
      rest();
    }
    world.crash();
    world.start(config);
    std::optional<JobStatus> status;
    world.scheduler().describe_job("j", {[&](const Result<JobStatus>& job) { status = std::get<JobStatus>(job); }});
    rest();
    return status.value();
  };
  const std::string words = why(status_after(0, 97));
  BOOST_TEST(words.starts_with("The deadline was missed for 2026-01-05T02, 2026-01-05T03 and 20 more."), words);
  BOOST_TEST(status_after(98, 118).problems.has(Problem::late));
  BOOST_TEST(!status_after(119, 119).problems.has(Problem::late));
}

BOOST_AUTO_TEST_CASE(values_that_a_backfill_leaves_out_cost_it_no_steps) {
  apply(tables_and_jobs(1) +
        "  j: {trigger: {pause_status: PAUSED, table_update: {table_names: [t0], partition_by: [region, day]}}, "
        "run: {command: [job]}}\n");
  Commit commit{.version = Version{1}, .partitions = {{{"region", "old"}, {"day", "1990-01-01"}}}};
  for (int index = 0; index < 500; ++index)
    commit.partitions.push_back({{"region", fmt::format("r{}", index)}, {"day", "2025-12-31"}});
  world.scheduler().ingest({{{"t0"}, commit}}, commits_source, [](const Tally&) {});
  rest();
  std::size_t total = 0;
  world.scheduler().force("j", {{.partitions = {{"2020-01-01", "2025-12-31"}}, .dry_run = true, .lists_runs = false},
                                [&](const Result<Forced>& forced) { total = std::get<Forced>(forced).total; }});
  const std::size_t messages = rest();
  BOOST_TEST(total == 2192U + 500U);
  BOOST_TEST(messages < 4 * total / static_cast<std::size_t>(world.items_per_step));
}

BOOST_AUTO_TEST_CASE(a_job_that_wakes_still_knows_which_views_are_stale) {
  apply(tables_and_jobs(2) + job_named("j", "table_names: [t0, t1]"));
  SleepingJob sleeper{.record = {.name = "j"}};
  sleeper.inputs[{"t0"}] = {};
  sleeper.inputs[{"t1"}] = {.is_stale = true};
  Job job;
  const Surroundings daemon;
  StoredJobArchive archive(world.journal());
  Step step{job, world.now(), daemon, archive};
  wake(step, sleeper, config.jobs.front());
  BOOST_REQUIRE(job.inputs.stale.size() == 1U);
  BOOST_TEST(job.inputs.stale.front()->first.value == "t1");
  const SleepingJob again = put_to_sleep(std::move(job));
  BOOST_TEST(again.inputs.at({"t1"}).is_stale);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
