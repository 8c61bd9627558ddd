// What a Delta table's checkpoints tell. scripts/make_table_samples.py writes those in tests/data/checkpoints.

#include "connectors/formats/partitions.h"
#include "connectors/stores/cursor.h"
#include "delta_lake.h"

namespace tablecue::testing {
namespace {

struct OldLake : DeltaLake {
  const std::string by_day{metadata("a", R"("day")")};

  // Leaves only a checkpoint of this version, and its commit.
  void clean_up_to(std::int64_t version, const std::string& state) {
    store.remove("t/");
    store.put(log_file(version, "checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"), state);
    store.put(log_file(version), R"({"commitInfo":{}})");
  }

  void lay_checkpoint(std::string_view form) {
    store.remove("t/");
    const auto folder = source_path("tests/data/checkpoints") / form;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (entry.is_regular_file())
        store.put("t/_delta_log/" + entry.path().lexically_relative(folder).string(), read_file(entry.path()));
    }
    follower = {delta, "s3://lake/t", store};
    follower.is_history = true;
  }
};

BOOST_FIXTURE_TEST_SUITE(delta_states, OldLake)

BOOST_AUTO_TEST_CASE(every_form_of_checkpoint_gives_the_id_and_the_partitions) {
  std::set<std::string> ids;
  for (const char* form : {"classic", "multi-part", "v2-parquet", "v2-json"}) {
    BOOST_TEST_INFO_SCOPE(form);
    lay_checkpoint(form);
    const Reading reading = follower.read_all();
    BOOST_TEST(Follower::summary(reading) == "2+");
    BOOST_TEST(follower.present() == "[day=(null)][day=a][day=c]");
    BOOST_TEST(reading.loadable->oldest.value == 2);
    BOOST_TEST(requests_of_a_poll() == 1);
    ids.insert(reading.commits.at(0).table_id);
  }
  BOOST_TEST((ids.size() == 1 && !ids.begin()->starts_with(derived_id_prefix)));
}

BOOST_AUTO_TEST_CASE(a_checkpoint_that_cannot_be_read_is_told_and_the_next_one_mends_it) {
  lay_checkpoint("v2-parquet");
  store.remove("t/_delta_log/_sidecars/");
  BOOST_TEST(contains(follower.read_all().state_problem, "there is no such file"));
  follower.is_history = false;
  store.put(log_file(3), add_day("d"));
  BOOST_TEST(follower.next() == "3+[day=d]");
  store.put(log_file(3, "checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"), by_day + add_day("a") + add_day("d"));
  BOOST_TEST(follower.read_all().states_partitions);
  BOOST_TEST(follower.present() == "[day=a][day=d]");
}

BOOST_AUTO_TEST_CASE(after_a_clean_up_the_partitions_whose_files_differ_have_changed) {
  store.put(log_file(0), by_day + add_day("a") + add_day("b") + add_day("c"));
  follower.read_all();
  store.put(log_file(1), add_day("a", "2"));
  follower.read_all();
  clean_up_to(9, by_day + add_day("a") + add_day("a", "2") + add_day("b", "2") + add_day("d"));
  const Reading reading = follower.read_all();
  BOOST_TEST(Follower::summary(reading) == "9+[day=b][day=c][day=d]");
  BOOST_TEST(contains(reading.gap, "Versions 2 to 8 were gone"));
  BOOST_TEST(follower.present() == "[day=a][day=b][day=d]");
  clean_up_to(19, by_day + add_day("a") + add_day("a", "2") + add_day("b", "2") + add_day("d"));
  BOOST_TEST(follower.next() == "19-");
}

BOOST_AUTO_TEST_CASE(a_replacement_within_a_gap_names_the_partitions_that_it_empties) {
  store.put(log_file(0), by_day + add_day("a") + add_day("b"));
  follower.read_all();
  clean_up_to(9, metadata("b", R"("day")") + add_day("b", "2"));
  const Reading reading = follower.read_all();
  BOOST_TEST(Follower::summary(reading) == "9+[day=a][day=b]");
  BOOST_TEST((reading.commits.at(0).table_id == "b" && reading.states_partitions));
}

BOOST_AUTO_TEST_CASE(a_gap_without_a_checkpoint_says_that_it_hides_partitions) {
  store.put(log_file(0), by_day + add_day("a"));
  follower.read_all();
  store.remove("t/");
  store.put(log_file(5), add_day("b"));
  const Reading reading = follower.read_all();
  BOOST_TEST(Follower::summary(reading) == "4+ 5+[day=b]");
  BOOST_TEST(contains(reading.commits[0].partition_problem, "versions 1 to 4 were gone from the log"));
}

BOOST_AUTO_TEST_CASE(a_cursor_of_format_1_gets_the_real_id_and_the_state_and_no_commit) {
  lay_checkpoint("classic");
  follower.read_all();
  TextMap fields = decode_fields(follower.cursor);
  const std::string id = TableIdentity::from({follower.cursor, "delta"}).own;
  TextMap old{{"format", "delta"}, {"version", "2"}, {"writing", fields["writing"]}, {"modified", fields["modified"]}};
  TableIdentity{.shown = "derived-1"}.add_to(old);
  follower = {delta, "s3://lake/t", store};
  follower.cursor = encode_fields(old);
  const Reading reading = follower.read_all();
  BOOST_TEST((reading.commits.empty() && reading.real_table_id == id));
  BOOST_TEST(follower.present() == "[day=(null)][day=a][day=c]");
}

BOOST_AUTO_TEST_CASE(an_id_that_changed_long_ago_is_not_new_when_a_property_is_set) {
  store.put(log_file(0), metadata("a"));
  store.put(log_file(1), metadata("b"));
  write(2, max_history_commits + 2);
  BOOST_TEST(follower.read_all().commits.back().table_id == "b");
}

BOOST_AUTO_TEST_CASE(a_protocol_that_is_not_read_stops_the_table_until_it_is_dropped) {
  const auto protocol = [](int version, std::string_view feature) {
    return fmt::format(R"({{"protocol":{{"minReaderVersion":{},"readerFeatures":["{}"]}}}})", version, feature);
  };
  write(0, 0);
  follower.read_all();
  for (const auto& [text, cause] : {std::pair{protocol(4, ""), "version 4 of Delta's reader protocol"},
                                    {protocol(3, "timeTravel"), "\"timeTravel\""},
                                    {protocol(3, "catalogManaged"), "its catalog is needed"}}) {
    store.put(log_file(1), text);
    BOOST_TEST(follower.next() == "unsupported");
    BOOST_TEST(contains(follower.check().cause, cause));
  }
  store.put(log_file(2), protocol(3, "deletionVectors"));
  BOOST_TEST(follower.next() == "1- 2-");
}

BOOST_AUTO_TEST_CASE(a_file_of_no_rows_changes_nothing) {
  store.put(log_file(0), by_day);
  store.put(log_file(1), R"({"add":{"path":"p","partitionValues":{"day":"a"},"stats":"{\"numRecords\":0}"}})");
  BOOST_TEST(follower.next() == "0- 1-");
}

