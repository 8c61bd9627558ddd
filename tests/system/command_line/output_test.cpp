// Help, completion, terminals and log lines.

#include <csignal>
#include <sstream>

#include "commands.h"

namespace tablecue::testing {
namespace {

namespace json = boost::json;

const std::string one_job = tables_then_jobs + job("j", succeeds);

Words lines_of(const std::string& text) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::string printed(Words words) {
  words.insert(words.begin(), built_path("tablecue"));
  const Finished finished = run_program(words);
  BOOST_TEST(finished.status == 0, finished.errors);
  return finished.output;
}

// As --help lists them.
Words command_names() {
  Words names;
  for (const std::string& line : lines_of(printed({"--help"}))) {
    if (line == "Examples:") break;
    if (line.starts_with("  ") && std::islower(line[2]) != 0) names.push_back(line.substr(2, line.find(' ', 2) - 2));
  }
  BOOST_REQUIRE(names.size() >= 20U);
  return names;
}

// Runs `script` in `shell`, in a folder that has the file `completion` and the folder `backups`.
std::string in_shell(const std::string& shell, const std::string& script) {
  const TemporaryFolder folder;
  write_file(folder / "completion", printed({"completion", shell}));
  write_file(folder / "backups/file", "");
  const Finished finished = run_program({"env", "-C", folder.path(), shell, "-c", script}, {{"HOME", folder.path()}});
  BOOST_TEST(finished.errors == "");
  return finished.output;
}

BOOST_AUTO_TEST_SUITE(output)

BOOST_AUTO_TEST_CASE(every_command_has_examples_that_parse_and_a_place_in_the_man_page) {
  const std::string page = printed({"man-page"});
  const TemporaryFolder empty;
  const RunningDaemon daemon(one_job);
  for (const std::string& name : command_names()) {
    const std::string help = printed({name, "--help"});
    const Words examples = lines_of(help.substr(help.find("Examples:\n  tablecue " + name)));
    for (const std::string& example : examples) {
      // Those that would read or write a path outside the empty folder are left out.
      if (!example.starts_with("  tablecue ") || contains(example, " /")) continue;
      const std::string arguments = example.substr(10, example.find_first_of("|>") - 10);
      const Finished finished =
          run_program({"env", "-C", empty.path(), "sh", "-c", "\"$0\"" + arguments, built_path("tablecue")},
                      {{"TABLECUE_URL", daemon.url()}});
      BOOST_TEST(finished.status <= 1, example << ": " << finished.errors);
    }
    check_contains(page, ".SS \"\\&tablecue " + name.substr(0, name.find('-')));
  }
}

BOOST_AUTO_TEST_CASE(bash_completes_commands_options_and_values) {
  const auto offers = [](const std::string& words) {
    return in_shell("bash",
                    fmt::format(R"(. ./completion; COMP_WORDS=(tablecue {}); )"
                                R"(COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _tablecue; echo "${{COMPREPLY[*]}}")",
                                words));
  };
  BOOST_TEST(offers("back") == "backfill backup\n");
  BOOST_TEST(offers("--url x backfill runs --f") == "--from --force\n");
  BOOST_TEST(offers("runs --state c") == "cancelled\n");
  BOOST_TEST(offers("serve --log-format = j") == "json\n");
  BOOST_TEST(offers("check --config co") == "completion\n");
  BOOST_TEST(offers("restore ''") == "backups\n");
  for (const std::string& name : command_names()) BOOST_TEST(offers(name + " --he") == "--help\n");
}

BOOST_AUTO_TEST_CASE(fish_completes_commands_options_and_values) {
  const auto offers = [](const std::string& words) {
    return in_shell(
        "fish", fmt::format("function tablecue; end; source completion; complete -C 'tablecue {}' | cut -f1", words));
  };
  BOOST_TEST(offers("back") == "backfill\nbackup\n");
  BOOST_TEST(offers("backfill runs --fr") == "--from\n");
  BOOST_TEST(offers("runs --state c") == "cancelled\n");
}

BOOST_AUTO_TEST_CASE(zsh_completes_commands_options_and_values) {
  // Its completion works on a terminal only. The shell there runs each line once a tab has completed it.
  const std::string screen = in_shell("zsh", R"(
    zmodload zsh/zpty; TERM=xterm zpty shell zsh -f
    zpty -w shell 'autoload compinit; compinit -u -D; . ./completion; tablecue() { echo "<$*>" }'
    for line in backf 'backfill j --dr' 'runs --state canc' 'restore ba'; do zpty -w shell "tablecue $line"$'\t'; done
    zpty -w shell exit; zpty -r shell)");
  for (const char* line : {"<backfill>", "<backfill j --dry-run>", "<runs --state cancelled>", "<restore backups"}) {
    check_contains(screen, line);
  }
}

BOOST_AUTO_TEST_CASE(colour_is_for_a_terminal_only) {
  const RunningDaemon daemon(one_job);
  check_contains(on_terminal(daemon, "jobs"), "j    \x1b[32midle\x1b[0m   ");
  check_contains(on_terminal(daemon, "jobs", "1"), "JOB  STATE  WHY\r\nj    idle   ");
  check_contains(output_of(daemon, {"jobs"}), "JOB  STATE  WHY\nj    idle   ");
  BOOST_TEST(at(json::parse(on_terminal(daemon, "why j --json")), "/state") == "idle");
}

BOOST_AUTO_TEST_CASE(columns_are_aligned_by_what_the_eye_sees) {
  const RunningDaemon daemon("tables: {größe_x: {}, 注文: {}}\n");
  BOOST_TEST(output_of(daemon, {"tables"}) ==
             "TABLE    STATE  VERSION  WARNINGS\n"
             "größe_x  ok     -1\n"
             "注文     ok     -1\n");
}

BOOST_AUTO_TEST_CASE(a_senders_text_cannot_steer_the_terminal) {
  const RunningDaemon daemon(one_job);
  daemon.post_json("/v1/commits", R"({"table": "t", "id": "a\u001b[2J\r\n\u007f\u009b\u202ez"})");
  daemon.wait_for_run("j", 0, "succeeded");
  check_contains(output_of(daemon, {"runs"}), R"(t up to a\x1b[2J\x0d\x0a\x7f\u009b\u202ez)");
  check_contains(output_of(daemon, {"runs", "--json"}), R"("a\u001b[2J\r\n\u007f\u009b\u202ez")");
  check_fails(daemon, {"why", "a\u009b"}, 1, R"(no job "a\u009b")");
  check_fails(daemon, {"\x1b[2J"}, 2, R"(\x1b[2J)");
}

BOOST_AUTO_TEST_CASE(why_and_alerts_name_the_cause) {
  const RunningDaemon daemon(tables_then_jobs + job("j", succeeds, "table_names: [t, u], condition: ALL_UPDATED"));
  daemon.commit("t", 1);
  check_contains(output_of(daemon, {"why", "j"}), "j: waiting. Waiting for a change to u");
  BOOST_TEST(at(json_of(daemon, {"why", "j"}), "/waiting_for") == R"(["u"])");
  output_of(daemon, {"notify", "u", "--event", "drop", "--id", "gone"});
  daemon.wait_for_job("j", "error");
  check_contains(output_of(daemon, {"alerts"}), "trigger_error  j    Table u is dropped.");
  BOOST_TEST(each(json_of(daemon, {"alerts"}).at("alerts"), "/table") == "u");
}

BOOST_AUTO_TEST_CASE(json_log_lines_are_valid_whatever_the_text) {
  const TemporaryFolder folder;
  const std::string file = folder / "bad \xff \"\n/tablecue.yaml";
  const auto log_at = [&](const std::string& level) {
    const auto log = folder / level;
    write_file(file, "listen: 127.0.0.1:0\n" + one_job);
    Process daemon({built_path("tablecue"), "serve", "-c", file, "--log-format", "JSON", "--log-level", level},
                   {{"TABLECUE_LOG_LEVEL", "off"}}, log, log);
    wait_until("it has read its file", [&] { return exists(folder / "bad \xff \"\n/data/FORMAT"); });
    write_file(file, "tabels: {}\n");
    daemon.signal(SIGHUP);
    wait_until("the reload is refused", [&] { return contains(read_file(log), "refused"); });
    daemon.signal(SIGTERM);
    BOOST_TEST(daemon.wait() == 0);
    remove_all(folder / "bad \xff \"\n/data");
    json::array entries;
    for (const std::string& line : lines_of(read_file(log))) entries.push_back(json::parse(line));
    return json::value(entries);
  };
  const json::value all = log_at("info");
  check_contains(each(all, "/message"), "bad \uFFFD \"\n/data");
  check_contains(each(all, "/level"), "info");
  BOOST_TEST(at(all, "/0/time").ends_with('Z'));
  BOOST_TEST(each(log_at("error"), "/level") == "error");

  const Finished refused = run_program({built_path("tablecue"), "serve", "-c", file, "--log-format", "json"});
  BOOST_TEST(refused.status == 1);
  check_contains(at(json::parse(refused.errors), "/message"), "tabels");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
