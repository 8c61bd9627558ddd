// The bytes on disk. A change to anything that is pinned here needs a new format version.

#include <algorithm>
#include <random>

#include <boost/test/unit_test.hpp>

#include "rules/chain/chain.h"
#include "rules/partition/partition.h"
#include "storage/records/journal.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"

namespace tablecue::testing {
namespace {

using namespace std::string_literals;

std::string hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

// Makes records with every field set, and writes down every field apart from the codec, to compare them by.
class Fields {
 public:
  // Without a seed the values count up, so that two fields which change places show in the bytes.
  explicit Fields(std::optional<unsigned> seed = {}) {
    if (seed) random_.emplace(*seed);
  }

  template <class Record>
  Record make() {
    Record record;
    is_making_ = true;
    visit(record);
    return record;
  }

  template <class Record>
  std::string show(Record record) {
    is_making_ = false;
    visit(record);
    return std::exchange(shown_, {});
  }

 private:
  std::uint64_t next() { return random_ ? (*random_)() >> (++count_ * 7 % 64) : ++count_; }
  bool is_present() { return is_making_ && (!random_ || (*random_)() % 8 != 0); }
  std::size_t new_items() { return !is_making_ ? 0 : random_ ? (*random_)() % 3 : 1; }

  void all(auto&... fields) { (visit(fields), ...); }

  template <class T>
    requires std::is_integral_v<T>
  void visit(T& number) {
    if (is_making_) number = std::is_signed_v<T> && count_ % 2 == 0 ? static_cast<T>(~next()) : static_cast<T>(next());
    shown_ += is_making_ ? "" : fmt::format("{},", number);
  }
  void visit(bool& flag) {
    if (is_making_) flag = next() % 2 == 1;
    shown_ += is_making_ ? "" : fmt::format("{},", flag);
  }
  template <class Enum>
  void choice(Enum& value, Enum last) {
    if (is_making_) value = random_ ? static_cast<Enum>(next() % (static_cast<unsigned>(last) + 1)) : last;
    shown_ += is_making_ ? "" : fmt::format("{},", static_cast<int>(value));
  }
  void visit(std::string& text) {
    const std::uint64_t value = is_making_ ? next() : 0;
    if (is_making_) text.assign(random_ ? value % 199 : 1, static_cast<char>(value));
    shown_ += is_making_ ? "" : hex(text) + ",";
  }
  template <class Tag, class T>
  void visit(Strong<Tag, T>& strong) {
    visit(strong.value);
  }
  void visit(Duration& duration) {
    auto count = duration.count();
    visit(count);
    duration = Duration(count);
  }
  template <class Epoch>
  void visit(std::chrono::time_point<Epoch, Duration>& time) {
    Duration since = time.time_since_epoch();
    visit(since);
    time = std::chrono::time_point<Epoch, Duration>(since);
  }
  template <class T>
  void visit(std::optional<T>& value) {
    if (is_present()) value.emplace();
    if (value) visit(*value);
  }
  template <class T>
  void visit(Boxed<T>& value) {
    if (is_present()) value.emplace();
    if (value) visit(*value);
  }
  template <class T>
  void visit(std::vector<T>& items) {
    items.resize(items.size() + new_items());
    for (T& item : items) visit(item);
  }
  template <class Key, class T>
  void visit(std::map<Key, T>& items) {
    std::vector<std::pair<Key, T>> pairs(items.begin(), items.end());
    pairs.resize(pairs.size() + new_items());
    for (auto& [key, item] : pairs) all(key, item);
    items = {pairs.begin(), pairs.end()};
  }
  void visit(std::shared_ptr<const RunSpec>& stored) {
    if (!stored && !is_present()) return;
    RunSpec spec = stored ? *stored : RunSpec{};
    if (is_making_ && random_ && (*random_)() % 2 == 0) spec.target = HttpTarget{};
    if (is_making_ && random_ && (*random_)() % 3 == 0) spec.target = EngineTarget{};
    auto& [target, a, b, c, d, e, f] = spec;
    std::visit([this](auto& chosen) { this->visit(chosen); }, target);
    all(a, b, c, d, e, f);
    stored = std::make_shared<const RunSpec>(std::move(spec));
  }
  void visit(Event& it) { choice(it, Event::reset); }
  void visit(Health& it) { choice(it, Health::unreachable); }
  void visit(Verdict& it) { choice(it, Verdict::named); }
  void visit(LogState::History& it) { choice(it, LogState::History::older); }
  void visit(ReadMemory::Kind& it) { choice(it, ReadMemory::Kind::passed_over); }
  void visit(RunState& it) { choice(it, RunState::unknown); }
  void visit(Cause& it) { choice(it, Cause::fingerprint); }
  void visit(Period& it) { choice(it, Period::month); }
  void visit(EngineTarget::Kind& it) { choice(it, EngineTarget::Kind::kubernetes); }
  void visit(Alert::Kind& it) { choice(it, Alert::Kind::no_partition); }
  void visit(Delivery& it) { visit(it.served); }
  void visit(Input& it) { visit(it.cursor); }
  void visit(VersionSet& it) { visit(it.spans); }

// A structured binding stops compiling when a struct gains a field, so none can be forgotten here.
#define FIELDS(Type, ...)                      \
  void visit(std::type_identity_t<Type>& it) { \
    auto& [__VA_ARGS__] = it;                  \
    all(__VA_ARGS__);                          \
  }
  FIELDS(Moment, a, b)
  FIELDS(JournalMark, a, b, c)
  FIELDS(StoredId, a, b, c)
  FIELDS(LogFileMemory, a, b)
  FIELDS(StoredLogFile, a, b)
  FIELDS(ReadMemory, a, b, c)
  FIELDS(StoredRead, a, b)
  FIELDS(VersionSet::Span, a, b)
  FIELDS(Position, a, b, c, d)
  FIELDS(TableView, a, b, c, d, e, f, g)
  FIELDS(LogState, a, b, c, d, e, f, g, h, i, j)
  FIELDS(Table, a, b, c, d, e, f, g, h)
  FIELDS(Commit, a, b, c, d, e, f, g, h)
  FIELDS(LoggedCommit, a, b, c)
  FIELDS(LogRecord, a, b, c, d)
  FIELDS(LogEntry, a, b)
  FIELDS(JobRecord, a, b, c, d, e)
  FIELDS(Expected, a, b)
  FIELDS(Cursor, a, b, c, d, e, f, g)
  FIELDS(Trigger, a, b, c, d, e)
  FIELDS(CommandTarget, a, b, c)
  FIELDS(HttpTarget, a, b, c)
  FIELDS(Range, a, b, c, d, e)
  FIELDS(Run, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, aa, ab, ac, ad, ae, af, ag,
         ah)
  FIELDS(EngineTarget, a, b, c, d)
  FIELDS(Window, a, b)
  FIELDS(Remote, a, b, c)
  FIELDS(Partition, a, b)
  FIELDS(Slice, a, b, c, d, e, f)
  FIELDS(PartitionState, a, b, c, d, e, f, g, h, i, j, k, l, m)
  FIELDS(LogPlace, a, b, c, d, e, f, g)
  FIELDS(Partitioning, a, b, c, d, e, f)
  FIELDS(Backfill, a, b, c, d, e)
  FIELDS(Write, a, b, c, d, e, f, g)
  FIELDS(Writes, a, b)
  FIELDS(Alert, a, b, c, d, e, f, g)

