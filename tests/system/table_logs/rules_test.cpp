#include <map>
#include <set>

#include <boost/test/unit_test.hpp>

#include "rules/run/ranges.h"
#include "rules/table/read_schedule.h"
#include "rules/table/reading.h"

namespace tablecue::testing {
namespace {

using namespace std::chrono_literals;
using Status = Reading::Status;

class MemoryArchive final : public ReadArchive {
 public:
  std::optional<Life> life_of_id(std::string_view id) const override { return find(ids_, id); }
  void remember_id(std::string_view id, Life life) override { ids_[std::string(id)] = life; }
  std::vector<std::uint64_t> partitions_of_id(std::string_view id) const override {
    return find(partitions_, id).value_or(std::vector<std::uint64_t>());
  }
  void remember_partitions(std::string_view id, Life, std::vector<std::uint64_t> partitions) override {
    partitions_[std::string(id)] = std::move(partitions);
  }
  bool is_retired(std::string_view table_id) const override { return retired_.contains(std::string(table_id)); }
  void retire(std::string_view table_id) override { retired_.emplace(table_id); }
  VersionSet old_versions(Life, Version block) const override {
    return blocks_.contains(block) ? blocks_.at(block) : VersionSet{};
  }
  void save_old_versions(Life, Version block, const VersionSet& versions) override { blocks_[block] = versions; }
  std::optional<LogFileMemory> log_file(Version version) const override {
    return find(files_, std::to_string(version.value));
  }
  void remember_log_file(Version version, const LogFileMemory& memory) override {
    files_[std::to_string(version.value)] = memory;
  }
  std::optional<ReadMemory> read_memory(std::string_view name) const override { return find(reads_, name); }
  void remember_read(std::string_view name, ReadMemory memory) override { reads_[std::string(name)] = memory; }
  std::optional<Life> life_of_notice(std::string_view name) const override { return find(notices_, name); }
  void remember_notice(std::string_view name, Life life) override { notices_[std::string(name)] = life; }
  void remember_file(Life, Sequence, const DataFile&) override {}
  void remember_partition(const std::string&, const KnownPartition&) override {}
  Loadable loadable() const override { return loadable_; }
  void remember_loadable(const Loadable& loadable) override { loadable_ = loadable; }

 private:
  template <class T>
  static std::optional<T> find(const std::map<std::string, T>& map, std::string_view key) {
    const auto found = map.find(std::string(key));
    return found == map.end() ? std::nullopt : std::optional(found->second);
  }

  std::map<std::string, Life> ids_;
  std::map<std::string, std::vector<std::uint64_t>> partitions_;
  std::set<std::string> retired_;
  std::map<Version, VersionSet> blocks_;
  std::map<std::string, LogFileMemory> files_;
  std::map<std::string, ReadMemory> reads_;
  std::map<std::string, Life> notices_;
  Loadable loadable_;
};

Reading versions(std::int64_t first, std::int64_t last, const std::string& table_id = "one") {
  Reading reading{.cursor = std::to_string(last)};
  for (std::int64_t version = first; version <= last; ++version) {
    reading.commits.push_back({.version = Version{version}, .table_id = table_id});
  }
  return reading;
}

Commit file(std::string id, Duration time) { return {.id = std::move(id), .timestamp = WallTime{time}}; }

Reading files(std::vector<Commit> commits) { return {.commits = std::move(commits), .cursor = "files"}; }

// One table, which counts the records that would make a job fire.
struct Rig {
  Rig() { follow(); }

  void follow() { follow_log(table, log_identity(spec)); }

  // Returns whether it is to be stored.
  bool read(Reading reading, bool has_lasted = false) {
    begin();
    take_reading(table, spec, std::move(reading), has_lasted, record, archive);
    return end();
  }

  Prompted notify(Notice notice) {
    begin();
    const Prompted taken = is_readable(table) ? take_prompts(table, {std::move(notice)}, "", record, archive)
                                              : Prompted{take_notices(table, {std::move(notice)}, "", record, archive)};
    end();
    return taken;
  }
  Prompted notify(std::int64_t version) { return notify({.commit = {.version = Version{version}}}); }

