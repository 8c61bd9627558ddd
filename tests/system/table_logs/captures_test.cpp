// MinIO's captured events go to the daemon, while the stand-ins reveal the captured files step by step.

#include "tests/support/captures.h"

#include <algorithm>
#include <random>

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

#include "lake.h"

namespace tablecue::testing {
namespace {

namespace json = boost::json;
using Format = TableSpec::Format;

enum class Order { as_captured, shuffled, twice };

class Replay {
 public:
  Replay(Format format, std::string_view table_keys, Order order)
      : format_(format),
        order_(order),
        daemon_(fmt::format("stores:\n{}catalogs: {{rest: {{url: '{}'}}}}\ntables:\n  t: {{{}}}\njobs:\n{}",
                            store_entry(store_), catalog_.url(), table_keys, job_entry("j", "t"))) {
    daemon_.start();
    if (format != Format::files) wait_for_table(daemon_, "t", "state", "dropped");
  }

  void play(const CaptureStep& step, bool starts_run) {
    BOOST_TEST_INFO_SCOPE("step " << step.name << " in order " << static_cast<int>(order_));
    if (format_ == Format::iceberg) {
      reveal(step, store_, catalog_);
    } else {
      reveal(step, store_);
    }
    send(step.events);
    if (step.dropped) {
      wait_for_table(daemon_, "t", "state", "dropped");
      daemon_.wait_for_job("j", "error");
    } else {
      if (starts_run) check_run(step, daemon_.wait_for_run("j", runs_++, "succeeded"));
      wait_until("the step is read", [&] { return has_read(step); });
      daemon_.wait_for_job("j", "idle");
    }
    BOOST_TEST(daemon_.runs("j").size() == runs_);
  }

 private:
  void send(std::vector<std::string> events) {
    if (order_ == Order::shuffled) std::ranges::shuffle(events, random_);
    for (int round = 0; round < (order_ == Order::twice ? 2 : 1); ++round) {
      for (const std::string& event : events) daemon_.post_json("/v1/feeds/s3", event);
    }
  }

  bool has_read(const CaptureStep& step) {
    if (format_ == Format::iceberg) {
      // Readings of one table never overlap, so the first of two further ones has been applied.
      wait_until("the catalog is asked twice",
                 [&, before = catalog_.request_count()] { return catalog_.request_count() >= before + 2; });
    }
    if (!step.version) return true;
    const json::value page = daemon_.get_json("/v1/tables/t/commits?limit=1000");
    const auto& commits = page.at("commits").as_array();
    const auto* const newest =
        std::ranges::find_if(commits, [](const json::value& commit) { return commit.at("source") == "log"; });
    return newest != commits.end() && newest->at("version") == step.version->value;
  }

  void check_run(const CaptureStep& step, const json::value& run) {
    const json::value& range = run.at("tables").at("t");
    if (format_ == Format::delta) {
      BOOST_TEST(range.at("from_version").as_int64() == (step.name == "recreate" ? -1 : version_));
      version_ = range.at("version").as_int64();
      BOOST_TEST(version_ == step.version->value);
    } else if (format_ == Format::iceberg) {
      if (step.name == "rollback") snapshot_.clear();  // The run covers the whole table.
      BOOST_TEST(text_at(range, "/from_snapshot_id") == std::exchange(snapshot_, step.snapshot));
      BOOST_TEST(text_at(range, "/snapshot_id") == step.snapshot);
      BOOST_TEST(range.at("version").is_null());
    }
    std::set<PartitionValues> partitions;
    const json::value page = daemon_.get_json("/v1/runs/" + text_at(run, "/key") + "/commits");
    for (const json::value& commit : page.at("commits").as_array()) {
      for (const json::value& item : commit.at("partitions").as_array())
        partitions.insert({{"day", text_at(item, "/day")}});
    }
    BOOST_TEST((step.name == "rollback" ? std::ranges::includes(partitions, step.partitions)
                                        : std::ranges::equal(partitions, step.partitions)));
  }

  Format format_;
  Order order_;
  StandInStore store_;
  StandInCatalog catalog_;
  TestDaemon daemon_;
  std::mt19937 random_{5};
  std::size_t runs_{};
  std::int64_t version_{-1};
  std::string snapshot_;
};

void replay_in_every_order(Format format, std::string_view table_keys, bool by_marker = false) {
  for (const Order order : {Order::as_captured, Order::shuffled, Order::twice}) {
    Replay replay(format, table_keys, order);
    for (const CaptureStep& step : capture_steps(format)) replay.play(step, step.data_changed != by_marker);
  }
}

BOOST_AUTO_TEST_SUITE(captures)

BOOST_AUTO_TEST_CASE(delta) {
  replay_in_every_order(Format::delta, "location: 's3://lake/sales/orders', poll_seconds: 0");
}

// A drop sends no event, so this table is polled.
BOOST_AUTO_TEST_CASE(iceberg) {
  replay_in_every_order(Format::iceberg,
                        "location: 's3://lake/warehouse/sales/customers', catalog: rest, name_in_catalog: "
                        "sales.customers, poll_seconds: 0.05");
}

BOOST_AUTO_TEST_CASE(files) {
  replay_in_every_order(Format::files, "location: 's3://lake/landing/clicks', format: files, poll_seconds: 0");
}

BOOST_AUTO_TEST_CASE(files_with_a_marker) {
  replay_in_every_order(Format::files,
                        "location: 's3://lake/landing/clicks', format: files, marker: _SUCCESS, poll_seconds: 0", true);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