  std::optional<std::mt19937_64> random_;
  std::uint64_t count_{};
  bool is_making_{};
  std::string shown_;
};

template <class Record>
void check_record(std::string_view pinned) {
  const std::string bytes = encode(Fields().make<Record>());
  BOOST_TEST(hex(bytes) == pinned);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    BOOST_CHECK_THROW(decode<Record>(bytes.substr(0, size)), StorageError);
  }
  for (unsigned seed = 0; seed < 200; ++seed) {
    Fields fields(seed);
    const auto record = fields.make<Record>();
    BOOST_TEST(fields.show(decode<Record>(encode(record))) == fields.show(record), "seed " << seed);
  }
}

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
  BOOST_TEST(keys::writes(JobId{258}) == "w" + number);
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

BOOST_AUTO_TEST_CASE(the_bytes_of_numbers) {
  const Moment moment{Instant{Duration(-1)}, WallTime{Duration(64)}};
  BOOST_TEST(hex(encode(JournalMark{300, Sequence{~0ULL}, moment})) == "ac02ffffffffffffffffff01018001");
  BOOST_CHECK_THROW(decode<JournalMark>("\xff\xff\xff\xff\xff\xff\xff\xff\xff\2\0\0\0"s), StorageError);
}

BOOST_AUTO_TEST_CASE(records_keep_their_bytes_and_every_field) {
  check_record<JournalMark>("01020708");
  check_record<StoredId>("03020103");
  check_record<StoredLogFile>("03010203");
  check_record<StoredRead>("03020201010103010104");
  check_record<VersionSet>("010304");
  check_record<LogEntry>(
      "010202070104050c010f0108010914010b0c010d011c1f200101240127010114011502012c0105012f011801011a0137"
      "0101011c01011d011e010001012247244b4c012701050150012900012b01580101012d01012e012f3008");
  check_record<JobRecord>("0101020101030001");
  check_record<Trigger>("010101000301040b01060700011300011700011b011c011f012001");
  check_record<Run>(
      "01010203010404010105080101090a17010c0d0e1f0110110001270001011501160100051d1e1f2001014401000101250100"
      "0101260101270128012901012a012b012c5b5c5f00630164016768016b6c016f0138010c0f01190001000139013a013b");
  check_record<Delivery>("010101");
  check_record<PartitionState>("0101010407010104050c010110131401011801011c011f012011010112050101011415");
  check_record<Partitioning>("010101010203040100010f01081301020114010b18");
  check_record<Backfill>("01010201030104010105");
  check_record<Writes>("010101010201010301080b06010f01050110010900010b01180101010d01010e010f0001011112");
  check_record<Alert>("0108010201010301010401050c0f");
}

BOOST_AUTO_TEST_CASE(the_bytes_of_an_http_target) {
  const Run run{.spec = std::make_shared<const RunSpec>(RunSpec{HttpTarget{"u", {{"k", "v"}}, true}})};
  BOOST_TEST(hex(encode(run)).find("0101017501016b017601") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(the_bytes_of_an_engine_target) {
  const EngineTarget target{EngineTarget::Kind::prefect, "u", {{"k", "v"}}, "s"};
  BOOST_TEST(
      hex(encode(Run{.spec = std::make_shared<const RunSpec>(RunSpec{target})})).find("010202017501016b01760173") !=
      std::string::npos);
}

BOOST_AUTO_TEST_CASE(the_fingerprint_of_a_partition) {
  BOOST_TEST(fingerprint_of({{"Day", "20260101"}, {"region", std::nullopt}, {"shop", "x"}}) == 6071650316103522955ULL);
}

BOOST_AUTO_TEST_CASE(the_short_cuts_for_a_log_entry_agree_with_its_layout) {
  Fields fields(1);
  auto entry = fields.make<LogEntry>();
  const std::string bytes = encode(entry);
  BOOST_TEST(encode_log_entry(entry.table, entry.record) == bytes);
  entry.record = {entry.record.sequence, entry.record.received};
  BOOST_TEST(fields.show(decode_log_head(bytes)) == fields.show(entry));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
