// The bytes on disk. A change to anything that is pinned here needs a new format version.

#include <algorithm>
#include <regex>

#include <boost/test/unit_test.hpp>

#include "base/prose.h"
#include "rules/chain/state.h"
#include "storage/migration/format_1.h"
#include "storage/records/journal.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"
#include "tests/support/format_1_samples.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

using namespace std::string_literals;

std::string hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

// Runs protoc on the schema, which makes the real library the judge of our codec.
std::string protoc(const std::string& action, const std::string& message, const std::string& input) {
  const TemporaryFolder folder;
  write_file(folder / "in", input);
  const std::string command = fmt::format("cd {} && protoc --{}=tablecue.stored.{} records.proto <{} >{}",
                                          shell_word(source_path("storage/records").string()), action, message,
                                          shell_word((folder / "in").string()), shell_word((folder / "out").string()));
  BOOST_TEST_REQUIRE(std::system(command.c_str()) == 0, command);
  return read_file(folder / "out");
}

template <class Record>
std::string rewritten(std::string_view bytes) {
  return encode(decode<Record>(bytes));
}

struct Message {
  std::string name{};
  std::string (*rewrite)(std::string_view){};
};
#define MESSAGE(kind, Record)            \
  {                                      \
    kind, { #Record, rewritten<Record> } \
  }
const std::map<char, Message> messages{
    MESSAGE('a', Alert),         MESSAGE('c', LogEntry),     MESSAGE('d', Delivery),       MESSAGE('e', StoredRead),
    MESSAGE('f', StoredLogFile), MESSAGE('g', LogPlace),     MESSAGE('i', StoredId),       MESSAGE('j', JobRecord),
    MESSAGE('k', Backfill),      MESSAGE('l', Partitioning), MESSAGE('p', PartitionState), MESSAGE('r', Run),
    MESSAGE('s', Slice),         MESSAGE('t', Trigger),      MESSAGE('u', Cursor),         MESSAGE('v', VersionSet),
    MESSAGE('w', WrittenLogs),   MESSAGE('y', RunWrites)};

// Each field and each enum's value, as "Run.attempt" -> "Run: uint32 = 5".
std::map<std::string, std::string> declarations_in(std::string_view schema) {
  const std::regex declaration(R"((?:message|enum) (\w+) \{|(\w[\w<>, ]* )?(\w+) = (\d+))");
  const std::string text = std::regex_replace(read_file(source_path(schema)), std::regex("//.*"), "");
  std::map<std::string, std::string> declarations;
  std::string scope;
  for (std::sregex_iterator found(text.begin(), text.end(), declaration), end; found != end; ++found) {
    if ((*found)[1].matched) {
      scope = found->str(1);
    } else {
      declarations[scope + "." + found->str(3)] = fmt::format("{}: {}= {}", scope, found->str(2), found->str(4));
    }
  }
  return declarations;
}

const std::string owner = "\0\0\0\0\0\0\0\1"s;

}  // namespace

BOOST_AUTO_TEST_SUITE(format)