  void begin() { record = {.sequence = Sequence{record.sequence.value + 1}}; }
  bool end() {
    if (table.view.last_change() == record.sequence) ++changes;
    return table.view.record == record.sequence;
  }

  std::int64_t version() const { return table.view.position.version.value; }
  std::uint32_t life() const { return table.view.position.life.value; }

  TableSpec spec{.name = TableName{"t"}, .location = "/lake/t"};
  Table table{};
  MemoryArchive archive{};
  LogRecord record{};
  int changes{};
};

BOOST_FIXTURE_TEST_SUITE(readings, Rig)

BOOST_AUTO_TEST_CASE(history_gives_a_position_and_starts_nothing) {
  BOOST_TEST(read(versions(0, 3)));
  BOOST_TEST((version() == 3 && table.view.position.has_data() && changes == 0));
  BOOST_TEST(!read({.cursor = "3"}));
  read(versions(4, 4));
  BOOST_TEST(changes == 1);
}

BOOST_AUTO_TEST_CASE(a_notice_makes_history_one_change_whenever_it_comes) {
  for (int moment = 0; moment < 3; ++moment) {
    for (const int named : {1, 5}) {
      Rig rig;
      Reading first_page = versions(0, 2);
      first_page.has_more = true;
      if (moment == 0) rig.notify(named);
      rig.read(first_page);
      if (moment == 1) rig.notify(named);
      BOOST_TEST(rig.changes == 0);
      rig.read(versions(3, 5));
      if (moment == 2) rig.notify(named);
      BOOST_TEST((rig.changes == 1 && rig.version() == 5));
      BOOST_TEST(rig.notify(named).tally.duplicates == 1U);
      rig.notify(4);
      BOOST_TEST(rig.changes == 1);
    }
  }
}

BOOST_AUTO_TEST_CASE(hints_and_maintenance_name_no_change) {
  Reading reading = versions(0, 2);
  reading.commits.back().data_change = false;
  notify({.commit = {.version = Version{1}}, .is_hint = true});
  read(reading);
  notify(2);
  BOOST_TEST((changes == 0 && version() == 1));
}

BOOST_AUTO_TEST_CASE(a_notice_alone_moves_nothing) {
  read(versions(0, 0));
  const Prompted prompted = notify(9);
  BOOST_TEST((prompted.tally.accepted == 1 && changes == 0 && version() == 0 && table.log->is_prompted));
  BOOST_TEST((record.commits.at(0).verdict == Verdict::notice));
  BOOST_TEST(!still_expected(prompted.expected, table, archive).empty());
  read(versions(1, 9));
  BOOST_TEST(still_expected(prompted.expected, table, archive).empty());
}

BOOST_AUTO_TEST_CASE(removals_of_old_files_are_not_stored) {
  read(versions(0, 5));
  const auto removal = [](std::int64_t version) {
    return Notice{.commit = {.version = Version{version}}, .log_file = LogFileEvent{.removed = true}};
  };
  BOOST_TEST((notify(removal(2)).tally.ignored == 1 && record.commits.empty()));
  BOOST_TEST((notify(removal(5)).tally.accepted == 1 && table.view.health == Health::ok && changes == 0));
}

BOOST_AUTO_TEST_CASE(a_table_that_was_missing_has_no_history) {
  spec.allow_missing = true;
  read({.status = Status::missing, .cause = "no log"});
  BOOST_TEST((table.view.health == Health::ok));
  read(versions(0, 1));
  BOOST_TEST(changes == 1);
  read({.status = Status::missing, .cause = "no log"});
  BOOST_TEST((table.view.health == Health::dropped && table.view.cause == "no log"));
}

BOOST_AUTO_TEST_CASE(the_same_table_resumes_and_another_begins_a_life) {
  read(versions(0, 3));
  read({.status = Status::missing, .cause = "no log"});
  read({.cursor = "3"});
  BOOST_TEST((table.view.health == Health::ok && life() == 0 && version() == 3 && changes == 0));
  read(versions(0, 0, "two"));
  BOOST_TEST((life() == 1 && version() == 0 && changes == 1));
  read(versions(0, 3, "one"));
  BOOST_TEST((life() == 2 && version() == 3 && changes == 2));
}

BOOST_AUTO_TEST_CASE(failing_marks_only_once_it_has_lasted) {
  read(versions(0, 0));
  BOOST_TEST(!read({.status = Status::failing, .cause = "503"}));
  BOOST_TEST(read({.status = Status::failing, .cause = "503"}, true));
  BOOST_TEST(!read({.status = Status::failing, .cause = "no answer in 12 ms"}, true));
  BOOST_TEST((table.view.health == Health::unreachable && table.view.cause == "503"));
  Reading damaged = versions(1, 1);
  damaged.status = Status::damaged;
  damaged.cause = "version 2 is no JSON";
  read(damaged);
  BOOST_TEST((version() == 1 && table.view.cause == damaged.cause));
  read(versions(2, 2));
  BOOST_TEST((table.view.health == Health::ok && table.view.cause.empty()));
}

BOOST_AUTO_TEST_CASE(a_gap_is_a_change_and_a_warning) {
  read(versions(0, 1));
  Reading reading = versions(5, 5);
  reading.commits.back().data_change = false;
  read(reading);
  BOOST_TEST((changes == 1 && version() == 5 && warnings_of(table, {}).size() == 1));
  BOOST_TEST(warnings_of(table, Instant{std::chrono::days(8)}).empty());
}

BOOST_AUTO_TEST_CASE(a_new_location_loses_and_doubles_nothing) {
  read(versions(0, 1));
  read(versions(2, 2));
  spec.location = "/lake/moved";
  follow();
  BOOST_TEST(table.log->cursor.empty());
  read(versions(0, 2));
  BOOST_TEST(changes == 1);
  spec.location = "/lake/cleaned";
  follow();
  read(versions(2, 3, std::string(derived_id_prefix) + "1"));
  BOOST_TEST((changes == 2 && version() == 3 && life() == 0));
}

BOOST_AUTO_TEST_CASE(a_table_keeps_its_position_as_it_becomes_readable_and_stops) {
  table = {};
  BOOST_TEST(notify({.is_hint = true}).tally.ignored == 1U);
  notify(2);
  follow();
  read(versions(0, 2));
  BOOST_TEST((changes == 1 && life() == 0));
  read(versions(3, 3));
  read({.status = Status::forbidden, .cause = "403"});
  BOOST_TEST(follow_log(table, ""));
  BOOST_TEST((table.view.health == Health::ok && notify(3).tally.duplicates == 1));
  notify(4);
  BOOST_TEST((changes == 3 && version() == 4));
}

BOOST_AUTO_TEST_CASE(a_log_that_is_shorter_than_the_notices_said_is_another_table) {
  table = {};
  notify(7);
  follow();
  read(versions(0, 1));
  BOOST_TEST((life() == 1 && version() == 1 && changes == 2));
}

BOOST_AUTO_TEST_CASE(a_reset_looks_at_the_log_as_for_the_first_time) {
  notify(1);
  read(versions(0, 1));
  notify({.commit = {.event = Event::reset}});
  BOOST_TEST(table.log->cursor.empty());
  read(versions(0, 1));
  BOOST_TEST((life() == 1 && version() == 1 && changes == 1));
}

BOOST_AUTO_TEST_CASE(files_from_before_the_last_change_start_nothing_unless_named) {
  spec.format = TableSpec::Format::files;
  table = {};
  notify({.commit = file("b@event", 20s)});
  follow();
  read(files({file("a@1", 10s), file("b@1", 20s)}));
  BOOST_TEST(changes == 1);
  notify({.commit = file("a@1", 10s)});
  notify({.commit = file("a@1", 10s)});
  BOOST_TEST(changes == 2);
  read(files({file("a@1", 10s), file("copied-with-its-old-time@1", 5s)}));
  BOOST_TEST((changes == 3 && record.commits.size() == 1));
}

BOOST_AUTO_TEST_CASE(snapshots_and_markers_are_named_without_their_times) {
  spec.format = TableSpec::Format::iceberg;
  read(files({file("41@1000", 1s), {.id = "42@2000", .data_change = false}}));
  BOOST_TEST(snapshot_of(table.view.position.id) == "41");
  notify({.commit = {.id = "41"}});
  BOOST_TEST(changes == 1);

  Rig marked;
  marked.spec.format = TableSpec::Format::files;
  marked.spec.marker = "_SUCCESS";
  marked.notify({.commit = {.id = "day=2026-01-01/_SUCCESS@d41d"}});
  marked.read(files({file("day=2026-01-01/_SUCCESS@d41d-1000", 1s)}));
  BOOST_TEST(marked.changes == 1);
}

BOOST_AUTO_TEST_CASE(start_from_now_begins_after_the_history) {
  spec.format = TableSpec::Format::files;
  read(files({file("a@1", 1s)}));
  read(files({file("b@1", 2s)}));
  for (const bool opening : {false, true}) {
    Inputs inputs;
    Input& input = inputs.items[spec.name];
    input.cursor.joined = input.watched = true;
    input.cursor.done.emplace();
    input.cursor.opening = opening;
    input.view = table.view;
    BOOST_TEST(next_ranges(inputs, false).at(spec.name).from.id == (opening ? "a@1" : ""));
  }
}

BOOST_AUTO_TEST_SUITE_END()

struct Paced {
  // Reads when that is due, and returns the wait until the next reading.
  Duration read(Status status) {
    now = *pace.due;
    was_prompted = begin_read(pace);
    on_read(pace, spec, {.status = status}, now);
    return *pace.due - now;
  }

