#pragma once

// Model-written Delta logs of the table "t" in a stand-in store.

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

#include "follower.h"

namespace tablecue::testing {

constexpr auto delta = TableSpec::Format::delta;

inline std::string log_file(std::int64_t version, std::string_view ending = "json") {
  return fmt::format("t/_delta_log/{:020}.{}", version, ending);
}

inline std::string metadata(std::string_view id, std::string_view columns = "") {
  return fmt::format("{{\"metaData\":{{\"id\":\"{}\",\"partitionColumns\":[{}]}}}}\n{{\"protocol\":{{}}}}\n", id,
                     columns);
}

inline std::string add(std::string_view values = "{}", std::string_view path = "p") {
  return fmt::format("{{\"add\":{{\"path\":\"{}\",\"partitionValues\":{},\"dataChange\":true}}}}\n", path, values);
}

inline std::string add_day(std::string_view day, std::string_view file = "1") {
  return add(fmt::format(R"({{"day":"{}"}})", day), fmt::format("{}{}", day, file));
}

struct DeltaLake {
  StandInStore store;
  Follower follower{delta, "s3://lake/t", store};

  void write(std::int64_t first, std::int64_t last, std::string_view id = "a") {
    for (std::int64_t version = first; version <= last; ++version) {
      store.put(log_file(version), version == 0 ? metadata(id) : add("{}", id));
    }
  }

  std::size_t requests_of_a_poll() {
    const std::size_t before = store.request_count();
    BOOST_TEST(follower.next() == "ok");
    return store.request_count() - before;
  }

  std::string table_id() { return follower.read_all().commits.at(0).table_id; }
};

}  // namespace tablecue::testing
