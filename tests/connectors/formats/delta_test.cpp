#include <boost/test/unit_test.hpp>

#include "delta_lake.h"
#include "follower.h"
#include "tests/support/captures.h"

namespace tablecue::testing {
namespace {

BOOST_FIXTURE_TEST_SUITE(delta_logs, DeltaLake)

BOOST_AUTO_TEST_CASE(the_capture_gives_what_is_expected) {
  follower.table->location = "s3://lake/sales/orders";
  for (const CaptureStep& step : capture_steps(delta)) {
    BOOST_TEST_INFO_SCOPE(step.name);
    reveal(step, store);
    const Reading reading = follower.read_all();
    BOOST_TEST((reading.status == (step.dropped ? Reading::Status::missing : Reading::Status::ok)), reading.cause);
    BOOST_TEST(reading.commits.empty() == (step.dropped || step.name == "checkpoint"));
    bool changed = false;
    std::vector<PartitionValues> partitions;
    for (const Commit& commit : reading.commits) {
      changed = changed || commit.data_change;
      partitions.insert(partitions.end(), commit.partitions.begin(), commit.partitions.end());
      BOOST_TEST(commit.table_id.substr(0, 8) == (step.name == "recreate" ? "b8034dbe" : "ca51bdd1"));
    }
    BOOST_TEST(changed == step.data_changed);
    BOOST_TEST((partitions == step.partitions));
    BOOST_TEST(reading.gap.empty());
    if (!reading.commits.empty()) BOOST_TEST((reading.commits.back().version == step.version));
    if (!step.dropped) BOOST_TEST(requests_of_a_poll() == 1);
  }
}

BOOST_AUTO_TEST_CASE(the_captured_log_reads_from_a_disk) {
  const Reading reading = Follower(delta, source_path("tests/data/delta-orders")).read();
  BOOST_REQUIRE(reading.commits.size() == 12);
  BOOST_TEST(reading.commits[7].operation == "OPTIMIZE");
  BOOST_TEST(format_time(*reading.commits[1].timestamp) == "2026-12-25T07:41:20.670Z");
}

BOOST_AUTO_TEST_CASE(actions_decide_and_labels_do_not) {
  store.put(log_file(0), "\xEF\xBB\xBF{\"commitInfo\":{\"operation\":\"WRITE\"}}\r\n\r\n{\"cdc\":{},\"txn\":1}\r\n");
  store.put(log_file(1), R"({"commitInfo":{"operation":"OPTIMIZE"}})"
                         "\n" +
                             add());
  store.put(log_file(2), R"({"add":null,"remove":{"dataChange":false}})");
  store.put(log_file(3), R"({"remove":{"path":"p"}})");
  BOOST_TEST(follower.next() == "0- 1+ 2- 3+");
}

BOOST_AUTO_TEST_CASE(only_commit_files_count) {
  store.set_page_size(2);
  write(0, 1);
  for (const char* ending : {"checkpoint.u.json", "crc", "00000000000000000003.compacted.json", "json.tmp", "json/x"}) {
    store.put(log_file(2, ending), add());
  }
  store.put("t/_delta_log/_staged_commits/00000000000000000002.json", add());
  store.put("t/_delta_log/99999999999999999999.json", add());
  store.put("t2/_delta_log/00000000000000000002.json", add());
  BOOST_TEST(follower.next() == "0- 1+");
  write(2, 5);
  BOOST_TEST(follower.next() == "2+ 3+ 4+ 5+");
}

BOOST_AUTO_TEST_CASE(partitions_have_logical_names_and_nulls) {
  const auto mapped = [](std::string_view name) {
    return fmt::format(R"({{"id":"A","partitionColumns":["{0}"],"schemaString":"{{\"fields\":[{{\"name\":\"{0}\",)"
                       R"(\"metadata\":{{\"delta.columnMapping.physicalName\":\"col-1\"}}}}]}}"}})",
                       name);
  };
  store.put(log_file(0), add(R"({"col-1":"x"})") + R"({"metaData":)" + mapped("day") + "}");
  BOOST_TEST(follower.next() == "0+[day=x]");
  store.put(log_file(1), add(R"({"col-1":""})") + add(R"({"col-1":null})") + add(R"({"col-1":"null"})"));
  store.put(log_file(2), R"({"metaData":)" + mapped("date") + "}");
  store.put(log_file(3), add(R"({"col-1":7})"));
  BOOST_TEST(follower.next() == "1+[day=(null)][day=null] 2- 3+[date=7]");
  store.put(log_file(4), R"({"remove":{"dataChange":true}})");
  BOOST_TEST(contains(follower.read().gap, "Version 4 does not name all the partitions"));