  TableSpec spec{.name = TableName{"t"}, .poll = 1h};
  Instant now{};
  ReadSchedule pace{first_schedule(false, now)};
  bool was_prompted{};
};

BOOST_FIXTURE_TEST_SUITE(pacing, Paced)

BOOST_AUTO_TEST_CASE(a_prompted_read_backs_off_until_it_succeeds) {
  on_prompt(pace, {}, now);
  for (int fault = 0; fault < 100; ++fault) {
    BOOST_TEST((read(Status::failing) == std::min(first_retry * (1 << std::min(fault, 10)), longest_retry)));
    BOOST_TEST(was_prompted);
  }
  read(Status::ok);
  BOOST_TEST((read(Status::ok) == spec.poll && !was_prompted));
}

BOOST_AUTO_TEST_CASE(notices_during_a_reading_prompt_one_more_after_a_rest) {
  begin_read(pace);
  for (int notice = 0; notice < 100; ++notice) on_prompt(pace, {}, now);
  on_read(pace, spec, {.took = 2s}, now);
  BOOST_TEST((pace.due == now + 2s));
  read(Status::ok);
  BOOST_TEST(was_prompted);
  read(Status::ok);
  BOOST_TEST(!was_prompted);
}

BOOST_AUTO_TEST_CASE(what_the_log_does_not_show_is_sought_a_few_times) {
  spec.poll = {};
  on_prompt(pace, {.version = Version{9}}, now);
  unsigned readings = 0;
  for (; pace.due && readings < 100; ++readings) {
    begin_read(pace);
    on_read(pace, spec, {}, *pace.due);
  }
  BOOST_TEST(readings == 1 + max_rechecks);
}

BOOST_AUTO_TEST_CASE(one_slow_failure_has_not_lasted) {
  BOOST_TEST((note_failure(pace, Status::failing, 40s, now) == 0s));
  BOOST_TEST((note_failure(pace, Status::failing, 1s, now + 2s) == 42s));
  note_failure(pace, Status::ok, 1s, now + 3s);
  BOOST_TEST((note_failure(pace, Status::failing, 1s, now + 4s) == 0s));
}

BOOST_AUTO_TEST_CASE(polls_are_spread_over_the_interval) {
  std::map<std::int64_t, int> in_tenth;
  for (int table = 0; table < 10'000; ++table) {
    spec.name = TableName{"lake.t" + std::to_string(table)};
    on_read(pace, spec, {}, now);
    ++in_tenth[(*pace.due - now - Duration(1)) / (spec.poll / 10)];
  }
  BOOST_TEST(in_tenth.size() == 10U);
  for (const auto& [tenth, count] : in_tenth) BOOST_TEST((count > 800 && count < 1200));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
