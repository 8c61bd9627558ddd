#include "app/client/client.h"

#include <algorithm>
#include <filesystem>
#include <limits>
#include <thread>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "net/fetch.h"
#include "rules/text.h"

namespace tablecue::client {
namespace {

namespace json = boost::json;
using Row = std::vector<std::string>;

constexpr std::size_t page_size = 1000;
constexpr std::size_t everything = std::numeric_limits<std::size_t>::max();
// A 503 means that nothing was done, so the request is sent again, a second apart.
constexpr int max_tries_when_busy = 5;

std::string request(const Options& options, const std::string& method, const std::string& path,
                    const json::object& body = {}) {
  std::string base = options.url.find("://") == std::string::npos ? "http://" + options.url : options.url;
  while (base.ends_with('/')) base.pop_back();
  OutboundRequest request{.method = method, .url = base + path, .timeout = std::chrono::hours(1)};
  request.ca_file = options.ca_file;
  if (method == "POST") request.body = json::serialize(body);
  const std::string token(trimmed(options.token));
  if (!token.empty()) request.headers.emplace_back("Authorization", "Bearer " + token);

  OutboundReply reply = fetch(request);
  for (int tries = 1; reply.status == 503 && tries < max_tries_when_busy; ++tries) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    reply = fetch(request);
  }
  if (reply.status == 0 && reply.error.find("certificate") != std::string::npos) {
    throw std::runtime_error(
        fmt::format("cannot trust {}: {}. Name a private CA with --ca-file or TABLECUE_CA_FILE.", base, reply.error));
  }
  if (reply.status == 401) {
    throw std::runtime_error(token.empty() ? fmt::format("{} needs a token. Set TABLECUE_TOKEN.", base)
                                           : fmt::format("{} does not know the token in TABLECUE_TOKEN", base));
  }
  if (reply.status == 0) {
    throw std::runtime_error(
        fmt::format("no answer from {}: {}. Is the daemon running? Name another with --url.", base, reply.error));
  }
  if (reply.status == 200) return std::move(reply.body);
  std::error_code error;
  const json::value parsed = json::parse(reply.body, error);
  const json::value* const message = parsed.find_pointer("/error/message", error);
  if (message != nullptr && message->is_string()) throw std::runtime_error(std::string(message->get_string()));
  throw std::runtime_error(fmt::format("{} answered {}: {}", base, reply.status, quote(reply.body)));
}

// A reply without `known_field` comes from some other server, whose 200 must not pass for success.
json::object call(const Options& options, const std::string& method, const std::string& path,
                  std::string_view known_field, const json::object& body = {}) {
  const std::string text = request(options, method, path, body);
  std::error_code error;
  json::value reply = json::parse(text, error);
  if (!reply.is_object() || !reply.as_object().contains(known_field)) {
    throw std::runtime_error(fmt::format("{} is not tablecue: it answered {}", options.url, quote(text)));
  }
  return std::move(reply.as_object());
}

// Follows the pages of a list until it has `limit` items. `query` ends with "?" or "&".
json::object list(const Options& options, const std::string& name, const std::string& query, std::size_t limit) {
  json::array items;
  json::value token;
  do {
    const std::size_t wanted = std::min(page_size, limit - items.size());
    json::object page = call(options, "GET",
                             fmt::format("/v1/{}{}limit={}&page_token={}", name, query, wanted,
                                         token.is_null() ? "" : token.as_string().c_str()),
                             name);
    for (json::value& item : page.at(name).as_array()) items.push_back(std::move(item));
    token = page.at("next_page_token");
  } while (!token.is_null() && items.size() < limit);
  return {{name, std::move(items)}, {"next_page_token", token}};
}

std::string cell(const json::value& value) {
  if (value.is_null()) return "-";
  if (const auto* const items = value.if_array()) {
    Row parts;
    for (const json::value& item : *items) parts.push_back(cell(item));
    return fmt::format("{}", fmt::join(parts, " "));
  }
  if (!value.is_string()) return json::serialize(value);
  const std::string_view text = value.get_string();
  return has_control_character(text) ? quote(text) : std::string(text);
}

void print_aligned(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column)
      line += fmt::format("{:<{}}  ", row[column], widths[column]);
    fmt::print("{}\n", trimmed(line));
  }
}

void print_fields(const json::array& items, Row heading, std::initializer_list<std::string_view> fields) {
  std::vector<Row> rows{std::move(heading)};
  for (const json::value& item : items) {
    Row& row = rows.emplace_back();
    for (const std::string_view field : fields) row.push_back(cell(item.at(field)));
  }
  print_aligned(rows);
}

// Returns whether --json has taken care of the output.
bool printed_as_json(const Options& options, const json::object& reply) {
  if (options.json) fmt::print("{}\n", json::serialize(reply));
  return options.json;
}

void show_named(const Options& options, const std::string& kind, const std::string& name, Row heading,
                std::initializer_list<std::string_view> fields) {
  const json::object reply = name.empty()
                                 ? list(options, kind, "?", everything)
                                 : call(options, "GET", fmt::format("/v1/{}/{}", kind, percent_encode(name)), "state");
  if (printed_as_json(options, reply)) return;
  print_fields(name.empty() ? reply.at(kind).as_array() : json::array(1, reply), std::move(heading), fields);
}

