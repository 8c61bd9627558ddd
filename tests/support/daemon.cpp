#include "tests/support/daemon.h"

#include <algorithm>
#include <csignal>

#include <boost/json/parse.hpp>

#include "base/names.h"
#include "base/text.h"
#include "connectors/client/fetch.h"

namespace tablecue::testing {
namespace {

namespace fs = std::filesystem;
namespace json = boost::json;

// In the environment of the daemon, and so of all that it starts.
constexpr std::string_view owner_variable = "TEST_DAEMON_FOLDER";

Answer send(const OutboundRequest& request) {
  OutboundReply reply = fetch(request);
  return {reply.status, reply.status == 0 ? reply.error : std::move(reply.body), std::move(reply.headers)};
}

json::value expect_ok(const TestDaemon& daemon, const Answer& answer, const std::string& path) {
  if (answer.status == 200) return answer.json();
  // It may have died. Boost.Test would cut a sanitizer's report short in the exception's text.
  if (answer.status == 0) fmt::print(stderr, "The daemon's log:\n{}\n", daemon.log());
  throw std::runtime_error(fmt::format("{} gave {}: {}", path, answer.status, answer.body));
}

void kill_descendants(const fs::path& folder) {
  const std::string mark = fmt::format("{}={}{}", owner_variable, folder.string(), '\0');
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/proc", ignored)) {
    const pid_t pid = std::atoi(entry.path().filename().c_str());
    if (pid > 0 && contains(read_file(entry.path() / "environ"), mark)) kill(pid, SIGKILL);
  }
}

}  // namespace

json::value Answer::json() const { return json::parse(body); }

std::string Answer::error_message() const { return std::string(json().at_pointer("/error/message").as_string()); }

TestDaemon::TestDaemon(std::string_view config) { write_config(config); }

TestDaemon::~TestDaemon() {
  process_.reset();
  kill_descendants(folder_.path());
}

void TestDaemon::write_config(std::string_view config) const {
  write_file(config_file(), fmt::format("listen: 127.0.0.1:0\n{}", config));
}

void TestDaemon::start(const Environment& environment) {
  if (!try_start(environment)) throw std::runtime_error("the daemon did not start: " + log());
}

bool TestDaemon::try_start(const Environment& environment) {
  constexpr std::string_view announcement = "listening on ";
  const fs::path log_file = folder_ / "daemon.log";
  Environment marked = environment;
  marked.emplace(owner_variable, folder_.path());
  process_.reset();
  fs::remove(log_file);
  process_.emplace(std::vector<std::string>{program_, "serve", "--config", config_file()}, marked, log_file, log_file);
  url_.clear();
  wait_until("the daemon listens", [&] {
    const std::string text = log();
    const auto start = text.find(announcement);
    const auto end = text.find('\n', start);
    if (end != std::string::npos) url_ = text.substr(start + announcement.size(), end - start - announcement.size());
    return !url_.empty() || process_->status();
  });
  return !url_.empty();
}

void TestDaemon::kill() {
  process_->signal(SIGKILL);
  process_->wait();
}

int TestDaemon::stop() {
  process_->signal(SIGTERM);
  return process_->wait();
}

std::string TestDaemon::log() const { return read_file(folder_ / "daemon.log"); }

std::uint16_t TestDaemon::port() const { return std::stoi(url_.substr(url_.rfind(':') + 1)); }

Answer TestDaemon::get(const std::string& path) const { return send({.url = url_ + path}); }

Answer TestDaemon::post(const std::string& path, std::string body, Headers headers) const {
  return send({.method = "POST", .url = url_ + path, .headers = std::move(headers), .body = std::move(body)});
}

json::value TestDaemon::get_json(const std::string& path) const { return expect_ok(*this, get(path), path); }

json::value TestDaemon::post_json(const std::string& path, std::string body) const {
  return expect_ok(*this, post(path, std::move(body)), path);
}

json::value TestDaemon::commit(std::string_view table, std::int64_t version) const {
  return post_json("/v1/commits", fmt::format(R"({{"table": "{}", "version": {}}})", table, version));
}

json::array TestDaemon::runs(const std::string& job) const {
  json::array all;
  for (json::value token = ""; !token.is_null();) {
    json::value page = get_json(
        fmt::format("/v1/runs?limit=1000&job={}&page_token={}", percent_encode(job), token.as_string().c_str()));
    for (const json::value& run : page.at("runs").as_array()) all.push_back(run);
    token = page.at("next_page_token");
  }
  std::ranges::reverse(all);
  return all;
}

json::value TestDaemon::wait_for_run(const std::string& job, std::size_t index, std::string_view state) const {
  json::array all;
  wait_until(fmt::format("run {} of {} is {}", index, job, state), [&] {
    all = runs(job);
    return index < all.size() && all[index].at("state").as_string() == state;
  });
  return all[index];
}

json::value TestDaemon::wait_for_job(const std::string& job, std::string_view state) const {
  json::value status;
  wait_until(fmt::format("job {} is {}", job, state), [&] {
    status = get_json("/v1/jobs/" + percent_encode(job));
    return status.at("state").as_string() == state;
  });
  return status;
}

Finished TestDaemon::command(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), built_path("tablecue"));
  return run_program(arguments, {{"TABLECUE_URL", url_}});
}

}  // namespace tablecue::testing
