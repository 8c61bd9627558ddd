// Locations, file names, and the events of the three object stores.

#include <set>

#include <boost/test/unit_test.hpp>

#include "base/text.h"
#include "connectors/feeds/object_names.h"
#include "tests/connectors/feeds/outcome.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

constexpr std::string_view third_commit = "sales/orders/_delta_log/00000000000000000003.json";

FeedResult replay(std::string_view capture, const Locations& locations = example_locations()) {
  FeedResult all;
  for_each_json(read_file(source_path("tests/data") / capture), [&](Json request) {
    const FeedResult result = read_feed("s3", {.body = request.text("/body")}, locations);
    for (const Notice& notice : result.notices) all.add(notice);
    all.unrelated.count += result.unrelated.count;
    BOOST_TEST(result.rejected.count == 0);
  });
  return all;
}

std::string other_bucket(std::string_view key, std::string_view sequencer = "1") {
  return s3_record(key, "ObjectCreated:Put", fmt::format(R"(,"eTag":"e","sequencer":"{}")", sequencer), "other");
}

}  // namespace

BOOST_AUTO_TEST_SUITE(locations)

BOOST_AUTO_TEST_CASE(every_spelling_gives_one_location) {
  for (const auto& [text, normal] : std::initializer_list<std::pair<const char*, const char*>>{
           {" S3A://Lake/Sales// ", "s3://lake/Sales"},
           {"s3n://lake/", "s3://lake"},
           {"gs://lake/a b", "gs://lake/a b"},
           {"abfs://lake@Acct.dfs.core.windows.net/a/", "abfss://lake@acct/a"},
           {"abfss://lake@acct/a", "abfss://lake@acct/a"},
           {"wasbs://lake@acct.blob.core.windows.net/a", "abfss://lake@acct/a"},
           {"https://acct.blob.core.windows.net/lake/a%20b", "abfss://lake@acct/a b"},
           {"https://acct.dfs.core.windows.net/lake", "abfss://lake@acct"},
           {"file:///data/a%20b/", "/data/a b"},
           {"file://localhost/data", "/data"},
           {"file:/data", "/data"},
           {"/data//x/../50%25", "/data/50%25"}}) {
    BOOST_TEST(normal_location(text).value_or("none") == normal);
  }
  for (const auto* text : {"", "/", "data/x", "s3://", "s3:///a", "s3://key:secret@lake/a", "hdfs://host/a",
                           "abfss://acct/a", "https://example.invalid/a/b", "file://host/a", "s3://lake/a\nb",
                           "https://acct.blob.core.windows.net/", "https://acct.blob.core.windows.net/c/a?sig=1"}) {
    BOOST_TEST(!normal_location(text), text);
  }
}

BOOST_AUTO_TEST_CASE(a_file_name_gives_partitions_or_is_skipped) {
  const TableSpec plain;
  const PartitionValues expected{{"at", "09:00"}, {"empty", std::nullopt}, {"none", std::nullopt}, {"sum", "a+b=c"}};
  const auto commit = commit_of_file(plain, "at=09%3A00/x/empty=/none=__HIVE_DEFAULT_PARTITION__/sum=a+b=c/k=v", "t");
  BOOST_CHECK(commit->partitions == std::vector{expected});
  BOOST_TEST(commit_of_file(plain, "a.csv", "t")->id == "a.csv@t");
  BOOST_TEST(commit_of_file(plain, "a.csv", "t")->partitions.empty());
  for (const auto* path : {"", "_SUCCESS", ".a.crc", "_temporary/0/a.csv", "d/.spark/a.csv", "d/", "d_$folder$"}) {
    BOOST_TEST(!commit_of_file(plain, path, "t"), path);
  }
  const TableSpec marked{.marker = "_SUCCESS"};
  BOOST_TEST(commit_of_file(marked, "day=1/_SUCCESS", "t")->partitions.size() == 1);
  for (const auto* path : {"a.csv", "_temporary/_SUCCESS", "x_SUCCESS"}) BOOST_TEST(!commit_of_file(marked, path, "t"));
}

