#include "lake.h"

#include <fmt/format.h>

#include "base/text.h"

namespace tablecue::testing {

namespace json = boost::json;

std::string delta_path(std::int64_t version) { return fmt::format("_delta_log/{:020}.json", version); }

std::string delta_commit(std::int64_t version, bool data_change, std::string_view table_id) {
  const std::string metadata = fmt::format(R"({{"metaData":{{"id":"{}","partitionColumns":[]}}}})", table_id) + "\n";
  return (version == 0 ? metadata : "") +
         fmt::format(R"({{"add":{{"path":"{}-{}.parquet","partitionValues":{{}},"dataChange":{}}}}})", table_id,
                     version, data_change) +
         "\n";
}

void put_delta(StandInStore& store, const std::string& folder, std::int64_t version, std::string_view table_id) {
  store.put(folder + "/" + delta_path(version), delta_commit(version, true, table_id));
}

std::string store_entry(const StandInStore& store, std::string_view prefix) {
  return fmt::format("  '{}': {{endpoint: '{}', access_key: test-key, secret_key: test-secret}}\n", prefix,
                     store.endpoint());
}

std::string job_entry(std::string_view job, std::string_view table, std::string_view more_keys) {
  return fmt::format("  {}: {{trigger: {{table_update: {{table_names: [{}], {}}}}}, run: {{command: ['true']}}}}\n",
                     job, table, more_keys);
}

void place_file(const std::filesystem::path& path, std::string_view content) {
  const std::filesystem::path hidden = path.parent_path() / ".part";
  write_file(hidden, content);
  std::filesystem::rename(hidden, path);
}

std::vector<std::string> alerts(const TestDaemon& daemon, std::string_view event) {
  std::vector<std::string> messages;
  const json::value page = daemon.get_json("/v1/alerts");
  for (const json::value& alert : page.at("alerts").as_array()) {
    if (text_at(alert, "/event") == event) messages.push_back(text_at(alert, "/message"));
  }
  return messages;
}

std::string text_at(const json::value& value, std::string_view pointer) {
  const json::value& found = value.at_pointer(pointer);
  return found.is_null() ? "" : std::string(found.as_string());
}

json::value wait_for_table(const TestDaemon& daemon, const std::string& table, std::string_view field,
                           const json::value& value) {
  json::value status;
  wait_until(fmt::format("table {} has the expected {}", table, field), [&] {
    status = daemon.get_json("/v1/tables/" + percent_encode(table));
    return status.at(field) == value;
  });
  return status;
}

std::string settled_ranges(const TestDaemon& daemon, const std::string& job, const std::string& table) {
  daemon.wait_for_job(job, "idle");
  std::vector<std::string> ranges;
  for (const json::value& run : daemon.runs(job)) {
    const json::value& range = run.at("tables").at(table);
    ranges.push_back(fmt::format("{}..{}", range.at("from_version").as_int64(), range.at("version").as_int64()));
  }
  return fmt::format("{}", fmt::join(ranges, " "));
}

void wait_for_requests(const StandInStore& store, std::size_t count) {
  wait_until("the store is asked again",
             [&, enough = store.request_count() + count] { return store.request_count() >= enough; });
}

}  // namespace tablecue::testing
