// What a run is told of its files.

#include <boost/json/parse.hpp>
#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

#include "lake.h"

namespace tablecue::testing {
namespace {

struct Inbox {
  StandInStore store{};
  TestDaemon daemon{""};

  void start(std::string_view table_keys, std::string_view trigger_keys = "") {
    daemon.write_config(fmt::format(R"(stores:
{}tables:
  t: {{location: 's3://lake/t', format: files, poll_seconds: 0.05, {}}}
jobs:
  j:
    trigger: {{table_update: {{table_names: [t], {}}}}}
    run: {{command: [sh, -c, 'cp "$TABLECUE_FILES" files; cp "$TABLECUE_RUN_FILE" document']}}
)",
                                    store_entry(store), table_keys, trigger_keys));
    daemon.start();
    wait_for_requests(store, 2);
  }

  std::string files_of_run(std::size_t index) const {
    daemon.wait_for_run("j", index, "succeeded");
    return read_file(daemon.folder() / "files");
  }
};

std::string file_line(std::string_view path, int size) {
  return fmt::format("{{\"table\":\"t\",\"path\":\"{}\",\"size\":{}}}\n", path, size);
}

BOOST_FIXTURE_TEST_SUITE(run_files, Inbox)

BOOST_AUTO_TEST_CASE(a_run_gets_the_files_of_its_range_that_the_globs_choose) {
  store.put("t/old.csv", "1");
  start("include: ['*.csv'], exclude: [tmp/]");
  for (const char* key : {"t/a.txt", "t/tmp/a.csv", "t/new \"one\".csv"}) store.put(key, "22");
  BOOST_TEST(files_of_run(0) == file_line(R"(new \"one\".csv)", 2) + file_line("old.csv", 1));
  daemon.kill();
  store.put("t/old.csv", "333");
  daemon.start();
  BOOST_TEST(files_of_run(1) == file_line("old.csv", 3));
}

BOOST_AUTO_TEST_CASE(a_partitions_run_gets_all_files_of_that_partition) {
  store.put("t/day=2026-01-01/a", "1");
  store.put("t/day=2026-01-02/b", "1");
  start("", "partition_by: day");
  store.put("t/day=2026-01-02/c", "1");
  BOOST_TEST(files_of_run(0) == file_line("day=2026-01-02/b", 1) + file_line("day=2026-01-02/c", 1));
}

BOOST_AUTO_TEST_CASE(the_document_has_the_first_thousand_and_the_file_and_the_api_have_all) {
  start("marker: _SUCCESS");
  for (int number = 0; number < 1001; ++number) store.put(fmt::format("t/{}", number), "1");
  store.put("t/_SUCCESS", "");
  const std::string files = files_of_run(0);
  BOOST_TEST(std::ranges::count(files, '\n') == 1001);
  const auto document = boost::json::parse(read_file(daemon.folder() / "document"));
  BOOST_TEST((document.at("files").as_array().size() == 1000 && document.at("files_truncated").as_bool()));
  BOOST_TEST(daemon.get("/v1/runs/" + text_at(document, "/key") + "/files").body == files);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
