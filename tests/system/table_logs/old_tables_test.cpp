// The tables in tests/data/old-tables: the daemon starts on "before", and each step is then laid over it.

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

#include "lake.h"

namespace tablecue::testing {
namespace {

class OldTables {
 public:
  OldTables(std::string name, const std::string& jobs) : name_(std::move(name)) {
    lay("before");
    std::string config = "tables:\n";
    std::vector<std::string> tables;
    for (const auto& entry : std::filesystem::directory_iterator(step_folder("before"))) {
      tables.push_back(entry.path().filename());
      config += fmt::format("  {0}: {{location: {0}, poll_seconds: 0.05, format: {1}}}\n", tables.back(),
                            name_.substr(0, name_.find('-')));
    }
    daemon.write_config(config + "jobs:\n" + jobs);
    daemon.start();
    for (const std::string& table : tables)
      wait_until("the first read", [&] { return !daemon.get_json("/v1/tables/" + table).at("table_id").is_null(); });
  }

  void lay(std::string_view step) const {
    // In order, so that a version hint comes last.
    const std::set<std::filesystem::path> paths(std::filesystem::recursive_directory_iterator(step_folder(step)), {});
    for (const auto& path : paths) {
      if (is_regular_file(path))
        place_file(daemon.folder() / path.lexically_relative(step_folder(step)).string(), read_file(path));
    }
  }

  // Each run's partition and its range in `table`, once there are `count` runs and the job is idle.
  std::string runs(const std::string& job, const std::string& table, std::size_t count) const {
    daemon.wait_for_run(job, count - 1, "succeeded");
    BOOST_TEST(daemon.wait_for_job(job, "idle").at("warnings").as_array().empty());
    std::vector<std::string> shown;
    for (const boost::json::value& run : daemon.runs(job)) {
      const auto& range = run.at("tables").at(table).as_object();
      const auto end = [&](const std::string& prefix) {
        return range.contains("snapshot_id") ? text_at(range, "/" + prefix + "snapshot_id").substr(0, 3)
                                             : std::to_string(range.at(prefix + "version").as_int64());
      };
      shown.push_back(fmt::format("{}({}..{})", text_at(run, "/partition"), end("from_"), end("")));
    }
    return fmt::format("{}", fmt::join(shown, " "));
  }

  TestDaemon daemon{""};

 private:
  std::filesystem::path step_folder(std::string_view step) const {
    return source_path("tests/data/old-tables") / name_ / step;
  }