// "orders 5..7, customers up to 3", for the tables that changed.
std::string describe_work(const json::value& run) {
  Row parts;
  for (const auto& [table, range] : run.at("tables").as_object()) {
    if (!range.at("updated").as_bool()) continue;
    const json::value& from = range.at("from_version");
    const std::string end = cell(range.at(from.is_null() ? "id" : "version"));
    const bool from_start = from.is_null() || from.as_int64() < 0;
    parts.push_back(fmt::format("{} {}{}", std::string_view(table),
                                from_start ? "up to " : fmt::format("{}..", from.as_int64() + 1), end));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

void print_run(const json::value& run) {
  const bool is_ending = run.at("cancel_requested").as_bool() && run.at("ended_at").is_null();
  fmt::print("{} is {} (attempt {})\n", cell(run.at("key")), is_ending ? "being cancelled" : cell(run.at("state")),
             cell(run.at("attempt")));
}

}  // namespace

void notify(const Options& options, const Notification& notification) {
  json::object commit{{"table", notification.table}};
  for (const auto& [field, value] : {std::pair{"version", notification.version},
                                     {"id", notification.id},
                                     {"event", notification.event},
                                     {"operation", notification.operation},
                                     {"table_id", notification.table_id}}) {
    if (!value.empty()) commit[field] = value;
  }
  if (notification.no_data_change) commit["data_change"] = false;
  const json::object reply = call(options, "POST", "/v1/commits", "accepted", commit);
  if (printed_as_json(options, reply)) return;
  fmt::print("{}\n", reply.at("duplicates") != 0  ? "duplicate"
                     : reply.at("unwatched") != 0 ? "accepted, but the table is not in the configuration"
                                                  : "accepted");
}

void show_tables(const Options& options, const std::string& table) {
  show_named(options, "tables", table, {"TABLE", "STATE", "VERSION", "WARNINGS"},
             {"name", "state", "version", "warnings"});
}

void show_jobs(const Options& options, const std::string& job) {
  show_named(options, "jobs", job, {"JOB", "STATE", "WHY"}, {"name", "state", "why"});
}

void show_runs(const Options& options, const RunQuery& query) {
  json::object reply =
      list(options, "runs", fmt::format("?job={}&state={}&", percent_encode(query.job), percent_encode(query.state)),
           query.limit);
  if (printed_as_json(options, reply)) return;
  json::array& runs = reply.at("runs").as_array();
  for (json::value& run : runs) {
    const std::string work = describe_work(run);
    run.as_object()["work"] = work;
  }
  print_fields(runs, {"KEY", "JOB", "STATE", "ATTEMPT", "CREATED", "WORK", "MESSAGE"},
               {"key", "job", "state", "attempt", "created_at", "work", "message"});
}

void show_log(const Options& options, const std::string& key, std::optional<unsigned> attempt) {
  const std::string log = request(
      options, "GET",
      fmt::format("/v1/runs/{}/log{}", percent_encode(key), attempt ? fmt::format("?attempt={}", *attempt) : ""));
  if (!printed_as_json(options, {{"key", key}, {"log", valid_utf8(log)}}))
    std::fwrite(log.data(), 1, log.size(), stdout);
}

void force_run(const Options& options, const std::string& job, bool full, const std::optional<std::string>& token) {
  json::object body{{"full", full}};
  if (token) body["token"] = *token;
  const json::object reply = call(options, "POST", fmt::format("/v1/jobs/{}/runs", percent_encode(job)), "runs", body);
  if (!printed_as_json(options, reply)) std::ranges::for_each(reply.at("runs").as_array(), print_run);
}

void change_job(const Options& options, const std::string& job, const std::string& action) {
  const json::object reply = call(options, "POST", fmt::format("/v1/jobs/{}/{}", percent_encode(job), action), "why");
  if (printed_as_json(options, reply)) return;
  fmt::print("{}: {}. {}\n", cell(reply.at("name")), cell(reply.at("state")), cell(reply.at("why")));
}

void change_run(const Options& options, const std::string& key, const std::string& action, const std::string& state) {
  json::object body;
  if (!state.empty()) body["state"] = state;
  const json::object reply =
      call(options, "POST", fmt::format("/v1/runs/{}/{}", percent_encode(key), action), "key", body);
  if (!printed_as_json(options, reply)) print_run(reply);
}

void reload(const Options& options) {
  const json::object reply = call(options, "POST", "/v1/reload", "message");
  if (!printed_as_json(options, reply)) fmt::print("{}\n", cell(reply.at("message")));
}

void back_up(const Options& options, const std::string& folder) {
  const json::object reply =
      call(options, "POST", "/v1/backup", "directory", {{"directory", std::filesystem::absolute(folder).string()}});
  if (!printed_as_json(options, reply)) fmt::print("backed up to {}\n", cell(reply.at("directory")));
}

}  // namespace tablecue::client
