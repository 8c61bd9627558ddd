#include "tests/system/disk/helpers.h"

#include <boost/test/unit_test.hpp>

namespace tablecue::testing {

namespace fs = std::filesystem;

const std::string_view one_job = R"(
tables: {orders: {}}
jobs:
  report:
    trigger: {table_update: {table_names: [orders]}}
    run: {command: [echo, reported]}
)";

std::map<fs::path, std::string> fingerprint(const fs::path& folder) {
  std::map<fs::path, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    files[entry] = fmt::format("{} {}", entry.last_write_time().time_since_epoch().count(),
                               entry.is_regular_file() ? read_file(entry) : "");
  }
  return files;
}

void copy_folder(const fs::path& from, const fs::path& to) {
  lose_folder(to);
  fs::copy(from, to, fs::copy_options::recursive);
}

void change_file(const fs::path& file, const std::function<void(std::string&)>& change) {
  std::string bytes = read_file(file);
  change(bytes);
  write_file(file, bytes);
}

void expect_refusal(TestDaemon& daemon, std::string_view message) {
  const auto before = fingerprint(daemon.folder() / "data");
  BOOST_REQUIRE(!daemon.try_start());
  BOOST_TEST(daemon.process().wait() == 1);
  BOOST_TEST(contains(daemon.log(), message), daemon.log());
  BOOST_CHECK(fingerprint(daemon.folder() / "data") == before);
}

std::int64_t version_of(const TestDaemon& daemon, const std::string& table) {
  return daemon.get_json("/v1/tables/" + table).at("version").as_int64();
}

std::string storage_error(const std::function<void()>& action) try {
  action();
  return "";
} catch (const StorageError& error) {
  return error.what();
}

Sender::Sender(const TestDaemon& daemon, std::string table)
    : thread_([this, &daemon, table = std::move(table)](const std::stop_token& stop) {
        const auto next = [&] { return fmt::format(R"({{"table": "{}", "version": {}}})", table, acknowledged_ + 1); };
        while (!stop.stop_requested() && daemon.post("/v1/commits", next()).status == 200) ++acknowledged_;
      }) {}

void Sender::wait_for_more(std::int64_t count) const {
  const std::int64_t wanted = acknowledged_ + count;
  wait_until("more commits are acknowledged", [&] { return acknowledged_ >= wanted; });
}

void lose_folder(const fs::path& folder) {
  const TemporaryFolder bin;
  if (fs::exists(folder)) fs::rename(folder, bin / "lost");
}

}  // namespace tablecue::testing
