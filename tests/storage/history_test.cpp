// What is read of the past, and what a sweep removes of it.

#include "storage/queries/history.h"

#include <boost/test/unit_test.hpp>

#include "base/refusal.h"
#include "storage/records/retention.h"
#include "storage/records/scan.h"
#include "stored.h"

namespace tablecue::testing {
namespace {

const TableName orders{"orders"};
const TableName other{"orders2"};
constexpr JobId job{1};

std::string shown(const Run& run) { return run.key.value; }
std::string shown(const Alert& alert) { return std::to_string(alert.number.value); }
std::string shown(const CommitEntry& entry) {
  std::string text = std::to_string(entry.logged.commit.version->value);
  for (const RunKey& key : entry.runs) text += key.value;
  return text;
}

// The list is the same whatever the size of its pages.
template <class List>
void expect_list(List list, std::string_view expected) {
  for (const std::size_t limit : {1, 2, 3, 100}) {
    std::string all;
    PageRequest request{.limit = limit};
    do {
      const auto page = list(request);
      BOOST_TEST(page.items.size() <= limit);
      for (const auto& item : page.items) all += (all.empty() ? "" : " ") + shown(item);
      request.token = page.next_token;
    } while (!request.token.empty());
    BOOST_TEST(all == expected);
  }
}

struct Swept : Stored {
  // Returns how many batches it wrote.
  int sweep(bool goes_on = true) {
    int batches = 0;
    const Instant cutoff = at_second(100).instant;
    const auto erase = [&](Batch batch) {
      store(std::move(batch));
      ++batches;
      return goes_on;
    };
    const auto remove_output = [&](const Run& run) {
      outputs_removed += has(keys::run(run.key)) ? run.key.value : "?";
    };
    const auto forget = [&](const TableName& table, const std::vector<Version>& versions) {
      store(expired_log_files(journal, table, versions, cutoff));
    };
    holders = run_sweep(database, {cutoff, erase, remove_output, forget});
    return batches;
  }

  std::set<std::string> holders;

  void expect_commits(const TableName& table, std::string_view expected) const {
    expect_list([&](const PageRequest& page) { return commits_of_table(database, table, {}, page); }, expected);
  }

  std::size_t count(keys::Kind kind) const {
    std::size_t found = 0;
    scan(database, keys::prefix(kind), [&](auto, auto) { return ++found > 0; });
    return found;
  }

