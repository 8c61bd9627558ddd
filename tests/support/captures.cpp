#include "tests/support/captures.h"

#include <algorithm>
#include <sstream>

#include <boost/json/parse.hpp>

#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

namespace json = boost::json;

constexpr std::string_view recreated_log =
    R"({"commitInfo":{"timestamp":1798184500000,"operation":"WRITE"}}
{"metaData":{"id":"b8034dbe-1c8c-4639-a9f1-6b67592e1b22","partitionColumns":["day"]}}
{"add":{"path":"day=2026-01-03/part-0.parquet","partitionValues":{"day":"2026-01-03"},"dataChange":true}})";

std::string text_at(const json::value& object, std::string_view key) {
  const json::value* found = object.as_object().if_contains(key);
  return found != nullptr && found->is_string() ? std::string(found->as_string()) : "";
}

void add_partitions(const json::value& holder, CaptureStep& step) {
  for (const json::value& item : holder.at("partitions").as_array()) {
    step.partitions.push_back({{"day", text_at(item, "day")}});
  }
}

CaptureStep step_of(const json::value& expected, TableSpec::Format format) {
  CaptureStep step{.name = text_at(expected, "step"),
                   .snapshot = text_at(expected, "snapshot_after"),
                   .metadata_file = text_at(expected, "metadata_after"),
                   .data_changed = expected.at("data_changed").as_bool()};
  if (format == TableSpec::Format::delta) {
    step.dropped = expected.at("version_after").is_null();
    if (!step.dropped) step.version = Version{expected.at("version_after").as_int64()};
    for (const json::value& commit : expected.at("commits").as_array()) add_partitions(commit, step);
  } else {
    step.dropped = format == TableSpec::Format::iceberg && step.metadata_file.empty();
    add_partitions(expected, step);
  }
  std::ranges::sort(step.partitions);
  return step;
}

std::string content_of(const CaptureStep& step, const std::string& key) {
  const std::string name = key.substr(key.rfind('/') + 1);
  if (name == "_SUCCESS") return "";
  if (contains(key, "/metadata/")) return read_file(source_path("tests/data/iceberg-customers/metadata") / name);
  if (!contains(key, "/_delta_log/")) return "filler for " + key;
  if (step.name == "recreate") return std::string(recreated_log);
  return read_file(source_path("tests/data/delta-orders/_delta_log") / name);
}

}  // namespace

std::vector<CaptureStep> capture_steps(TableSpec::Format format) {
  std::string name = "minio-files.jsonl";
  if (format == TableSpec::Format::delta) name = "minio-delta.jsonl";
  if (format == TableSpec::Format::iceberg) name = "minio-iceberg.jsonl";
  const json::value expected = json::parse(read_file(source_path("tests/data/expected.json")));
  std::vector<CaptureStep> steps;
  for (const json::value& step : expected.at(name).as_array()) steps.push_back(step_of(step, format));
  std::istringstream lines(read_file(source_path("tests/data") / name));
  for (std::string line; std::getline(lines, line);) {
    const json::value request = json::parse(line);
    std::ranges::find(steps, text_at(request, "step"), &CaptureStep::name)->events.push_back(text_at(request, "body"));
  }
  return steps;
}

void reveal(const CaptureStep& step, StandInStore& store) {
  for (const std::string& body : step.events) {
    const json::value event = json::parse(body);
    const std::string key = text_at(event, "Key").substr(std::string_view("lake/").size());
    if (contains(text_at(event, "EventName"), "ObjectRemoved")) {
      store.remove(key);
    } else if (!key.ends_with('/')) {
      store.put(key, content_of(step, key), text_at(event.at_pointer("/Records/0/s3/object"), "eTag"));
    }
  }
}

void reveal(const CaptureStep& step, StandInStore& store, StandInCatalog& catalog) {
  reveal(step, store);
  if (step.dropped) {
    catalog.drop_table("sales.customers");
  } else {
    catalog.set_table("sales.customers", content_of(step, "/metadata/" + step.metadata_file));
  }
}

}  // namespace tablecue::testing
