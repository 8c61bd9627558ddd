#include "fixture.h"

#include <boost/json/serialize.hpp>
#include <boost/test/unit_test.hpp>
#include <fmt/format.h>

namespace tablecue::testing {

namespace json = boost::json;

std::string job(std::string_view name, std::string_view keys, std::string_view trigger) {
  return fmt::format("  '{}': {{trigger: {{table_update: {{{}}}}}, {}}}\n", name, trigger, keys);
}

std::string shell(std::string_view script) { return fmt::format("run: {{command: '{}'}}", script); }

RunningDaemon::RunningDaemon(std::string_view config, const Environment& environment) : TestDaemon(config) {
  start(environment);
}

void RunningDaemon::wait_for_file(std::string_view name, std::string_view part) const {
  wait_until(fmt::format("{} holds {}", name, part), [&] { return contains(file(name), part); });
}

pid_t RunningDaemon::wait_for_pid(std::string_view name) const {
  wait_for_file(name, "\n");
  return std::stoi(file(name));
}

void RunningDaemon::reload(std::string_view config) const {
  write_config(config);
  post_json("/v1/reload");
}

std::string at(const json::value& value, std::string_view pointer) {
  std::error_code error;
  const json::value* const found = value.find_pointer(pointer, error);
  if (found == nullptr) throw std::runtime_error(fmt::format("no {} in {}", pointer, json::serialize(value)));
  return found->is_string() ? std::string(found->get_string()) : json::serialize(*found);
}

std::string each(const json::value& items, std::string_view pointer) {
  std::vector<std::string> parts;
  for (const json::value& item : items.as_array()) parts.push_back(at(item, pointer));
  return fmt::format("{}", fmt::join(parts, " "));
}

std::string ranges_of(const json::value& run) {
  std::vector<std::string> parts;
  for (const auto& [table, range] : run.at("tables").as_object()) {
    parts.push_back(
        fmt::format("{} {}..{}", std::string_view(table), at(range, "/from_version"), at(range, "/version")));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string tally_of(const Answer& answer) {
  if (answer.status != 200) return fmt::format("{} {}", answer.status, answer.body);
  const json::value tally = answer.json();
  return fmt::format("accepted {}, duplicates {}, unwatched {}", at(tally, "/accepted"), at(tally, "/duplicates"),
                     at(tally, "/unwatched"));
}

std::string path_of(const json::value& run, std::string_view rest) {
  return fmt::format("/v1/runs/{}{}", at(run, "/key"), rest);
}

std::string header_of(const Answer& answer, std::string_view lower_name) {
  for (const auto& [name, value] : answer.headers) {
    if (name == lower_name) return value;
  }
  return "";
}

void check_contains(std::string_view text, std::string_view part) {
  BOOST_CHECK_MESSAGE(contains(text, part), "wanted <" << part << "> in <" << text << ">");
}

void check_refused(const Answer& answer, unsigned status, std::string_view message_part) {
  BOOST_CHECK_MESSAGE(
      answer.status == status && contains(answer.error_message(), message_part),
      "wanted " << status << " with <" << message_part << ">, got " << answer.status << " " << answer.body);
}

void wait_for_end(pid_t pid) {
  wait_until("a process ends", [&] {
    const std::string status = read_file(fmt::format("/proc/{}/stat", pid));
    return status.empty() || contains(status, ") Z ");
  });
}

}  // namespace tablecue::testing
