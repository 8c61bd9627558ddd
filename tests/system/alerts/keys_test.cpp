// smtp, email_notifications and webhook_notifications in the configuration.

#include <array>

#include "../../app/config/loading.h"

namespace tablecue::testing {
namespace {

const std::string server = "smtp: {url: 'smtp://mail.test', from: cue@example.test}\n";

std::string with_keys(std::string_view keys) {
  return fmt::format(
      "tables: {{t: }}\njobs:\n  j: {{trigger: {{table_update: {{table_names: [t]}}}}, run: {{command: x}}, {}}}\n",
      keys);
}

std::string recipients_of(std::string_view keys) {
  constexpr std::array occasions{"start", "success", "failure", "trigger_error", "late"};
  const Config config = load(server + with_keys(keys));
  std::string text;
  for (const Recipient& recipient : config.jobs.at(0)->recipients) {
    text += fmt::format("{} {}; ", occasions.at(static_cast<std::size_t>(recipient.occasion)), recipient.address);
  }
  return text;
}

BOOST_AUTO_TEST_CASE(on_failure_stands_in_for_absent_lists_only) {
  BOOST_TEST(recipients_of("email_notifications: {on_failure: [a@x, 'Ann <a@X>'], on_start: [b@x]}") ==
             "start b@x; failure a@x; trigger_error a@x; late a@x; ");
  BOOST_TEST(recipients_of("email_notifications: {on_failure: [a@x], on_late: [], on_trigger_error: [b@x]}") ==
             "failure a@x; trigger_error b@x; ");
  BOOST_TEST(
      recipients_of("email_notifications: {on_failure: [a@x]}, webhook_notifications: {on_late: [url: 'http://h']}") ==
      "failure a@x; trigger_error a@x; late a@x; late http://h; ");
}

BOOST_AUTO_TEST_CASE(a_login_makes_tls_required) {
  BOOST_TEST(load(server).smtp.settings.at("starttls") == "if_offered");
  const Config config = load("smtp: {url: 'smtp://cue:p%40ss@mail.test:587', from: a@x}");
  BOOST_CHECK((config.smtp.settings == TextMap{{"username", "cue"}, {"password", "p@ss"}, {"starttls", "required"}}));
  refused("smtp: {url: 'smtp://m', from: a@x, username: u, password: p, starttls: never}", "clear text");
  refused("smtp: {url: 'smtp://u:p@m', from: a@x, starttls: if_offered}", "clear text");
}

BOOST_AUTO_TEST_CASE(mistakes_are_named) {
  refused("smtp: {url: 'mail.test:25', from: a@x}", "must start with smtp:// or smtps://");
  refused("smtp: {url: 'smtp://m'}", "smtp needs from");
  refused("smtp: {url: 'smtp://m', from: a@x, username: u}", "both username and password");
  refused("smtp: {url: 'smtp://m', from: a@x, ca_file: none.pem}", "no such file");
  refused(with_keys("email_notifications: {on_failure: [a@x]}"), "needs a mail server");
  refused(server + with_keys("email_notifications: {on_falure: [a@x]}"), "Did you mean \"on_failure\"?");
  refused(server + with_keys("email_notifications: {on_failure: a@x}"), "must be a list");
  refused(server + with_keys("email_notifications: {on_failure: ['a@x, b@x']}"), "one address");
  refused(server + with_keys("email_notifications: {on_failure: [ops]}"), "Write a mail address");
  refused(server + with_keys(R"(email_notifications: {on_failure: ["a@x\r\nDATA"]})"), "line break");
  refused(with_keys("webhook_notifications: {on_failure: [id: 1234]}"), "destination in Databricks");
}

BOOST_AUTO_TEST_CASE(a_refused_url_is_not_shown) {
  for (const char* const list : {"[url: 'htps://h/secret']", "[url: 'https://h:x/secret']", "'https://h/secret'"}) {
    const std::string message = mistakes_in(with_keys(fmt::format("webhook_notifications: {{on_failure: {}}}", list)));
    BOOST_TEST((!message.empty() && !contains(message, "secret")), message);
  }
}

BOOST_AUTO_TEST_CASE(the_example_loads) {
  setenv("SMTP_PASSWORD", "x", 1);
  setenv("CHAT_WEBHOOK_URL", "https://chat.test/hook", 1);
  BOOST_TEST(load_config(source_path("configs/alerts.yaml"), {}).jobs.at(0)->recipients.size() == 6U);
}

}  // namespace
}  // namespace tablecue::testing