BOOST_AUTO_TEST_CASE(the_bytes_of_keys) {
  const TableName table{"s.t"};
  const std::string number = "\0\0\0\0\0\0\1\2"s;
  BOOST_TEST(keys::alert(Sequence{258}) == "a" + number);
  BOOST_TEST(keys::job_run(JobId{258}, Sequence{3}) == "b" + number + "\0\0\0\0\0\0\0\3"s);
  BOOST_TEST(keys::log(table, Sequence{258}) == "cs.t\0"s + number);
  BOOST_TEST(keys::read(table, "v1") == "es.t\0v1"s);
  BOOST_TEST(keys::log_file(table, Version{258}) == "fs.t\0"s + number);
  BOOST_TEST(keys::notice(table, "v1") == "hs.t\0v1"s);
  BOOST_TEST(keys::commit_id(table, "id") == "is.t\0id"s);
  BOOST_TEST(keys::job(JobId{258}) == "j" + number);
  BOOST_TEST(keys::meta("mark") == "mmark");
  BOOST_TEST(keys::run_order(Sequence{258}) == "n" + number);
  BOOST_TEST(keys::open_run(Sequence{258}) == "o" + number);
  BOOST_TEST(keys::run(RunKey{"tc-1"}) == "rtc-1");
  BOOST_TEST(keys::trigger(JobId{258}) == "t" + number);
  BOOST_TEST(keys::partition(JobId{258}, "2026-01") == "p" + number + "2026-01");
  BOOST_TEST(keys::open_partition(JobId{258}, "2026-01") == "q" + number + "2026-01");
  BOOST_TEST(keys::partitioning(JobId{258}) == "l" + number);
  BOOST_TEST(keys::written_logs(JobId{258}) == "w" + number);
  BOOST_TEST(keys::writes(JobId{258}, RunKey{"tc-1"}) == "y" + number + "tc-1");
  BOOST_TEST(keys::cursor(JobId{258}, table) == "u" + number + "s.t");
  BOOST_TEST(keys::log_place(JobId{258}, table) == "g" + number + "s.t");
  BOOST_TEST(keys::slice(JobId{258}, "2026-01", table) == "s" + number + "2026-01\0s.t"s);
  BOOST_TEST(keys::backfill_ranges("bf-1") == "Kbf-1");
  BOOST_TEST(keys::definition("jobs/j") == "zjobs/j");
  BOOST_TEST(keys::delivery(Sequence{258}) == "d" + number);
  BOOST_TEST(keys::backfill("bf-1") == "kbf-1");
  BOOST_TEST(keys::old_versions(table, Life{3}, Version{258}) == "vs.t\0\0\0\0\0\0\0\0\3"s + number);
  BOOST_TEST(keys::retired(table, "u") == "xs.t\0u"s);
}

BOOST_AUTO_TEST_CASE(keys_sort_by_table_and_then_by_number_and_give_their_parts_back) {
  std::vector<std::string> sorted;
  for (const std::string name : {"a", "a b", "a.b", "ab", "\u00e9"}) {
    for (const std::uint64_t number : {0ULL, 127ULL, 128ULL, 256ULL, 1ULL << 32, 1ULL << 63}) {
      const std::string& key = sorted.emplace_back(keys::log(TableName{name}, Sequence{number}));
      BOOST_TEST(keys::table_of(key).value == name);
      BOOST_TEST(keys::last_number_of(key) == number);
      BOOST_TEST(keys::first_number_of(keys::partition(JobId{number}, name)) == number);
    }
  }
  sorted.push_back(keys::after_all(keys::prefix(keys::Kind::log)));
  BOOST_CHECK(std::ranges::adjacent_find(sorted, std::greater_equal{}) == sorted.end());
  BOOST_CHECK_THROW(keys::table_of("cname"), StorageError);
  BOOST_CHECK_THROW(keys::last_number_of("c123"), StorageError);
}

BOOST_AUTO_TEST_CASE(the_bytes_of_the_mark) {
  const Moment moment{Instant{Duration(-1)}, WallTime{Duration(64)}};
  BOOST_TEST(hex(encode_mark(JournalMark{300, Sequence{~0ULL}, moment})) == "ac02ffffffffffffffffff01018001");
  BOOST_CHECK_THROW(decode_mark("\1\2\3\x80"s), StorageError);
}

// TABLECUE_REWRITE_SCENARIOS=1 rewrites the expected text.
BOOST_AUTO_TEST_CASE(every_field_of_format_1_is_migrated_to_what_protoc_reads_and_writes) {
  std::string text;
  for (const auto& [kind, bytes] : format_1_samples()) {
    const auto converted = format_1::convert(kind + owner, bytes);
    BOOST_TEST_REQUIRE(converted.has_value(), kind);
    for (const auto& [key, value] : converted->writes) {
      const Message& message = messages.at(key.front());
      const std::string fields = protoc("decode", message.name, *value);
      BOOST_TEST(hex(message.rewrite(*value)) == hex(*value), message.name);
      BOOST_TEST(hex(message.rewrite(protoc("encode", message.name, fields))) == hex(*value), message.name);
      text += fmt::format("# {} under {}\n{}", message.name, hex(key), fields);
    }
    for (std::size_t size = 0; size < bytes.size(); ++size)
      BOOST_TEST(!format_1::convert(kind + owner, bytes.substr(0, size)));
  }
  const auto expected = source_path("tests/storage/migrated.txt");
  if (std::getenv("TABLECUE_REWRITE_SCENARIOS") != nullptr) write_file(expected, text);
  BOOST_TEST(text == read_file(expected));
}