BOOST_AUTO_TEST_CASE(long_and_broken_names_keep_distinct_valid_ids) {
  std::set<std::string> ids;
  for (const std::string& start : {std::string(1024, 'a'), std::string(1024, '\xff'), std::string("a")}) {
    for (const char last : {'\xfe', '\xff'}) {
      const std::string id = commit_of_file({}, start + last, "t")->id;
      BOOST_TEST((id.size() <= max_name_bytes && valid_utf8(id) == id && ids.insert(id).second));
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(captures)

BOOST_AUTO_TEST_CASE(delta_gives_its_commits_and_removals) {
  const FeedResult result = replay("minio-delta.jsonl");
  std::vector<std::int64_t> created;
  std::set<std::int64_t> removed;
  std::set<std::string> ids;
  for (const Notice& notice : result.notices) {
    BOOST_CHECK(notice.table.value == "orders" && notice.commit.timestamp && notice.log_file->order.size() == 16);
    ids.insert(notice.commit.id);
    if (notice.log_file->removed) {
      removed.insert(notice.commit.version->value);
    } else {
      created.push_back(notice.commit.version->value);
    }
  }
  BOOST_CHECK((created == std::vector<std::int64_t>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0}));
  BOOST_TEST(removed.size() == 12);
  BOOST_TEST(ids.size() == 25);
  BOOST_TEST(result.ignored() == 25);
}

BOOST_AUTO_TEST_CASE(iceberg_gives_only_hints_and_one_for_each_move_of_the_catalog) {
  std::set<std::string> hinted;
  for_each_json(read_file(source_path("tests/data/minio-iceberg.jsonl")), [&](Json request) {
    const std::string_view body = request.text("/body");
    const bool is_metadata = contains(body, R"(.metadata.json")");
    BOOST_TEST(outcome("s3", body) == (is_metadata ? "customers hint" : "unrelated"));
    if (is_metadata) hinted.emplace(request.text("/step"));
  });
  for_each_json(read_file(source_path("tests/data/expected.json")), [&](Json expected) {
    expected.at("/minio-iceberg.jsonl").for_each([&](Json step) {
      if (step.at("/metadata_after").exists()) BOOST_TEST(hinted.contains(std::string(step.text("/step"))));
    });
  });
  BOOST_TEST(hinted.size() == 13);  // Every step but the drop, which sends nothing.
}

BOOST_AUTO_TEST_CASE(files_give_a_commit_each_or_one_for_the_marker) {
  const std::vector<PartitionValues> day{{{"day", "2026-01-01"}}};
  const FeedResult plain = replay("minio-files.jsonl");
  BOOST_REQUIRE(plain.notices.size() == 2 && plain.ignored() == 1);
  BOOST_TEST(plain.notices[1].commit.id.starts_with("day=2026-01-01/part 0001 café.csv@"));
  BOOST_CHECK(plain.notices[0].commit.partitions == day && plain.notices[1].commit.partitions == day);

  const std::vector<TableSpec> tables{{.name = {"t"},
                                       .location = "s3://lake/landing/clicks",
                                       .format = TableSpec::Format::files,
                                       .marker = "_SUCCESS"}};
  const FeedResult marked = replay("minio-files.jsonl", Locations(tables));
  BOOST_REQUIRE(marked.notices.size() == 1 && marked.ignored() == 2);
  BOOST_CHECK(marked.notices[0].commit.partitions == day);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(s3)

BOOST_AUTO_TEST_CASE(every_envelope_gives_the_same_notice) {
  const std::string bare = s3_record(third_commit);
  for (const std::string& body : {bare, sns(bare), eventbridge(third_commit), "[" + eventbridge(third_commit) + "]",
                                  R"({"Records":[{"body":)" + json_string(sns(bare)) + "}]}"}) {
    const Notice notice = only_notice("s3", body);
    BOOST_TEST(outcome("s3", body) == "orders v3");
    BOOST_TEST(notice.commit.id == "s3:created:3:A1");
    BOOST_TEST(notice.log_file->order == "A1");
    BOOST_TEST(format_time(*notice.commit.timestamp) == "2026-01-01T09:00:00Z");
  }
  BOOST_TEST(outcome("s3", sns(sns(sns(sns(bare))))) == "rejected");
}

BOOST_AUTO_TEST_CASE(without_a_sequencer_there_is_no_order_but_an_id) {
  const Notice first = only_notice("s3", s3_record(third_commit, "ObjectCreated:Put", R"(,"eTag":"a")"));
  const Notice second = only_notice("s3", s3_record(third_commit, "ObjectCreated:Put", R"(,"eTag":"b")"));
  BOOST_TEST(first.log_file->order.empty());
  BOOST_TEST(first.commit.id != second.commit.id);
}

BOOST_AUTO_TEST_CASE(only_creations_and_removals_count) {
  for (const auto* name :
       {"s3:ObjectRemoved:Delete", "ObjectRemoved:DeleteMarkerCreated", "LifecycleExpiration:Delete"}) {
    BOOST_TEST(outcome("s3", s3_record(third_commit, name)) == "orders v3 removed");
  }
  BOOST_TEST(outcome("s3", eventbridge(third_commit, "Object Deleted")) == "orders v3 removed");
  for (const auto* name : {"s3:ObjectCreated:PutTagging", "s3:ObjectAccessed:Get", "s3:ObjectRemoved:NoOP"}) {
    BOOST_TEST(outcome("s3", s3_record(third_commit, name)) == "unrelated");
  }
  BOOST_TEST(outcome("s3", s3_record(third_commit, "LifecycleExpiration:Delete", R"(,"versionId":"old")")) ==
             "unrelated");
  BOOST_TEST(outcome("s3", eventbridge(third_commit, "Object Tags Added")) == "unrelated");
  BOOST_TEST(outcome("s3", R"({"Event":"s3:TestEvent","Bucket":"lake"})") == "unrelated");
}

BOOST_AUTO_TEST_CASE(a_key_names_its_table_by_whole_segments) {
  const auto key = [](std::string_view folder) { return fmt::format("{}_delta_log/{:020}.json", folder, 3); };
  BOOST_TEST(outcome("s3", s3_record(key("sales/orders/inner/"))) == "inner v3");
  BOOST_TEST(outcome("s3", s3_record(key(""))) == "root v3");
  BOOST_TEST(outcome("s3", s3_record(key("a+b%2F"))) == "spaced v3");
  BOOST_TEST(outcome("s3", s3_record(key("c%2Bd/"))) == "plus v3");
  BOOST_TEST(outcome("s3", eventbridge(key("c+d/"))) == "plus v3");
  for (const auto* folder : {"sales/orders2/", "sales/orders/other/", "sales/orders", "c+d/", "a%2520b/"}) {
    BOOST_TEST(outcome("s3", s3_record(key(folder))) == "unrelated");
  }
  for (const auto* file :
       {"3.json", "00000000000000000003.crc", "99999999999999999999.json", "-0000000000000000003.json",
        "_commits/00000000000000000003.json", "00000000000000000003.json.tmp", "00000000000000000003"}) {
    BOOST_TEST(outcome("s3", s3_record(fmt::format("sales/orders/_delta_log/{}", file))) == "unrelated");
  }
}

BOOST_AUTO_TEST_CASE(a_file_counts_for_every_table_around_it) {
  BOOST_TEST(outcome("s3", other_bucket("landing/marked/d%3D1/a.csv")) == "landing commit d=1");
  BOOST_TEST(outcome("s3", other_bucket("landing/marked/d%3D1/_SUCCESS")) == "marked commit d=1");
  BOOST_TEST(outcome("s3", other_bucket("landing2/a.csv")) == "unrelated");
  BOOST_TEST(outcome("s3", s3_record("landing/clicks/a.csv", "ObjectRemoved:Delete")) == "clicks hint");
}

BOOST_AUTO_TEST_CASE(a_marker_that_is_written_again_is_news_though_its_etag_is_the_same) {
  const auto id = [](std::string_view sequencer) {
    return only_notice("s3", other_bucket("landing/marked/_SUCCESS", sequencer)).commit.id;
  };
  BOOST_TEST(id("1") == id("01"));
  BOOST_TEST(id("1") != id("2"));
}

BOOST_AUTO_TEST_CASE(a_readable_table_gets_the_id_that_a_listing_gives) {
  BOOST_TEST(only_notice("s3", other_bucket("listed/a.csv")).commit.id == commit_of_file({}, "a.csv", "e")->id);
}

BOOST_AUTO_TEST_CASE(each_writing_of_a_marker_prompts_a_readable_table) {
  const std::vector<TableSpec> tables{{.name = {"t"},
                                       .location = "s3://other",
                                       .format = TableSpec::Format::files,
                                       .marker = "_SUCCESS",
                                       .readable = true}};
  const auto hint = [&](std::string_view sequencer) {
    return read_feed("s3", {.body = other_bucket("_SUCCESS", sequencer)}, Locations(tables)).notices.at(1);
  };
  BOOST_TEST(hint("1").is_hint);
  BOOST_TEST(hint("1").commit.id == hint("01").commit.id);
  BOOST_TEST(hint("1").commit.id != hint("2").commit.id);
}

BOOST_AUTO_TEST_CASE(a_subscription_is_kept_whole_if_it_is_a_web_address) {
  const std::string url = "https://sns.invalid/?Token=" + std::string(400, 'a');
  BOOST_TEST(send("s3", sns_subscription(url)).subscription->url == url);
  BOOST_TEST(outcome("s3", sns_subscription("javascript:alert(1)")) == "rejected");
}

BOOST_AUTO_TEST_CASE(nonsense_spares_its_neighbours) {
  for (const auto* body : {R"({"Records":[null]})", R"({"eventName":"x","s3":[]})"}) {
    BOOST_TEST(outcome("s3", body) == "rejected");
  }
  BOOST_TEST(outcome("s3", "[7," + sns("{") + "," + s3_record(third_commit) + "]") == "orders v3, rejected, rejected");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(gcs)

BOOST_AUTO_TEST_CASE(generations_order_a_creation_before_its_removal_and_that_before_the_next) {
  const auto order = [](std::string_view type, std::string_view generation) {
    return only_notice("gcs", gcs_push(log_file("orders", 0), type, generation)).log_file->order;
  };
  BOOST_TEST(order("OBJECT_FINALIZE", "15") == "F0");
  BOOST_TEST(order("OBJECT_DELETE", "15") == "F1");
  BOOST_TEST(order("OBJECT_ARCHIVE", "15") == "F1");
  BOOST_TEST(order("OBJECT_FINALIZE", "16") == "100");
  BOOST_TEST(outcome("gcs", gcs_push(log_file("orders", 0), "OBJECT_DELETE")) == "gcs.orders v0 removed");
  BOOST_TEST(outcome("gcs", gcs_push(log_file("orders", 0), "OBJECT_FINALIZE", "x")) == "rejected");
}

BOOST_AUTO_TEST_CASE(a_replaced_generation_and_new_metadata_are_no_events) {
  for (const auto* type : {"OBJECT_DELETE", "OBJECT_ARCHIVE", "OBJECT_METADATA_UPDATE"}) {
    BOOST_TEST(outcome("gcs", gcs_push(log_file("orders", 3), type, "17", R"(,"overwrittenByGeneration":"18")")) ==
               "unrelated");
  }
}

BOOST_AUTO_TEST_CASE(a_file_goes_by_its_plain_name_and_generation_wrapped_or_not) {
  const Notice wrapped = only_notice("gcs", gcs_push("clicks/a+b%20.csv"));
  BOOST_TEST(wrapped.commit.id == "a+b%20.csv@110");
  const HeaderList attributes{{"eventtype", "OBJECT_FINALIZE"},
                              {"bucketid", "lake"},
                              {"objectid", "clicks/a+b%20.csv"},
                              {"objectgeneration", "17"}};
  BOOST_TEST(only_notice("gcs", "", attributes).commit.id == wrapped.commit.id);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(azure)

BOOST_AUTO_TEST_CASE(a_file_counts_when_it_is_closed) {
  for (const auto* api : {"CreateFile", "SftpCreate"}) {
    BOOST_TEST(outcome("azure", azure_event("BlobCreated", third_commit, api)) == "unrelated");
    // A client that never closes the file causes no other event.
    const std::vector<TableSpec> tables{
        {.name = {"inbox"}, .location = "abfss://lake@acct/in", .format = TableFormat::files, .readable = true}};
    const auto opened = [&](const char* path) {
      return outcome(read_feed("azure", {.body = azure_event("BlobCreated", path, api)}, Locations(tables)));
    };
    BOOST_TEST(opened("in/a.csv") == "inbox hint");
    BOOST_TEST(opened("in/_temporary/a.csv") == "unrelated");
  }
  for (const auto* api : {"FlushWithClose", "SftpCommit", "PutBlockList", "CopyBlob"}) {
    BOOST_TEST(outcome("azure", azure_event("BlobCreated", third_commit, api)) == "azure.orders v3");
  }
  BOOST_TEST(only_notice("azure", azure_event("BlobCreated", third_commit)).log_file->order == "44200B1");
  BOOST_TEST(outcome("azure", azure_event("BlobDeleted", third_commit)) == "azure.orders v3 removed");
  BOOST_TEST(outcome("azure", azure_event("BlobTierChanged", third_commit)) == "unrelated");
  BOOST_TEST(outcome("azure", azure_event("BlobCreated", "clicks/day%3D1/a?.csv")) == "azure.clicks commit day=1");
}

BOOST_AUTO_TEST_CASE(both_hosts_are_one_account_and_another_account_is_not) {
  const auto from_host = [](std::string_view host) {
    std::string body = azure_event("BlobCreated", third_commit);
    return outcome("azure", body.replace(body.find("acct.dfs"), 8, host));
  };
  BOOST_TEST(from_host("acct.blob") == "azure.orders v3");
  BOOST_TEST(from_host("acct2.blob") == "unrelated");
}

BOOST_AUTO_TEST_CASE(a_rename_removes_and_creates) {
  const auto renamed = [](std::string_view from, std::string_view to) {
    return outcome("azure", azure_rename("BlobRenamed", from, to));
  };
  BOOST_TEST(renamed("sales/orders/_delta_log/.3.json.tmp", third_commit) == "azure.orders v3");
  BOOST_TEST(renamed(third_commit, "trash/3.json") == "azure.orders v3 removed");
  BOOST_TEST(renamed("a", "b") == "unrelated");
}

BOOST_AUTO_TEST_CASE(a_directory_event_reaches_the_tables_around_and_inside_it) {
  for (const auto* folder : {"sales", "sales/orders", "sales/orders/_delta_log"}) {
    BOOST_TEST(outcome("azure", azure_event("DirectoryDeleted", folder)) == "azure.orders hint");
  }
  BOOST_TEST(outcome("azure", azure_event("DirectoryDeleted", "sale")) == "unrelated");
  BOOST_TEST(outcome("azure", azure_event("DirectoryCreated", "sales/orders")) == "unrelated");
  BOOST_TEST(outcome("azure", azure_rename("DirectoryRenamed", "tmp/1", "clicks/day=1")) ==
             "azure.clicks commit day=1");
  BOOST_TEST(outcome("azure", azure_rename("DirectoryRenamed", "tmp/1", "clicks/_tmp")) == "azure.clicks hint");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