  // After clean-up, a checksum file still tells the id and the mapping.
  for (const int version : {0, 1, 2, 4}) store.remove(log_file(version));
  store.put(log_file(3, "crc"), R"({"metadata":)" + mapped("date") + "}");
  follower.cursor.clear();
  const Reading reading = follower.read();
  BOOST_TEST(Follower::summary(reading) == "2+ 3+[date=7]");
  BOOST_TEST(reading.commits[0].table_id == "a");
}

BOOST_AUTO_TEST_CASE(clean_up_leaves_a_gap_only_if_it_passes_the_reader) {
  write(0, 2);
  follower.read();
  store.remove("t/");
  write(3, 3);
  Reading reading = follower.read();
  BOOST_TEST(Follower::summary(reading) == "3+");
  BOOST_TEST(reading.gap.empty());
  store.remove("t/");
  store.put(log_file(9), R"({"commitInfo":{}})");
  store.intercept([](const ReceivedRequest& request) {
    return request.target.ends_with(".crc") ? std::optional(StandInStore::error(403, "AccessDenied")) : std::nullopt;
  });
  reading = follower.read();
  BOOST_TEST(Follower::summary(reading) == "8+ 9-");
  BOOST_TEST(contains(reading.gap, "Versions 4 to 8"));
  BOOST_TEST(reading.commits[1].table_id == "a");
}

BOOST_AUTO_TEST_CASE(a_commit_that_a_listing_overlooks_is_no_gap) {
  write(0, 0);
  follower.read();
  write(2, 2);
  const std::size_t first_listing = store.request_count();
  store.intercept([&](const ReceivedRequest& request) {
    if (request.index > first_listing) write(1, 1);
    return std::nullopt;
  });
  const Reading reading = follower.read();
  store.recover();
  BOOST_TEST(reading.gap.empty());
  BOOST_TEST(Follower::summary(reading) == "1+ 2+");
}

BOOST_AUTO_TEST_CASE(a_table_made_again_between_polls_is_read_from_its_start) {
  write(0, 2);
  follower.read();
  for (const auto& [last, id] : {std::pair{4, "longer"}, {4, "as-long"}, {1, "shorter"}}) {
    store.remove("t/");
    write(0, last, id);
    const Reading reading = follower.read();
    BOOST_TEST(std::ssize(reading.commits) == last + 1);
    BOOST_TEST(reading.commits.at(0).table_id == id);
  }
}

BOOST_AUTO_TEST_CASE(another_log_always_gets_an_id_never_used_before) {
  std::set<std::string> ids;
  const auto replace = [&](int first, int last, std::string_view id) {
    store.remove("t/");
    write(first, last, id);
    const std::string shown = table_id();
    BOOST_TEST((!shown.empty() && ids.insert(shown).second), id << " gets " << shown);
  };
  replace(5, 6, "unknown");
  replace(5, 8, "unknown-too");
  replace(2, 3, "unknown-and-shorter");
  replace(0, 4, "a");
  replace(0, 2, "a");  // From a backup.
  replace(0, 2, "b");
  replace(0, 2, "a");
}

BOOST_AUTO_TEST_CASE(an_id_that_is_learnt_late_replaces_the_made_up_one) {
  write(5, 6);
  BOOST_TEST(table_id().starts_with(derived_id_prefix));
  store.put(log_file(7), metadata("a"));
  const Reading learnt = follower.read_all();
  BOOST_TEST((learnt.real_table_id == "a" && learnt.commits.at(0).table_id == "a"));
  store.put(log_file(8), metadata("b"));
  const Reading replaced = follower.read_all();
  BOOST_TEST((replaced.real_table_id.empty() && replaced.commits.at(0).table_id == "b"));
}

BOOST_AUTO_TEST_CASE(a_copy_of_the_log_is_the_same_table) {
  write(0, 2);
  follower.read();
  write(0, 2);
  BOOST_TEST(follower.next() == "ok");
  BOOST_TEST(requests_of_a_poll() == 1);
}

BOOST_AUTO_TEST_CASE(a_log_that_is_half_deleted_starts_nothing) {
  write(0, 2);
  follower.read();
  store.remove(log_file(2));
  BOOST_TEST(follower.next() == "failing");
  store.remove(log_file(0));
  BOOST_TEST(follower.next() == "failing");
  store.remove(log_file(1));
  BOOST_TEST(follower.next() == "missing");
  BOOST_TEST(Follower::summary(follower.check()) == "missing");
}

BOOST_AUTO_TEST_CASE(a_first_look_reads_the_newest_of_a_long_history) {
  write(0, 20'000);
  store.put(log_file(19'995, "checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"), metadata("a"));
  store.set_page_size(300);
  Follower other = follower;
  const Reading first = other.read();
  BOOST_TEST(first.has_more);
  BOOST_TEST(first.commits.size() == 250);
  BOOST_TEST(store.request_count() < 250 + 30);  // Listing it all would take 67.
  const Reading all = follower.read_all();
  BOOST_REQUIRE(all.commits.size() == max_history_commits + 1);
  BOOST_TEST(all.commits.front().operation == "EARLIER HISTORY");
  BOOST_TEST(all.commits.front().version->value == 19'000);
  BOOST_TEST(all.commits.back().version->value == 20'000);
  BOOST_TEST(all.commits.back().table_id == "a");
  BOOST_TEST(all.gap.empty());
  BOOST_TEST(all.cursor.size() < 300);
  BOOST_TEST(requests_of_a_poll() == 1);
}

BOOST_AUTO_TEST_CASE(damage_keeps_what_lay_before_it_and_is_read_again) {
  write(0, 3);
  store.put(log_file(2), add() + "{\"add\":");
  const Reading reading = follower.read();
  BOOST_TEST(Follower::summary(reading) == "0- 1+ damaged");
  BOOST_TEST(reading.cause == "_delta_log/00000000000000000002.json: line 2: it is not valid JSON");
  write(2, 2);
  BOOST_TEST(follower.next() == "2+ 3+");
}

BOOST_AUTO_TEST_CASE(a_half_written_local_file_is_passing_before_it_is_damaged) {
  const TemporaryFolder folder;
  Follower local(delta, folder / "t");
  BOOST_TEST(local.next() == "missing");
  for (const char* part : {"", "{\"add\":{"}) {
    write_file(folder / log_file(0), part);
    BOOST_TEST(local.next() == "failing");
    age_file(folder / log_file(0));
    BOOST_TEST(local.next() == "damaged");
  }
  write_file(folder / log_file(0), metadata("a"));
  BOOST_TEST(local.next() == "0-");
  write_file(folder / log_file(0), metadata("a") + add());
  const Reading grown = local.read();
  BOOST_TEST(Follower::summary(grown) == "0+");
  BOOST_TEST(grown.commits[0].table_id != "a");  // Or it would be taken for a duplicate.
}

BOOST_AUTO_TEST_CASE(a_huge_commit_is_read_in_pieces) {
  std::string text;
  for (int line = 0; line < 9; ++line) text += add(R"({"day":"a"})", std::string(std::size_t{1} << 20, 'p'));
  write(0, 0);
  follower.read_all();
  const std::size_t before = store.request_count();
  store.put(log_file(1), text + add(R"({"day":"b"})"));
  store.put(log_file(2), add() + std::string((std::size_t{4} << 20) - add().size(), ' '));  // Exactly one piece.
  BOOST_TEST(follower.next() == "1+[day=a][day=b] 2+");
  BOOST_TEST(store.request_count() - before == 2 + 3 + 2);  // A listing, and a look whether version 0 is still there.
}

BOOST_AUTO_TEST_CASE(a_limit_names_its_cause) {
  store.put(log_file(0), metadata("a", R"("day")") + add_day(std::string(5000, 'a')) + add_day("b"));
  store.put(log_file(1), std::string((std::size_t{16} << 20) + 1, ' '));
  const Reading reading = follower.read_all();
  BOOST_TEST(Follower::summary(reading) == "0+[day=b] damaged");
  BOOST_TEST(reading.commits[0].partition_problem == "a partition's values are over the limit of 4096 bytes");
  BOOST_TEST(contains(reading.cause, "line 1 is over the limit"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