// The fixture's data does not hold every field.
BOOST_AUTO_TEST_CASE(every_field_of_format_2_keeps_its_number_and_type) {
  const auto released = declarations_in("tests/data/format-2/records.proto");
  const auto present = declarations_in("storage/records/records.proto");
  BOOST_TEST(released.at("Run.holds_up_live_work") == "Run: bool = 47");
  for (const auto& field : released) {
    const auto is_same = [&](const auto& other) { return other.second == field.second; };
    const auto namesake = present.find(field.first);
    const bool is_kept = namesake != present.end() ? is_same(*namesake) : std::ranges::any_of(present, is_same);
    BOOST_TEST(is_kept, field.first << " was " << field.second);
  }
}

BOOST_AUTO_TEST_CASE(a_run_that_protoc_wrote_is_read) {
  const auto run = decode<Run>(protoc("encode", "Run", R"(
      phase: AWAITING_PERMIT limit: "l" files_id: "f" missing { entry: "t" gaps { first: "a" last: "b" } } missing_count: 7
      tables { key: "t" value { from { version: -1 } to {} } } exit_code: 0 window {}
      spec { target { engine { kind: PREFECT url: "u" settings { key: "k" value: "v" } spec: "s" } } max_retries: -1 })"));
  BOOST_CHECK(run.phase == Phase::awaiting_permit && run.limit == "l" && run.files_id == "f");
  BOOST_CHECK((run.missing == std::vector<Missing>{{{"t"}, {{"a", "b"}}}}) && run.missing_count == 7);
  BOOST_CHECK(run.tables.at({"t"}).from.version == no_version && run.tables.at({"t"}).to.version == Version{0});
  BOOST_CHECK(run.exit_code == 0 && run.window && !run.started_at && run.attempt == 0);
  BOOST_CHECK((run.spec->target == Target{EngineTarget{EngineTarget::Kind::prefect, "u", {{"k", "v"}}, "s"}}));
  BOOST_TEST(run.spec->max_retries == -1);
}

BOOST_AUTO_TEST_CASE(a_field_of_a_later_release_is_kept) {
  const std::string later = "\xc2\x3e\x03new"s + "\xc8\x3e\x07";  // The bytes of field 1000, and the number 1001.
  auto run = decode<Run>(later + encode(Run{.job = "old"}));
  run.job = "renamed";
  BOOST_TEST(hex(encode(run)) == hex(encode(Run{.job = "renamed"}) + later));
  for (const char kind : std::string_view("dgjlpstuwy")) {
    BOOST_TEST(messages.at(kind).rewrite(later).ends_with(later), messages.at(kind).name);
  }
}

BOOST_AUTO_TEST_CASE(bytes_that_are_no_record_are_refused) {
  for (const std::string& bytes : {"\x0a\x05key"s, "\x08\x01"s, "\x80\x01\x7f"s, "\x40\xff\xff\xff\xff\x7f"s}) {
    BOOST_CHECK_THROW(decode<Run>(bytes), StorageError);
  }
}

BOOST_AUTO_TEST_CASE(the_fingerprint_of_a_partition) {
  BOOST_TEST(fingerprint_of({{"Day", "20260101"}, {"region", std::nullopt}, {"shop", "x"}}) == 6071650316103522955ULL);
}

BOOST_AUTO_TEST_CASE(the_short_cuts_for_a_log_entry_agree_with_its_layout) {
  const std::string bytes = *format_1::convert("c", format_1_samples().at('c'))->writes.front().value;
  const auto entry = decode<LogEntry>(bytes);
  BOOST_TEST(encode_log_entry(entry.table, entry.record) == bytes);
  const auto head = decode<LogHead>(bytes);
  BOOST_TEST(encode_log_entry(head.table, {head.record.sequence, head.record.received}) ==
             encode_log_entry(entry.table, {entry.record.sequence, entry.record.received}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
