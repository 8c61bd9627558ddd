// The built daemon, a real mail server and webhooks on loopback.

#include <atomic>
#include <csignal>

#include <boost/json/parse.hpp>
#include <boost/test/unit_test.hpp>

#include "../end_to_end/fixture.h"
#include "mail_server.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"
#include "storage/store/database.h"
#include "tests/support/http_target.h"

namespace tablecue::testing {
namespace {

namespace json = boost::json;

const std::string login = ", username: cue, password: open sesame";
const std::string fails = shell("exit 3");

std::string mails_to(std::string_view addresses) {
  return fmt::format(", email_notifications: {{on_failure: [{}]}}", addresses);
}

std::string posts_to(const std::vector<std::string>& urls) {
  std::string items;
  for (const std::string& url : urls) items += fmt::format("{{url: '{}'}}, ", url);
  return fmt::format(", webhook_notifications: {{on_failure: [{}]}}", items);
}

json::array wait_for_posts(const HttpTargetServer& server, std::size_t count) {
  wait_until(fmt::format("{} posts have come", count), [&] { return server.request_count() >= count; });
  json::array documents;
  for (const ReceivedRequest& request : server.requests()) documents.push_back(json::parse(request.body));
  return documents;
}

void wait_for_log(const TestDaemon& daemon, std::string_view part) {
  wait_until(fmt::format("the log says {}", part), [&] { return contains(daemon.log(), part); });
}

void send_event(const TestDaemon& daemon, std::string_view event) {
  daemon.post_json("/v1/commits", fmt::format(R"({{"table": "t", "event": "{0}", "id": "{0}"}})", event));
}

// These two need the daemon stopped.
std::size_t open_deliveries(const TestDaemon& daemon) {
  DataDirectory directory(daemon.folder() / "data");
  const Database database(directory);
  std::size_t count = 0;
  scan(database, keys::prefix(keys::Kind::delivery), [&](auto, auto) { return ++count > 0; });
  return count;
}

void store_backlog(const TestDaemon& daemon, const std::string& job, std::uint64_t count) {
  DataDirectory directory(daemon.folder() / "data");
  Database database(directory);
  const JournalMark mark = database.mark();
  Batch batch;
  Sequence number = mark.sequence;
  for (std::uint64_t index = 0; index < count; ++index) {
    ++number.value;
    const Alert alert{number, Alert::Kind::run_failed, job, {}, {}, std::to_string(index), mark.moment};
    batch.put(keys::alert(number), encode(alert));
    batch.put(keys::delivery(number), encode(Delivery{}));
  }
  database.write({&batch, 1}, number, mark.moment);
  database.flush();
}

std::size_t threads_of(TestDaemon& daemon) {
  const std::filesystem::directory_iterator tasks(fmt::format("/proc/{}/task", daemon.process().pid()));
  return static_cast<std::size_t>(std::distance(begin(tasks), end(tasks)));
}

BOOST_AUTO_TEST_CASE(a_dropped_table_is_one_mail_to_each_address_and_so_is_its_return) {
  MailServer server("starttls");
  const HttpTargetServer chat;
  std::string config = server.smtp(server.trust() + login) + tables_then_jobs +
                       job("revenue", succeeds + mails_to("ops@x.test, ann@x.test") + posts_to({chat.url()})) +
                       job("elsewhere", succeeds + mails_to("ops@x.test"), "table_names: [u]");
  for (int index = 0; index < 300; ++index) config += job(fmt::format("j{}", index), succeeds + mails_to("ops@x.test"));
  RunningDaemon daemon(config);
  send_event(daemon, "drop");
  daemon.wait_for_job("revenue", "error");
  server.wait_for_mails(2);
  send_event(daemon, "create");

  std::map<std::string, json::array> inboxes;
  for (const json::value& mail : server.wait_for_mails(4)) inboxes[at(mail, "/recipients")].push_back(mail);
  BOOST_TEST(each(inboxes["ops@x.test"], "/headers/Subject") ==
             "[tablecue] Table t is unavailable (301 jobs) [tablecue] Table t is back (301 jobs)");
  BOOST_TEST(each(inboxes["ann@x.test"], "/headers/Subject") ==
             "[tablecue] Table t is unavailable [tablecue] Table t is back");
  const json::value& mail = inboxes["ops@x.test"].at(0);
  for (const char* const part : {"Table t is dropped", "\n  j299\n", "\n  revenue\n", "What to do: Create the table"}) {
    check_contains(at(mail, "/body"), part);
  }
  BOOST_TEST(!contains(at(mail, "/body"), "elsewhere"));
  BOOST_TEST(at(mail, "/headers/From") == "Täble Cue <cue@example.test>");
  BOOST_TEST(at(mail, "/defects") == "0");
  BOOST_TEST(each(server.logins(), "/over_tls") == "true true true true");

  const json::array posts = wait_for_posts(chat, 2);
  BOOST_TEST(each(posts, "/event") == "on_trigger_error on_trigger_error");
  BOOST_TEST(each(posts, "/kind") == "trigger_error trigger_recovered");
}

BOOST_AUTO_TEST_CASE(each_list_hears_of_its_occasion_and_retries_are_silent) {
  const HttpTargetServer chat;
  const std::string lists = fmt::format(
      ", webhook_notifications: {{on_start: [url: '{0}'], on_success: [url: '{0}'], on_failure: [url: '{0}']}}",
      chat.url());
  RunningDaemon daemon(tables_then_jobs + job("j", fails_until_fixed + lists + ", max_retries: 2"));
  daemon.commit("t", 1);
  const json::value failed = daemon.wait_for_run("j", 0, "failed");
  BOOST_TEST(at(failed, "/attempt") == "3");
  daemon.create("fixed");
  daemon.commit("t", 2);
  const json::array posts = wait_for_posts(chat, 4);
  BOOST_TEST(each(posts, "/event") == "on_start on_failure on_start on_success");
  BOOST_TEST(at(posts[1], "/job") == "j");
  BOOST_TEST(at(posts[1], "/run") == at(failed, "/key"));
  check_contains(at(posts[1], "/message"), "failed");
  check_contains(at(posts[1], "/text"), "tablecue retry " + at(failed, "/key"));
  BOOST_TEST(chat.requests()[1].header("idempotency-key") == at(posts[1], "/id"));
  check_contains(each(daemon.get_json("/v1/alerts").at("alerts"), "/id"), at(posts[1], "/id"));
}

BOOST_AUTO_TEST_CASE(a_late_table_is_one_mail_for_all_its_jobs) {
  MailServer server("none");
  RunningDaemon daemon(server.smtp() + "tables: {t: {expect_every_seconds: 0.2}}\njobs:\n" +
                       job("a", succeeds + mails_to("ops@x.test")) + job("b", succeeds + mails_to("ops@x.test")));
  const json::value mail = server.wait_for_mails(1)[0];
  BOOST_TEST(at(mail, "/headers/Subject") == "[tablecue] Table t is late (2 jobs)");
  check_contains(at(mail, "/body"), "Jobs:\n  a\n  b\n");
  BOOST_TEST(daemon.get_json("/v1/alerts").at("alerts").as_array().size() == 2U);
  daemon.commit("t", 1);
  BOOST_TEST(at(server.wait_for_mails(2)[1], "/headers/Subject") == at(mail, "/headers/Subject"));
}

BOOST_AUTO_TEST_CASE(a_job_starved_by_a_busy_table_is_late) {
  const HttpTargetServer chat;
  RunningDaemon daemon(tables_then_jobs + job("j", succeeds + posts_to({chat.url()}) + ", expect_every_seconds: 0.3",
                                              "table_names: [t], wait_after_last_change_seconds: 600"));
  std::int64_t version = 0;
  wait_until("the job is late", [&] {
    daemon.commit("t", ++version);
    return chat.request_count() > 0;
  });
  daemon.commit("t", ++version);
  const json::value post = wait_for_posts(chat, 1)[0];
  BOOST_TEST(at(post, "/event") == "on_late");
  BOOST_TEST(at(post, "/kind") == "job_late");
  check_contains(at(post, "/text"), "max_wait_seconds");
  BOOST_TEST(daemon.get_json("/v1/alerts").at("alerts").as_array().size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_change_without_a_partition_is_a_trigger_error) {
  const HttpTargetServer chat;
  RunningDaemon daemon(tables_then_jobs +
                       job("j", succeeds + posts_to({chat.url()}), "table_names: [t], partition_by: day"));
  daemon.commit("t", 1);
  const json::value post = wait_for_posts(chat, 1)[0];
  BOOST_TEST(at(post, "/event") == "on_trigger_error");
  BOOST_TEST(at(post, "/kind") == "no_partition");
}

BOOST_AUTO_TEST_CASE(a_login_goes_only_to_a_trusted_server_over_tls) {
  MailServer plain("none");
  MailServer secure("smtps");
  const std::string jobs = tables_then_jobs + job("j", fails + mails_to("ops@x.test"));
  RunningDaemon daemon(plain.smtp(plain.trust() + login) + jobs);
  daemon.commit("t", 1);
  wait_for_log(daemon, "does not take STARTTLS");
  daemon.reload(secure.smtp(plain.trust() + login) + jobs);
  wait_for_log(daemon, "certificate is not trusted");
  BOOST_TEST((plain.logins().empty() && plain.mails().empty() && secure.logins().empty()));

  daemon.reload(secure.smtp(secure.trust() + ", username: cue, password: open barley") + jobs);
  wait_for_log(daemon, "refuses the login");
  daemon.reload(secure.smtp(secure.trust() + login) + jobs);
  BOOST_TEST(each(secure.wait_for_mails(1), "/headers/Subject") == "[tablecue] Job j failed");
  BOOST_TEST((!contains(daemon.log(), "sesame") && !contains(daemon.log(), "barley")));
}

BOOST_AUTO_TEST_CASE(an_alert_outlasts_a_crash_and_an_outage_and_reaches_each_recipient_once) {
  MailServer server("none");
  server.stop();
  std::atomic<unsigned> status{503};
  const HttpTargetServer flaky([&](const ReceivedRequest&) { return TargetReply{.status = status}; });
  const HttpTargetServer sound;
  RunningDaemon daemon(server.smtp() + tables_then_jobs +
                       job("j", fails + mails_to("ops@x.test") + posts_to({flaky.url("/secret"), sound.url()})));
  daemon.commit("t", 1);
  wait_for_log(daemon, "did not reach ops@x.test");
  wait_for_posts(flaky, 2);
  const std::string id = at(wait_for_posts(sound, 1)[0], "/id");
  BOOST_TEST(!contains(daemon.log(), "secret"));
  daemon.commit("u", 1);  // Whatever was noted before it is now durable.
  daemon.kill();
  BOOST_TEST(open_deliveries(daemon) == 1U);

  daemon.start();
  wait_for_log(daemon, "did not reach ops@x.test");
  wait_for_log(daemon, "it answered 503");
  server.start();
  status = 200;
  wait_for_log(daemon, "alerts reach ops@x.test again");
  wait_for_log(daemon, "alerts reach the webhook");
  BOOST_TEST(daemon.stop() == 0);
  BOOST_TEST(open_deliveries(daemon) == 0U);
  BOOST_TEST(server.mails().size() == 1U);
  BOOST_TEST(sound.request_count() == 1U);
  for (const json::value& post : wait_for_posts(flaky, 4)) BOOST_TEST(at(post, "/id") == id);
}

BOOST_AUTO_TEST_CASE(a_dead_recipient_holds_up_neither_the_others_nor_a_stop) {
  MailServer server("none");
  const HttpTargetServer silent([](const ReceivedRequest&) { return TargetReply::hold(); });
  const HttpTargetServer sound;
  RunningDaemon daemon(
      server.smtp() + tables_then_jobs +
      job("j", fails + mails_to("stuck@x.test, dead@x.test, ops@x.test") + posts_to({silent.url(), sound.url()})));
  for (std::size_t index = 0; index < 3; ++index) {
    daemon.commit("t", static_cast<std::int64_t>(index));
    daemon.wait_for_run("j", index, "failed");
  }
  wait_for_posts(sound, 3);
  BOOST_TEST(silent.held_count() == 1U);
  wait_for_log(daemon, "550");
  const auto ids_for = [&](std::string_view address) {
    std::vector<std::string> ids;
    for (const json::value& mail : server.mails()) {
      if (at(mail, "/recipients") == address) ids.push_back(at(mail, "/headers/Message-ID"));
    }
    return ids;
  };
  wait_until("ops has three mails",
             [&] { return ids_for("ops@x.test").size() == 3 && !ids_for("stuck@x.test").empty(); });

  daemon.process().signal(SIGTERM);
  wait_until("the daemon has stopped", [&] { return daemon.process().status() == 0; });
  daemon.start();
  wait_until("the unanswered mail comes again", [&] { return ids_for("stuck@x.test").size() == 2; });
  BOOST_TEST(ids_for("stuck@x.test")[0] == ids_for("stuck@x.test")[1]);
  BOOST_TEST(ids_for("ops@x.test")[0] != ids_for("ops@x.test")[1]);
}

BOOST_AUTO_TEST_CASE(a_refused_alert_does_not_block_later_ones) {
  const HttpTargetServer chat([](const ReceivedRequest& request) {
    return TargetReply{.status = contains(request.body, R"("job":"refused")") ? 400U : 200U};
  });
  RunningDaemon daemon(tables_then_jobs + job("refused", fails + posts_to({chat.url()})) +
                       job("taken", fails + posts_to({chat.url()}), "table_names: [u]"));
  daemon.commit("t", 1);
  wait_for_posts(chat, 1);
  daemon.commit("u", 1);
  wait_until("the refused alert comes again after the other",
             [&] { return contains(each(wait_for_posts(chat, 1), "/job"), "taken refused"); });
  BOOST_TEST(!contains(each(wait_for_posts(chat, 1), "/job"), "taken taken"));
}

BOOST_AUTO_TEST_CASE(failing_webhooks_get_half_the_connections_at_most) {
  constexpr std::size_t failing = 100;
  const HttpTargetServer broken([](const ReceivedRequest& request) {
    return request.index < failing ? TargetReply{.status = 500} : TargetReply::hold();
  });
  const HttpTargetServer sound;
  std::vector<std::string> urls;
  for (std::size_t index = 0; index < failing; ++index) urls.push_back(broken.url(fmt::format("/{}", index)));
  RunningDaemon daemon(tables_then_jobs + job("many", fails + posts_to(urls)) +
                       job("one", fails + posts_to({sound.url()}), "table_names: [u]"));
  daemon.commit("t", 1);
  wait_until("the resends hang", [&] { return broken.held_count() >= 16; });
  daemon.commit("u", 1);
  wait_for_posts(sound, 1);
  BOOST_TEST(broken.held_count() <= 16U);
}

BOOST_AUTO_TEST_CASE(recipients_come_from_the_configuration_in_force) {
  const HttpTargetServer wrong([](const ReceivedRequest&) { return TargetReply{.status = 404}; });
  const HttpTargetServer right;
  RunningDaemon daemon(tables_then_jobs + job("old", fails + posts_to({wrong.url()})) +
                       job("removed", fails + posts_to({wrong.url("/other")})));
  daemon.commit("t", 1);
  wait_for_posts(wrong, 2);
  daemon.wait_for_run("old", 0, "failed");
  daemon.wait_for_run("removed", 0, "failed");
  daemon.reload(tables_then_jobs + job("new", fails + posts_to({wrong.url()}) + ", renamed_from: old"));
  wait_for_log(daemon, "gave up 1 unsent alert ");
  daemon.reload(tables_then_jobs + job("new", fails + posts_to({right.url()})));
  BOOST_TEST(each(wait_for_posts(right, 1), "/job") == "old");
}

BOOST_AUTO_TEST_CASE(without_recipients_there_is_no_thread_and_nothing_is_kept) {
  const HttpTargetServer dead([](const ReceivedRequest&) { return TargetReply::drop(); });
  const std::string quiet = tables_then_jobs + job("j", fails);
  RunningDaemon daemon(quiet);
  daemon.reload(quiet);
  const std::size_t threads = threads_of(daemon);
  daemon.reload(tables_then_jobs + job("j", fails + posts_to({dead.url()})));
  BOOST_TEST(threads_of(daemon) == threads + 1);
  daemon.commit("t", 1);
  wait_for_posts(dead, 1);
  daemon.reload(quiet);
  wait_until("the thread is gone", [&] { return threads_of(daemon) == threads; });
  BOOST_TEST(daemon.stop() == 0);
  BOOST_TEST(open_deliveries(daemon) == 0U);
}

BOOST_AUTO_TEST_CASE(names_and_messages_stay_text) {
  MailServer server("none");
  const HttpTargetServer chat;
  const std::string name = "<!channel> & @here [a](b) =?utf-8?Q?x?= é" + std::string(200, '.');
  RunningDaemon daemon(server.smtp() + tables_then_jobs +
                       job(name, succeeds + mails_to("ops@x.test") + posts_to({chat.url()})));
  daemon.stop();
  {
    DataDirectory directory(daemon.folder() / "data");
    Database database(directory);
    const JournalMark mark = database.mark();
    const Sequence number{mark.sequence.value + 1};
    Batch batch;
    batch.put(
        keys::alert(number),
        encode(Alert{number, Alert::Kind::run_failed, name, {}, {}, ".\r\n.\r\nBcc: x@x.test\n\xff", mark.moment}));
    batch.put(keys::delivery(number), encode(Delivery{}));
    database.write({&batch, 1}, number, mark.moment);
  }
  daemon.start();

  const json::value mail = server.wait_for_mails(1)[0];
  BOOST_TEST(at(mail, "/headers/Subject") == "[tablecue] Job " + name + " failed");
  BOOST_TEST(at(mail, "/header_names") ==
             "Date From To Subject Message-ID Auto-Submitted MIME-Version Content-Type Content-Transfer-Encoding");
  BOOST_TEST(at(mail, "/body").starts_with(".  .  Bcc: x@x.test \uFFFD\n\nJob: " + name + "\n"), at(mail, "/body"));
  check_contains(at(mail, "/raw"), "\r\n...");
  BOOST_TEST(at(mail, "/defects") == "0");

  const json::value post = wait_for_posts(chat, 1)[0];
  BOOST_TEST(at(post, "/job") == name);
  check_contains(at(post, "/text"), "&lt;!channel&gt; &amp; @\u200bhere [a]\u200b(b)");
  BOOST_TEST(!contains(at(post, "/text"), "\nBcc"));
}

BOOST_AUTO_TEST_CASE(a_backlog_comes_in_order_and_a_longer_one_delays_nobody) {
  const HttpTargetServer silent([](const ReceivedRequest&) { return TargetReply::hold(); });
  const HttpTargetServer sound;
  RunningDaemon daemon(tables_then_jobs + job("stuck", fails + posts_to({silent.url()}), "table_names: [u]") +
                       job("j", fails + posts_to({sound.url()})));
  daemon.stop();
  constexpr std::size_t backlog = 600;  // Longer than what a webhook's line holds in memory.
  store_backlog(daemon, "stuck", 100'000);
  store_backlog(daemon, "j", backlog);
  daemon.start();
  daemon.commit("t", 1);
  const json::array posts = wait_for_posts(sound, backlog + 1);
  for (std::size_t index = 0; index < backlog; ++index)
    BOOST_TEST(at(posts[index], "/message") == std::to_string(index));
  check_contains(at(posts[backlog], "/message"), "failed");
  BOOST_TEST(silent.held_count() <= 1U);
  for (const json::value& post : wait_for_posts(silent, 1)) BOOST_TEST(at(post, "/message") == "0");
}

}  // namespace
}  // namespace tablecue::testing
