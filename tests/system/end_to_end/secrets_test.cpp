// Runs are stored with references to the environment, not its values.

#include <boost/test/unit_test.hpp>

#include "fixture.h"
#include "tests/support/http_target.h"

namespace tablecue::testing {
namespace {

bool database_holds(const TestDaemon& daemon, std::string_view text) {
  for (const auto& file : std::filesystem::directory_iterator(daemon.folder() / "data/db")) {
    if (contains(read_file(file.path()), text)) return true;
  }
  return false;
}

BOOST_AUTO_TEST_SUITE(secrets)

BOOST_AUTO_TEST_CASE(a_request_takes_its_secret_from_the_process_that_sends_it) {
  const HttpTargetServer target([](const ReceivedRequest&) { return TargetReply::hold(); });
  const std::string run =
      "run: {http: {url: '" + target.url("/${env.KEY}") + "', headers: {Authorization: 'Bearer ${env.KEY}'}}}";
  RunningDaemon daemon(tables_then_jobs + job("j", run), {{"KEY", "first-secret"}});
  const auto check_request = [&](std::size_t index, const std::string& secret) {
    wait_until("the request comes", [&] { return target.request_count() > index; });
    BOOST_TEST(target.requests().at(index).target == "/" + secret);
    BOOST_TEST(target.requests().at(index).header("authorization") == "Bearer " + secret);
    BOOST_TEST(!database_holds(daemon, secret));
  };
  daemon.commit("t", 1);
  check_request(0, "first-secret");
  BOOST_TEST(database_holds(daemon, "Bearer "));
  daemon.kill();
  daemon.start({{"KEY", "second-secret"}});
  check_request(1, "second-secret");

  daemon.kill();
  daemon.write_config(tables_then_jobs + job("j", succeeds));
  daemon.start();
  check_contains(at(daemon.wait_for_run("j", 0, "unknown"), "/message"), R"(variable "KEY" is not set)");
  BOOST_TEST(target.request_count() == 2U);
}

BOOST_AUTO_TEST_CASE(a_command_is_adopted_after_its_variable_is_gone) {
  const std::string run =
      "run: {command: 'echo $A > seen; until test -e go; do sleep 0.02; done', env: {A: '${env.KEY}'}}";
  RunningDaemon daemon(tables_then_jobs + job("j", run), {{"KEY", "first-secret"}});
  daemon.commit("t", 1);
  daemon.wait_for_file("seen", "first-secret");
  daemon.wait_for_run("j", 0, "running");
  daemon.commit("u", 1);  // Its reply follows the sync of the run's start.
  BOOST_TEST(!database_holds(daemon, "first-secret"));
  daemon.kill();
  daemon.write_config(tables_then_jobs + job("j", succeeds));
  daemon.start();
  daemon.create("go");
  BOOST_TEST(at(daemon.wait_for_run("j", 0, "succeeded"), "/attempt") == "1");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
