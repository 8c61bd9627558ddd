#include <cstdlib>
#include <optional>
#include <sstream>

#include <boost/test/unit_test.hpp>
#include <spdlog/spdlog.h>

#include "tests/rules/story.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

constexpr std::string_view output_mark = "  -> ";

std::vector<std::string> play(Story& story, const std::string& command) try {
  return story.play(command);
} catch (const std::exception& error) {
  BOOST_ERROR(command << ": " << error.what());
  return {"cannot be played"};
}

// The scenario again, with what really happens in place of what it expects.
std::string replay(const std::string& scenario) {
  std::optional<Story> story;
  std::istringstream lines(scenario);
  std::string replayed;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(output_mark)) continue;
    replayed.append(line).append("\n");
    if (line.starts_with("== ")) {
      story.emplace();
    } else if (!line.empty() && !line.starts_with('#')) {
      for (const std::string& output : play(story.value(), line))
        replayed.append(output_mark).append(output).append("\n");
    }
  }
  return replayed;
}

void check_same(const std::filesystem::path& file, const std::string& expected, const std::string& actual) {
  std::istringstream expected_lines(expected);
  std::istringstream actual_lines(actual);
  for (int number = 1; expected_lines || actual_lines; ++number) {
    std::string wanted;
    std::string got;
    std::getline(expected_lines, wanted);
    std::getline(actual_lines, got);
    BOOST_TEST(wanted == got, file.string() << ":" << number << "\nexpected: " << wanted << "\n but got: " << got);
    if (wanted != got) return;
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(scenarios_play_as_written) {
  spdlog::set_level(spdlog::level::off);
  std::size_t files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(source_path("tests/rules/scenarios"))) {
    const std::string expected = read_file(entry.path());
    const std::string actual = replay(expected);
    check_same(entry.path(), expected, actual);
    if (actual != expected && std::getenv("TABLECUE_REWRITE_SCENARIOS") != nullptr) write_file(entry.path(), actual);
    ++files;
  }
  BOOST_TEST(files > 0U);
}

}  // namespace tablecue::testing
