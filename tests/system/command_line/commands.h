#pragma once

// Ways to run the program against a test's daemon.

#include <boost/json/parse.hpp>
#include <boost/test/unit_test.hpp>

#include "../end_to_end/fixture.h"

namespace tablecue::testing {

using Words = std::vector<std::string>;

inline std::string output_of(const TestDaemon& daemon, const Words& words) {
  const Finished finished = daemon.command(words);
  BOOST_CHECK_MESSAGE(finished.status == 0 && finished.errors.empty(), words.front() << " said " << finished.errors);
  return finished.output;
}

inline boost::json::value json_of(const TestDaemon& daemon, Words words) {
  words.emplace_back("--json");
  return boost::json::parse(output_of(daemon, words));
}

inline void check_fails(const TestDaemon& daemon, const Words& words, int status, std::string_view message_part) {
  const Finished finished = daemon.command(words);
  BOOST_CHECK_MESSAGE(finished.status == status && finished.output.empty() && contains(finished.errors, message_part),
                      "wanted " << status << " with <" << message_part << ">, got " << finished.status << " "
                                << finished.output << finished.errors);
}

// Runs a command that takes --config on each example in configs/, with the secrets that they ask for.
inline void check_on_every_example(const TestDaemon& daemon, const std::string& command, std::string_view output_part) {
  const Environment environment{{"TABLECUE_URL", daemon.url()},     {"SMTP_PASSWORD", "unused"},
                                {"CHAT_WEBHOOK_URL", daemon.url()}, {"ADMIN_TOKEN", "unused-1"},
                                {"SALES_TOKEN", "unused-2"},        {"FINANCE_TOKEN", "unused-3"}};
  std::size_t tried = 0;
  for (const auto& entry : std::filesystem::directory_iterator(source_path("configs"))) {
    const auto file = entry.is_directory() ? entry.path() / "tablecue.yaml" : entry.path();
    if (file.extension() != ".yaml" || !exists(file)) continue;
    const Finished finished = run_program({built_path("tablecue"), command, "--config", file}, environment);
    BOOST_CHECK_MESSAGE(finished.status == 0 && contains(finished.output, output_part), finished.errors);
    ++tried;
  }
  BOOST_TEST(tried >= 7U);
}

// What a terminal gets. `words` are for the shell.
inline std::string on_terminal(const TestDaemon& daemon, const std::string& words, const std::string& no_colour = "") {
  const std::string line = fmt::format("'{}' {}", built_path("tablecue").string(), words);
  return run_program({"script", "--quiet", "--command", line, "/dev/null"},
                     {{"TABLECUE_URL", daemon.url()}, {"TERM", "xterm"}, {"SHELL", "/bin/sh"}, {"NO_COLOR", no_colour}})
      .output;
}

}  // namespace tablecue::testing
