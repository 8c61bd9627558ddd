#include <fstream>
#include <thread>

#include <boost/test/unit_test.hpp>

#include "connectors/stores/s3_store.h"
#include "follower.h"
#include "rules/table/file_paths.h"
#include "tests/support/captures.h"

namespace tablecue::testing {
namespace {

constexpr auto files = TableSpec::Format::files;

struct Landing {
  StandInStore store;
  Follower follower{files, "s3://lake/t", store};
  TemporaryFolder folder;
  Follower local{files, folder.path()};

  void write_old(std::string_view name, std::string_view content = "x") const {
    write_file(folder / name, content);
    age_file(folder / name);
  }
};

BOOST_FIXTURE_TEST_SUITE(plain_files, Landing)

BOOST_AUTO_TEST_CASE(the_capture_gives_what_is_expected) {
  follower.table->location = "s3://lake/landing/clicks";
  Follower marked(files, follower.table->location, store);
  marked.table->marker = "_SUCCESS";
  for (const CaptureStep& step : capture_steps(files)) {
    reveal(step, store);
    const Reading commits = (step.data_changed ? follower : marked).read();
    BOOST_REQUIRE(commits.commits.size() == 1);
    BOOST_TEST((commits.commits[0].partitions == step.partitions));
    BOOST_TEST(follower.next() + marked.next() == "okok");
  }
  BOOST_TEST(follower.known.ids.contains("day=2026-01-01/part 0001 café.csv@207410166802f3e6657cc1a321b55175"));
}

BOOST_AUTO_TEST_CASE(each_writing_counts_once_oldest_first) {
  BOOST_TEST(follower.next() == "ok");
  BOOST_TEST(!follower.cursor.empty());
  for (const char* key : {"t/z", "t/a+b &<.csv", "t/_tmp/x", "t/.x", "t/folder/", "t2/x"}) store.put(key, "", "1");
  BOOST_TEST(follower.next() == "z@1+ a+b &<.csv@1+");
  store.put("t/z", "", "2");
  BOOST_TEST(follower.next() == "z@2+");
  BOOST_TEST(follower.next() == "ok");
}

BOOST_AUTO_TEST_CASE(a_marker_stands_for_the_files_since_the_last_one) {
  follower.table->marker = "_SUCCESS";
  for (const std::string day : {"a", "b"}) {
    store.put("t/day=" + day + "/part", "x");
    BOOST_TEST(follower.next() == "ok");
    store.put("t/_SUCCESS", "");
    BOOST_TEST(follower.next().ends_with("+[day=" + day + "]"));
  }
}

BOOST_AUTO_TEST_CASE(a_marker_takes_a_slow_writers_older_file) {
  local.table->marker = "_SUCCESS";
  write_old("day=b/part");
  write_old("_SUCCESS");
  BOOST_TEST(local.next().ends_with("+[day=b]"));
  write_old("day=a/part");
  age_file(folder / "day=a/part");
  write_old("_SUCCESS", "again");
  BOOST_TEST(local.next().ends_with("+[day=a]"));
  BOOST_TEST(local.present() == "[day=a][day=b]");
}

BOOST_AUTO_TEST_CASE(a_file_that_arrives_during_the_first_read_is_left_for_the_next) {
  for (int number = 0; number < 1100; ++number) store.put(fmt::format("t/{}", number), "x");
  follower.is_history = true;
  BOOST_REQUIRE(follower.read().has_more);
  store.put("t/new", "x", "1");
  const Reading rest = follower.read_all();
  BOOST_TEST((rest.commits.size() == 100 && rest.read_again));
  follower.is_history = false;
  BOOST_TEST(follower.next() == "new@1+");
}

BOOST_AUTO_TEST_CASE(globs_choose_files_as_in_a_gitignore) {
  const auto chosen = [&](std::vector<std::string> include, std::vector<std::string> exclude) {
    std::string paths;
    const TableSpec table{.include = std::move(include), .exclude = std::move(exclude)};
    for (const char* path : {"a.csv", "a.CSV", "x/b.csv", "x/y/c.tmp", "y/x/d.csv"}) {
      if (is_data_file(table, path)) paths += fmt::format("{} ", path);
    }
    return paths;
  };
  BOOST_TEST(chosen({"*.csv"}, {}) == "a.csv x/b.csv y/x/d.csv ");
  BOOST_TEST(chosen({"/*.[cC][sS][vV]"}, {}) == "a.csv a.CSV ");
  BOOST_TEST(chosen({"x/*.csv"}, {}) == "x/b.csv ");
  BOOST_TEST(chosen({"x/**"}, {"*.tmp"}) == "x/b.csv ");
  BOOST_TEST(chosen({}, {"x/"}) == "a.csv a.CSV ");
  BOOST_TEST(chosen({"**/y/?.*", "a.csv"}, {}) == "a.csv x/y/c.tmp ");
}

BOOST_AUTO_TEST_CASE(a_large_folder_comes_in_bounded_readings) {
  for (int number = 0; number < 1100; ++number) store.put(fmt::format("t/{}", number), "x");
  for (int number = 0; number < 11'000; ++number) store.put(fmt::format("t/_{}", number), "x");
  store.put("t/last", "x");
  for (const auto& [count, has_more] : {std::pair{1000, true}, {100, true}, {1, false}}) {
    const Reading reading = follower.read();
    BOOST_TEST(std::ssize(reading.commits) == count);
    BOOST_TEST(reading.has_more == has_more);
  }
  store.put("t/0-sorts-early", "x", "1");
  BOOST_TEST(follower.next() == "0-sorts-early@1+");
}

BOOST_AUTO_TEST_CASE(a_disk_names_a_link_to_a_folder_as_a_folder) {
  for (const char* name : {"file", "real/inner"}) write_old(name);
  std::filesystem::create_directory_symlink(folder / "real", folder / "linked");
  std::filesystem::create_symlink(folder / "file", folder / "alias");
  std::filesystem::create_symlink("nowhere", folder / "broken");
  Listing listing = open_local_store(folder.path(), {})->list({});
  std::ranges::sort(listing.folders);
  BOOST_TEST(listing.folders == (std::vector<std::string>{"linked", "real"}));
  std::string names;
  for (const StoredFile& file : listing.files) names += file.name + " ";
  BOOST_TEST(names == "alias file ");
}

BOOST_AUTO_TEST_CASE(a_disk_lists_in_a_stores_order_and_in_pages) {
  for (const char* name : {"a.b", "a/b", "a/c/d", "a0"}) write_old(name);
  std::filesystem::create_directory_symlink(folder.path(), folder / "a/loop");
  std::filesystem::create_symlink("nowhere", folder / "a/broken");
  const auto disk = open_local_store(folder.path(), {});
  std::string names;
  for (const StoredFile& file : disk->list({.after = "a/b", .recursive = true}).files) names += file.name + " ";
  BOOST_TEST(names == "a/c/d a0 ");
  for (int number = 0; number < 1000; ++number) {
    std::filesystem::create_hard_link(folder / "a0", folder / fmt::format("a/c/{}", number));
  }
  const Listing first = disk->list({.recursive = true});
  BOOST_TEST(first.files.size() == 1000);
  BOOST_TEST(disk->list({.recursive = true, .page = first.next_page}).files.size() == 4);
}

BOOST_AUTO_TEST_CASE(a_local_file_counts_when_it_is_at_rest) {
  write_old("day=a/done");
  {
    write_file(folder / "growing", "x");
    const std::jthread writer([&](const std::stop_token& stop) {
      std::ofstream file(folder / "growing", std::ios::app);
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(5)))
        file << 'x' << std::flush;
    });
    BOOST_TEST(local.read().commits.size() == 1);
  }
  BOOST_TEST(local.next().starts_with("growing@"));
  BOOST_TEST(local.next() == "ok");
  age_file(folder / "day=a/done");
  BOOST_TEST(local.next().ends_with("+[day=a]"));
}

BOOST_AUTO_TEST_CASE(an_empty_folder_is_there_and_an_absent_one_is_not) {
  BOOST_TEST(local.next() == "ok");
  local.table->location += "/absent";
  BOOST_TEST(local.next() == "missing");
  BOOST_TEST(Follower::summary(local.check()) == "missing");
  follower.table->location = "s3://pond";
  BOOST_TEST(follower.next() == "forbidden");
  follower.table->stores = std::make_shared<Stores>(Stores{{"s3://pond", store.spec()}});
  BOOST_TEST(follower.next() == "missing");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(s3_stores, Landing)

BOOST_AUTO_TEST_CASE(only_a_definite_answer_is_missing) {
  const auto listing = [](std::string_view inside) {
    return TargetReply{.body = fmt::format("<ListBucketResult>{}</ListBucketResult>", inside)};
  };
  const HttpTargetServer elsewhere;
  const std::vector<std::pair<TargetReply, std::string>> cases{
      {StandInStore::error(404, "NoSuchBucket"), "missing"},
      {listing("<IsTruncated>false</IsTruncated>"), "missing"},
      {StandInStore::error(403, "AccessDenied"), "forbidden"},
      {StandInStore::error(400, "ExpiredToken"), "forbidden"},
      {StandInStore::error(403, "RequestTimeTooSkewed"), "failing"},
      {StandInStore::error(503, "SlowDown"), "failing"},
      {StandInStore::error(404, "NoSuchKey"), "failing"},
      {{.status = 404, .body = "<h1>Not Found</h1>"}, "failing"},
      {{.status = 307, .headers = {{"Location", elsewhere.url()}}}, "failing"},
      {TargetReply::drop(), "failing"},
      {StandInStore::error(301, "PermanentRedirect"), "damaged"},
      {StandInStore::error(200, "NoSuchBucket"), "damaged"},
      {{}, "damaged"},
      {{.body = "<ListBucketResult><IsTruncated>false</IsTruncated>"}, "damaged"},
      {listing(""), "damaged"},
      {listing("<IsTruncated>true</IsTruncated>"), "damaged"},
      {listing("<IsTruncated>true</IsTruncated><NextContinuationToken>same</NextContinuationToken>"), "damaged"},
      {listing("<IsTruncated>false</IsTruncated><Contents><Key>other</Key><Size>1</Size></Contents>"), "damaged"}};
  follower.table->format = TableSpec::Format::delta;
  for (const auto& test : cases) {
    store.intercept([&](const ReceivedRequest&) { return test.first; });
    const Reading reading = follower.read();
    BOOST_TEST(Follower::summary(reading) == test.second, reading.cause);
    BOOST_TEST((!reading.cause.empty() && !contains(reading.cause, "example-")));
  }
  BOOST_TEST(elsewhere.request_count() == 0);
}

BOOST_AUTO_TEST_CASE(requests_are_in_the_form_that_is_signed) {
  StoreSpec spec = store.spec();
  spec.credential.settings["session_token"] = "session";
  store.put("é t/a+b", "content");
  const auto signing = open_s3_store(access_to(spec, "s3://lake", {}), "s3://lake/é t", {});
  BOOST_TEST(signing->list({.after = "a"}).files.at(0).name == "a+b");
  BOOST_TEST(signing->get("a+b", 1, 3).value() == "ont");
  BOOST_TEST(open_s3_store(access_to({spec.endpoint, spec.region}, "s3://lake", {}), "s3://lake", {})
                 ->get("é t/a+b", 0, 3)
                 .value() == "con");
  const std::vector<ReceivedRequest> requests = store.requests();
  BOOST_TEST(requests.at(0).target ==
             "/lake/?delimiter=%2F&encoding-type=url&list-type=2&prefix=%C3%A9%20t%2F&start-after=%C3%A9%20t%2Fa");
  BOOST_TEST(contains(requests.at(0).header("authorization"),
                      "/us-east-1/s3/aws4_request, SignedHeaders=host;x-amz-content-sha256;x-amz-date;"
                      "x-amz-security-token, "));
  BOOST_TEST(requests.at(1).target == "/lake/%C3%A9%20t/a%2Bb");
  BOOST_TEST(requests.at(2).header("authorization") == "");
}

BOOST_AUTO_TEST_CASE(a_directory_bucket_lists_in_no_order_and_from_no_name) {
  store.intercept([](const ReceivedRequest& request) {
    if (contains(request.target, "start-after")) return StandInStore::error(501, "NotImplemented");
    const bool is_first = !contains(request.target, "continuation-token");
    std::string body = is_first ? "<IsTruncated>true</IsTruncated><NextContinuationToken>n</NextContinuationToken>"
                                : "<IsTruncated>false</IsTruncated>";
    for (const char name : std::string_view(is_first ? "da" : "cb")) {
      body += fmt::format(
          "<Contents><Key>t/{}</Key><Size>1</Size><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>", name);
    }
    return TargetReply{.body = fmt::format("<ListBucketResult>{}</ListBucketResult>", body)};
  });
  std::string names;
  for (const StoredFile& file :
       open_s3_store(access_to(store.spec(), "s3://lake", {}), "s3://lake--use1-az4--x-s3/t", {})
           ->list({.after = "a"})
           .files)
    names += file.name;
  BOOST_TEST(names == "bcd");
  BOOST_TEST(contains(store.requests().at(0).header("authorization"), "/s3express/aws4_request"));
}

BOOST_AUTO_TEST_CASE(only_aws_has_the_bucket_in_the_host) {
  const std::string aws = "https://s3.eu-west-1.amazonaws.com";
  BOOST_TEST(bucket_url(aws, "lake") == "https://lake.s3.eu-west-1.amazonaws.com");
  BOOST_TEST(bucket_url(aws, "my.lake") == "https://s3.eu-west-1.amazonaws.com/my.lake");
  BOOST_TEST(bucket_url("http://s3.example:9000", "lake") == "http://s3.example:9000/lake");
}

BOOST_AUTO_TEST_CASE(the_longest_prefix_names_the_store) {
  follower.table->stores = std::make_shared<Stores>(Stores{{"s3://lake", {.endpoint = "http://a"}},
                                                           {"s3://lake/t", store.spec()},
                                                           {"s3://lake/t/u", {.endpoint = "http://b"}}});
  BOOST_TEST(origin_of_table(*follower.table) == store.endpoint());
  follower.table->location = "s3://lake/t2";
  BOOST_TEST(origin_of_table(*follower.table) == "http://a:80");
  BOOST_TEST(origin_of_table({.location = "/mnt/lake/t"}) == "/mnt");
}

BOOST_AUTO_TEST_CASE(a_stop_ends_a_reading_that_waits) {
  std::stop_source stop;
  store.intercept([&](const ReceivedRequest&) {
    stop.request_stop();
    return TargetReply::hold();
  });
  BOOST_TEST(follower.read(stop.get_token()).cause == "the reading is stopped");
  store.recover();
  BOOST_TEST(follower.next() == "ok");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
