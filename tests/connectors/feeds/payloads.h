#pragma once

// Each sender's events, model-written from its documentation.

#include <string>
#include <string_view>

#include <fmt/core.h>

#include "base/encoding.h"
#include "connectors/feeds/json.h"

namespace tablecue::testing {

inline std::string log_file(std::string_view folder, int version) {
  return fmt::format("{}/_delta_log/{:020}.json", folder, version);
}

inline std::string s3_record(std::string_view key, std::string_view name = "ObjectCreated:Put",
                             std::string_view more = R"(,"sequencer":"00a1")", std::string_view bucket = "lake") {
  return fmt::format(R"({{"Records":[{{"eventName":"{}","eventTime":"2026-01-01T09:00:00.000Z",)"
                     R"("s3":{{"bucket":{{"name":"{}"}},"object":{{"key":"{}"{}}}}}}}]}})",
                     name, bucket, key, more);
}

inline std::string eventbridge(std::string_view key, std::string_view type = "Object Created") {
  return fmt::format(R"({{"id":"e","detail-type":"{}","time":"2026-01-01T09:00:00Z",)"
                     R"("detail":{{"bucket":{{"name":"lake"}},"object":{{"key":"{}","sequencer":"A1"}}}}}})",
                     type, key);
}

inline std::string sns(std::string_view message) {
  return R"({"Type":"Notification","TopicArn":"arn:topic","Message":)" + json_string(message) + "}";
}

inline std::string sns_subscription(std::string_view url) {
  return R"({"Type":"SubscriptionConfirmation","TopicArn":"arn:topic","SubscribeURL":)" + json_string(url) + "}";
}

inline std::string gcs_push(std::string_view object, std::string_view type = "OBJECT_FINALIZE",
                            std::string_view generation = "17", std::string_view more = "") {
  return fmt::format(R"({{"message":{{"messageId":"1","attributes":{{"eventType":"{}","bucketId":"lake",)"
                     R"("objectId":"{}","objectGeneration":"{}"{}}}}},"subscription":"s"}})",
                     type, object, generation, more);
}

inline std::string azure_url(std::string_view path) {
  return fmt::format("https://acct.dfs.core.windows.net/lake/{}", path);
}

inline std::string azure_event(std::string_view type, std::string_view path, std::string_view api = "PutBlob") {
  return fmt::format(R"([{{"id":"e1","eventType":"Microsoft.Storage.{}","eventTime":"2026-01-01T09:00:00.9584103Z",)"
                     R"("data":{{"api":"{}","url":"{}","eTag":"\"0x8D\"","sequencer":"000000000000044200b1"}}}}])",
                     type, api, azure_url(path));
}

inline std::string azure_rename(std::string_view type, std::string_view from, std::string_view to) {
  return fmt::format(R"({{"specversion":"1.0","id":"e2","type":"Microsoft.Storage.{}",)"
                     R"("data":{{"sourceUrl":"{}","destinationUrl":"{}","sequencer":"0c"}}}})",
                     type, azure_url(from), azure_url(to));
}

constexpr std::string_view azure_validation =
    R"([{"id":"v","eventType":"Microsoft.EventGrid.SubscriptionValidationEvent",)"
    R"("data":{"validationCode":"51\"2d","validationUrl":"https://grid.invalid/"}}])";

inline std::string cloud_event(std::string_view data, std::string_view id = "e1", std::string_view key = "data") {
  return fmt::format(R"({{"specversion":"1.0","id":"{}","source":"/loader","type":"commit","subject":"Sales.Orders",)"
                     R"("time":"2026-01-01T09:00:00Z","{}":{}}})",
                     id, key, data);
}

inline std::string dataset(std::string_view space, std::string_view name, std::string_view facets = "") {
  return fmt::format(R"({{"namespace":"{}","name":"{}","facets":{{{}}}}})", space, name, facets);
}

inline std::string version_facet(std::string_view version) {
  return fmt::format(R"("version":{{"datasetVersion":"{}"}})", version);
}

inline std::string lifecycle(std::string_view change, std::string_view former = "none") {
  return fmt::format(R"("lifecycleStateChange":{{"lifecycleStateChange":"{}","previousIdentifier":{}}})", change,
                     dataset("hive", former));
}

inline std::string lineage(std::string_view outputs, std::string_view type = "COMPLETE", std::string_view run = "r1") {
  return fmt::format(R"({{"eventType":"{}","eventTime":"2026-01-01T09:00:00Z","run":{{"runId":"{}"}},)"
                     R"("job":{{"namespace":"etl","name":"load"}},"inputs":[{}],"outputs":[{}]}})",
                     type, run, dataset("hive", "inner"), outputs);
}

inline std::string lakekeeper(std::string_view type, std::string_view data = "null", std::string_view id = "e1",
                              std::string_view space = "web", std::string_view warehouse = "w1") {
  return fmt::format(R"({{"specversion":"1.0","id":"{}","source":"uri:catalog","type":"{}","tabular-type":"table",)"
                     R"("tabular-id":"T-1","warehouse-id":"{}","namespace":"{}","name":"visits","data":{}}})",
                     id, type, warehouse, space, data);
}

// Adds snapshot 9007199254740993 on top of 41, and points `ref` at it.
inline std::string snapshot_update(std::string_view operation, std::string_view ref = "main", int old_head = 41) {
  return fmt::format(R"({{"requirements":[{{"type":"assert-ref-snapshot-id","ref":"{1}","snapshot-id":{2}}}],)"
                     R"("updates":[{{"action":"add-snapshot","snapshot":{{"snapshot-id":9007199254740993,)"
                     R"("parent-snapshot-id":41,"summary":{{"operation":"{0}"}}}}}},)"
                     R"({{"action":"set-snapshot-ref","ref-name":"{1}","snapshot-id":9007199254740993}}]}})",
                     operation, ref, old_head);
}

inline std::string glue(std::string_view change, std::string_view names = R"("tableName":"orders")",
                        std::string_view database = "sales") {
  return fmt::format(R"({{"id":"e1","detail-type":"Glue Data Catalog Table State Change","account":"1",)"
                     R"("region":"eu-west-1","detail":{{"databaseName":"{}","typeOfChange":"{}",{}}}}})",
                     database, change, names);
}

inline std::string loader(std::string_view batch, std::string_view ok = "true") {
  return fmt::format(R"({{"loads":[{{"ok":{},"target":{{"a/b":"Sales.Orders"}},"batch":{},"day":"2026-01-01",)"
                     R"("at":1767258000000}}]}})",
                     ok, batch);
}

}  // namespace tablecue::testing
