// Large files that the daemon keeps parsed.

#include <boost/test/unit_test.hpp>

#include "app/config/load.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

struct KeptFiles {
  KeptFiles() {
    for (int index = 0; index < 1000; ++index) {
      large += fmt::format(
          "  j{}: {{trigger: {{table_update: {{table_names: [t]}}}}, run: {{command: [x, '${{var.v}}']}}}}\n", index);
    }
    write_file(folder / "jobs.yaml", large);
    write_main("");
  }

  void write_main(const std::string& more) const {
    write_file(folder / "tablecue.yaml", "variables: {v: one}\ninclude: jobs.yaml\ntables: {t: {}}\n" + more);
  }

  Config load(const TextMap& variables = {}) {
    was_known = false;
    const Reuse reuse{[](const std::filesystem::path& path) { std::filesystem::create_directories(path); },
                      [this](const Config& settings) {
                        was_known = true;
                        return settings.sources == stored_sources;
                      }};
    std::vector<std::string> secrets;
    return load_config(folder / "tablecue.yaml", variables, {}, secrets, {}, reuse);
  }

  std::vector<std::filesystem::path> kept(std::string_view data_dir = "data") const {
    return {std::filesystem::directory_iterator(folder / data_dir / "parsed"), {}};
  }

  void check_loads_as_if_parsed() {
    BOOST_CHECK(load().definitions == load_config(folder / "tablecue.yaml", {}).definitions);
  }

  TemporaryFolder folder;
  std::string large{"jobs:\n"};
  std::string stored_sources;
  bool was_known{};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(parsed_files, KeptFiles)

BOOST_AUTO_TEST_CASE(a_kept_file_gives_the_same_jobs_though_the_file_before_it_has_grown) {
  load();
  BOOST_TEST(!was_known);
  write_main("instance: another\nviews: {v: {depends_on: [t]}}\n");
  check_loads_as_if_parsed();
  BOOST_TEST(was_known);
}

BOOST_AUTO_TEST_CASE(a_mistake_in_a_kept_file_has_its_place) {
  load();
  write_file(folder / "tablecue.yaml", "variables: {v: one}\ninclude: jobs.yaml\ntables: {u: {}}\n");
  BOOST_CHECK_EXCEPTION(load(), ConfigError,
                        [](const ConfigError& error) { return contains(error.what(), "jobs.yaml:3:47: job \"j1\""); });
  BOOST_TEST(was_known);
}

BOOST_AUTO_TEST_CASE(an_edit_of_the_same_length_is_read_and_replaces_what_was_kept) {
  load();
  const auto before = kept();
  write_file(folder / "jobs.yaml", large.replace(large.find("j0:"), 1, "k"));
  BOOST_TEST(load().jobs.front()->name == "k0");
  BOOST_TEST((kept().size() == 1 && kept() != before));
}

BOOST_AUTO_TEST_CASE(a_damaged_one_is_parsed_again) {
  load();
  const std::string whole = read_file(kept().at(0));
  for (const std::size_t at : {std::size_t{0}, std::size_t{11}, std::size_t{100}, whole.size() / 2, whole.size() - 1}) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(~flipped[at]);
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      write_file(kept().at(0), damaged);
      check_loads_as_if_parsed();
      BOOST_TEST(!was_known);
    }
  }
  load();
  BOOST_TEST(was_known);
}

BOOST_AUTO_TEST_CASE(definitions_are_left_out_only_while_files_and_variables_are_the_same) {
  stored_sources = load().sources;
  const Config again = load();
  BOOST_TEST((again.definitions.empty() && again.jobs.size() == 1000));
  BOOST_TEST(contains(load({{"v", "two"}}).definitions.at("jobs/j0"), "two"));
  write_main("pools: {p: {slots: 1}}\n");
  BOOST_TEST(load().definitions.contains("pools/p"));
}

BOOST_AUTO_TEST_CASE(they_are_kept_in_the_data_directory_or_nowhere) {
  write_main("data_dir: elsewhere # A comment.\r\n");
  load();
  BOOST_TEST(kept("elsewhere").size() == 1U);
  write_main("\"data_dir\": quoted\n");
  check_loads_as_if_parsed();
  BOOST_TEST(!exists(folder / "data"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