  std::string outputs_removed;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(history, Stored)

BOOST_AUTO_TEST_CASE(runs_come_newest_first_by_job_and_state) {
  add_run("a", job, RunState::succeeded);
  add_run("b", JobId{2}, RunState::running);
  add_run("c", job, RunState::failed);
  add_run("d", job, RunState::running);
  add_run("e", JobId{2}, RunState::succeeded);
  const auto runs = [&](RunFilter filter) {
    return [this, filter](const PageRequest& page) { return list_runs(database, filter, page); };
  };
  expect_list(runs({}), "e d c b a");
  expect_list(runs({job}), "d c a");
  expect_list(runs({.state = RunState::running}), "d b");
  expect_list(runs({job, RunState::running}), "d");
  expect_list(runs({.state = RunState::succeeded}), "e a");
  expect_list(runs({JobId{3}}), "");
}

BOOST_AUTO_TEST_CASE(a_new_item_does_not_shift_the_next_page) {
  for (int count = 0; count < 3; ++count) add_alert(0);
  expect_list([&](const PageRequest& page) { return list_alerts(database, page); }, "3 2 1");
  const std::string token = list_alerts(database, {.limit = 1}).next_token;
  add_alert(0);
  BOOST_TEST(shown(list_alerts(database, {token}).items.at(0)) == "2");
}

BOOST_AUTO_TEST_CASE(commits_page_within_a_record_and_name_their_runs) {
  const Position first = commit(orders, {0, 1, 3});
  const Run a = add_run("a", job, RunState::succeeded, {{orders, {{}, first}}});
  const Position second = commit(orders, {4, 2, 5});
  const Run b =
      add_run("b", job, RunState::succeeded, {{orders, {first, second}}, {other, {{}, commit(other, {8, 9})}}});
  commit(orders, {6});
  expect_list([&](const PageRequest& page) { return commits_of_table(database, orders, {{job}}, page); },
              "6 5b 2a 4b 3a 1a 0a");
  expect_list([&](const PageRequest& page) { return commits_of_run(database, a, page); }, "0a 1a 3a 2a");
  expect_list([&](const PageRequest& page) { return commits_of_run(database, b, page); }, "4b 5b 8b 9b");
}

BOOST_AUTO_TEST_CASE(a_token_that_no_list_gave_is_refused) {
  for (const char* const token : {"x", "1", "1-2", "1-2-3-4", "-1-0-0", "99999999999999999999-0-0"}) {
    BOOST_CHECK_THROW(list_alerts(database, {token}), Refusal);
    BOOST_CHECK_THROW(name_in_token(token), Refusal);
  }
  BOOST_TEST(name_in_token(token_for_name("a/\u00e9 ?")) == "a/\u00e9 ?");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(retention, Swept)

BOOST_AUTO_TEST_CASE(old_commits_go_but_for_the_newest_of_each_table) {
  for (const int second : {1, 99, 100, 101}) commit(orders, {second}, second);
  for (const int second : {1, 2}) commit(other, {second}, second);
  sweep();
  expect_commits(orders, "101 100");
  expect_commits(other, "2");
}

BOOST_AUTO_TEST_CASE(commits_that_a_job_has_yet_to_consume_stay) {
  const Position seen = commit(orders, {0});
  for (const int version : {1, 2}) commit(orders, {version});
  for (const int version : {0, 1}) commit(other, {version});
  store({{{keys::cursor(job, orders), encode(Cursor{.joined = true, .seen = seen.sequence})},
          {keys::cursor(job, other), encode(Cursor{.joined = false})}}});
  sweep();
  expect_commits(orders, "2 1");
  expect_commits(other, "1");
}

BOOST_AUTO_TEST_CASE(the_range_of_a_run_stays_until_the_run_is_closed) {
  const Position from = commit(orders, {0});
  Run run = add_run("a", job, RunState::failed, {{orders, {from, commit(orders, {1})}}});
  store({{{keys::cursor(job, orders), encode(Cursor{.joined = true, .seen = commit(orders, {2}).sequence})},
          {keys::job(job), encode(JobRecord{job, "revenue"})}}});
  sweep();
  BOOST_CHECK(holders == std::set<std::string>{"revenue"});
  expect_commits(orders, "2 1");
  run.covered_by = RunKey{"b"};
  save(run);
  sweep();
  expect_commits(orders, "2");
}

BOOST_AUTO_TEST_CASE(a_job_that_has_left_a_table_holds_its_history_only_while_a_run_is_unfinished) {
  const Position from = commit(orders, {0});
  Run run = add_run("a", job, RunState::running, {{orders, {from, commit(orders, {1})}}});
  commit(orders, {2});
  store({{{keys::cursor(job, orders), encode(Cursor{.joined = false})}}});
  sweep();
  expect_commits(orders, "2 1");
  run.phase = Phase::failed;
  save(run);
  sweep();
  BOOST_TEST(holders.empty());
  expect_commits(orders, "2");
  BOOST_TEST(has(keys::run(run.key)));
}

BOOST_AUTO_TEST_CASE(old_closed_runs_go_with_their_indexes_and_output) {
  add_run("a", job, RunState::succeeded);
  add_run("b", job, RunState::unknown);
  add_run("c", job, RunState::failed);
  add_run("d", job, RunState::queued);
  add_run("e", job, RunState::succeeded, {}, 99);
  add_run("f", job, RunState::succeeded, {}, 100);
  sweep();
  expect_list([&](const PageRequest& page) { return list_runs(database, {}, page); }, "f d c b");
  BOOST_TEST(outputs_removed == "ae");
  for (const auto kind : {keys::Kind::run, keys::Kind::run_order, keys::Kind::job_run}) BOOST_TEST(count(kind) == 4U);
}

BOOST_AUTO_TEST_CASE(ids_notices_store_events_and_alerts_expire_and_the_rest_never_does) {
  std::map<std::string, bool> stays;
  const auto put = [&](const std::string& key, const std::string& value, bool is_kept) {
    store({{{key, value}}});
    stays[key] = is_kept;
  };
  for (const int second : {99, 100}) {
    const Instant time = at_second(second).instant;
    for (const TableName& table : {orders, other}) {
      put(keys::commit_id(table, std::to_string(second)), encode(StoredId{time}), second == 100);
      put(keys::notice(table, std::to_string(second)), encode(StoredId{time}), second == 100);
      put(keys::read(table, std::to_string(second)), encode(StoredRead{time}), true);
      put(keys::log_file(table, Version{second}), encode(StoredLogFile{time}), second == 100);
    }
    stays[keys::alert(add_alert(second))] = second == 100;
  }
  put(keys::old_versions(orders, Life{}, Version{}), encode(VersionSet{}), true);
  put(keys::retired(orders, "uuid"), "", true);
  put(keys::job(job), encode(JobRecord{.removed = true}), true);
  put(keys::trigger(job), encode(Trigger{}), true);
  sweep();
  for (const auto& [key, is_kept] : stays) BOOST_TEST(has(key) == is_kept, "a key of kind " << key.front());
}

BOOST_AUTO_TEST_CASE(a_store_event_that_is_rewritten_during_a_sweep_stays) {
  const std::string key = keys::log_file(orders, Version{1});
  store({{{key, encode(StoredLogFile{at_second(1).instant})}}});
  journal.submit({{{key, encode(StoredLogFile{at_second(200).instant})}}}, {});
  BOOST_TEST(expired_log_files(journal, orders, {Version{1}}, at_second(100).instant).writes.empty());
}

BOOST_AUTO_TEST_CASE(a_sweep_works_in_batches_and_stops_when_told) {
  Batch ids;
  for (int id = 0; id < 5000; ++id) ids.put(keys::commit_id(orders, std::to_string(id)), encode(StoredId{}));
  store(std::move(ids));
  BOOST_TEST(sweep(false) == 1);
  BOOST_TEST(count(keys::Kind::commit_id) > 0U);
  BOOST_TEST(sweep() > 1);
  BOOST_TEST(count(keys::Kind::commit_id) == 0U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