  std::string name_;
};

std::string daily_job(std::string_view table) { return job_entry(table, table, "partition_by: day"); }

BOOST_AUTO_TEST_SUITE(old_tables)

BOOST_AUTO_TEST_CASE(column_mapping_is_found_in_a_checkpoint) {
  const OldTables tables("delta-old-column-mapping", daily_job("t"));
  tables.lay("step1");
  BOOST_TEST(tables.runs("t", "t", 1) == "2026-01-03(-1..2)");
}

BOOST_AUTO_TEST_CASE(metadata_is_found_in_checksum_files_and_json_checkpoints) {
  const OldTables tables("delta-old-metadata-in-json-ignored",
                         daily_job("newer_crc") + daily_job("oldest_crc") + daily_job("json_checkpoint"));
  tables.lay("step1");
  for (const char* table : {"newer_crc", "oldest_crc", "json_checkpoint"})
    BOOST_TEST(tables.runs(table, table, 1) == "2026-01-04(-1..3)");
}

BOOST_AUTO_TEST_CASE(a_day_that_is_only_in_a_checkpoint_is_present) {
  const OldTables tables("delta-old-partitions-forgotten",
                         job_entry("all", "orders, refunds_old", "partition_by: day, condition: ALL_UPDATED") +
                             job_entry("needs", "orders", "partition_by: day, requires: [refunds_old]") +
                             daily_job("refunds_old"));
  tables.lay("step1");
  BOOST_TEST(tables.runs("all", "refunds_old", 1) == "2026-01-01(-1..1)");
  BOOST_TEST(tables.runs("needs", "orders", 1) == "2026-01-01(-1..2)");
  tables.daemon.post_json("/v1/jobs/refunds_old/runs", R"({"partitions": {"from": "2026-01-01", "to": "2026-01-01"}})");
  BOOST_TEST(tables.runs("refunds_old", "refunds_old", 1) == "2026-01-01(-1..1)");
}

BOOST_AUTO_TEST_CASE(a_run_names_no_version_that_is_cleaned_up) {
  const OldTables tables("delta-old-version-not-loadable", job_entry("j", "t, other"));
  tables.lay("step1");
  BOOST_TEST(tables.runs("j", "t", 1) == "(-1..3)");
}

BOOST_AUTO_TEST_CASE(a_remove_without_values_runs_the_day_that_it_empties) {
  const OldTables tables("delta-remove-without-partition-values", daily_job("old") + daily_job("young"));
  tables.lay("step1");
  for (const char* table : {"old", "young"})
    BOOST_TEST(tables.runs(table, table, 2) == "2026-01-02(-1..2) 2026-01-03(-1..2)");
}

BOOST_AUTO_TEST_CASE(a_day_that_waits_still_runs_when_its_table_is_replaced) {
  const OldTables tables("delta-old-column-mapping", daily_job("t"));
  tables.daemon.post_json("/v1/jobs/t/pause");
  tables.lay("step1");
  wait_for_table(tables.daemon, "t", "version", 2);
  place_file(tables.daemon.folder() / "t" / delta_path(3), R"({"metaData":{"id":"new","partitionColumns":["day"]}})");
  wait_for_table(tables.daemon, "t", "life", 1);
  tables.daemon.post_json("/v1/jobs/t/resume");
  BOOST_TEST(tables.runs("t", "t", 1) == "2026-01-03(-1..3)");
}

BOOST_AUTO_TEST_CASE(a_checkpoint_alone_is_a_table) {
  const OldTables tables("delta-checkpoint-only", job_entry("j", "t"));
  BOOST_TEST(text_at(wait_for_table(tables.daemon, "t", "version", 1), "/state") == "ok");
}

BOOST_AUTO_TEST_CASE(a_catalog_managed_table_fails_the_check_and_marks_its_jobs) {
  TestDaemon daemon(fmt::format("tables: {{t: {{location: '{}'}}}}\njobs:\n{}",
                                source_path("tests/data/old-tables/delta-catalog-managed/before/t").string(),
                                job_entry("j", "t")));
  const Finished check = daemon.command({"check", "-c", daemon.config_file()});
  BOOST_TEST((check.status == 1 && contains(check.errors, "its catalog is needed")));
  daemon.start();
  BOOST_TEST(contains(text_at(daemon.wait_for_job("j", "error"), "/why"), "its catalog is needed"));
}

BOOST_AUTO_TEST_CASE(a_range_after_a_rollback_is_the_whole_table) {
  const OldTables tables("iceberg-range-after-rollback", job_entry("j", "t"));
  std::string runs;
  for (const int step : {1, 2, 3, 4}) {
    tables.lay(fmt::format("step{}", step));
    runs = tables.runs("j", "t", step);
  }
  BOOST_TEST(runs == "(..993) (..299) (299..195) (195..774)");
}

BOOST_AUTO_TEST_CASE(a_job_follows_its_column_from_days_to_hours) {
  const OldTables tables("iceberg-partition-evolution",
                         job_entry("field", "t", "partition_by: {column: ts_day, period: day}") +
                             job_entry("source", "t", "partition_by: {column: ts, period: day}"));
  tables.lay("step1");
  for (const char* job : {"field", "source"}) tables.runs(job, "t", 1);
  tables.lay("step2");
  for (const char* job : {"field", "source"})
    BOOST_TEST(tables.runs(job, "t", 2) == "2026-01-02(..584) 2026-01-03(..647)");
}

BOOST_AUTO_TEST_CASE(the_check_names_a_column_that_the_table_lacks) {
  const OldTables tables("delta-old-column-mapping", job_entry("j", "t", "partition_by: date"));
  const Finished check = tables.daemon.command({"check", "-c", tables.daemon.config_file()});
  BOOST_TEST(contains(check.errors, R"(has partition_by "date", but table "t" is partitioned only by "day")"));
}

BOOST_AUTO_TEST_CASE(a_gap_that_hides_partitions_is_told_to_the_job_with_its_cause) {
  const OldTables tables("delta-old-column-mapping", daily_job("t"));
  place_file(tables.daemon.folder() / "t" / delta_path(5), delta_commit(5, false));
  wait_until("the job is told",
             [&] { return !tables.daemon.get_json("/v1/jobs/t").at("warnings").as_array().empty(); });
  BOOST_TEST(
      contains(text_at(tables.daemon.get_json("/v1/jobs/t"), "/warnings/0"), "versions 2 to 4 were gone from the log"));
  wait_until("the alert", [&] { return !alerts(tables.daemon, "no_partition").empty(); });
  BOOST_TEST(contains(alerts(tables.daemon, "no_partition").at(0), "versions 2 to 4 were gone from the log"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