BOOST_AUTO_TEST_CASE(a_wide_commit_comes_in_portions_whatever_a_restart_interrupts) {
  store.put(log_file(0), by_day);
  follower.read_all();
  constexpr std::size_t days = (2 * max_reading_partitions) + 1;
  std::string text;
  for (std::size_t day = 0; day < days; ++day) text += add_day(std::to_string(day));
  store.put(log_file(1), text);
  std::vector<std::size_t> portions;
  for (bool has_more = true; has_more;) {
    const Reading reading = follower.read();
    BOOST_TEST(reading.commits.at(0).is_rest == !portions.empty());
    portions.push_back(reading.commits.at(0).partitions.size());
    if (portions.size() == 2) follower.carried.reset();
    has_more = reading.has_more;
  }
  BOOST_TEST(portions == (std::vector<std::size_t>{max_reading_partitions, max_reading_partitions, 1}));
  BOOST_TEST(follower.known.partitions.size() == days);
}

BOOST_AUTO_TEST_CASE(partitions_that_overflow_memory_are_collected_again) {
  constexpr std::size_t days = 7000;
  std::string text = by_day;
  for (std::size_t day = 0; day < days; ++day)
    text += add(fmt::format(R"({{"day":"{:04000}"}})", day), std::to_string(day));
  store.put(log_file(0), text);
  BOOST_TEST(follower.read_all().commits.at(0).partitions.size() == days);
  BOOST_TEST(follower.known.partitions.size() == days);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
