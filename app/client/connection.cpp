#include "app/client/connection.h"

#include <sstream>
#include <thread>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "app/client/terminal.h"
#include "base/text.h"
#include "connectors/client/fetch.h"

namespace tablecue::client {
namespace {

namespace json = boost::json;

constexpr std::size_t page_size = 1000;
// A 503 means that nothing was done, so the request is sent again, a second apart.
constexpr int max_tries_when_busy = 5;

// With several nodes, one must be given time to take over.
constexpr auto longest_wait_for_a_leader = std::chrono::seconds(15);
constexpr auto readiness_timeout = std::chrono::seconds(2);

std::vector<std::string> nodes_in(const std::string& urls) {
  std::vector<std::string> nodes;
  std::istringstream list(urls);
  for (std::string url; std::getline(list, url, ',');) {
    std::string base(trimmed(url));
    while (base.ends_with('/')) base.pop_back();
    if (!base.empty()) nodes.push_back(base.find("://") == std::string::npos ? "http://" + base : base);
  }
  if (nodes.empty()) throw std::runtime_error("--url is empty");
  return nodes;
}

// A request that got no answer may have had its effect, so only this question goes from node to node.
std::string leader_among(const Options& options, const std::vector<std::string>& nodes) {
  if (nodes.size() == 1) return nodes.front();
  const auto give_up_at = std::chrono::steady_clock::now() + longest_wait_for_a_leader;
  while (true) {
    bool has_answer = false;
    std::vector<std::string> answers;
    for (const std::string& node : nodes) {
      OutboundRequest request{.method = "GET", .url = node + "/readyz", .timeout = readiness_timeout};
      request.outbound.ca_file = options.ca_file;
      const OutboundReply reply = fetch(request);
      if (reply.status == 200) return node;
      has_answer = has_answer || reply.status == 503;
      answers.push_back(
          fmt::format("{}: {}", node, reply.status == 0 ? reply.error : fmt::format("answered {}", reply.status)));
    }
    if (!has_answer || std::chrono::steady_clock::now() >= give_up_at)
      throw NoAnswer(fmt::format("no node leads. {}", fmt::join(answers, "; ")));
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
}

std::string send(const Options& options, const std::string& method, const std::string& path, std::string body) {
  const std::vector<std::string> nodes = nodes_in(options.url);
  OutboundRequest request{.method = method, .timeout = std::chrono::hours(1)};
  request.outbound.ca_file = options.ca_file;
  request.body = std::move(body);
  const std::string token(trimmed(options.token));
  if (!token.empty()) request.headers.emplace_back("Authorization", "Bearer " + token);

  std::string base;
  OutboundReply reply;
  for (int tries = 0; tries == 0 || (reply.status == 503 && tries < max_tries_when_busy); ++tries) {
    if (tries > 0) std::this_thread::sleep_for(std::chrono::seconds(1));
    request.url = (base = leader_among(options, nodes)) + path;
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
    throw NoAnswer(
        fmt::format("no answer from {}: {}. Is the daemon running? Name another with --url.", base, reply.error));
  }
  if (reply.status == 200) return std::move(reply.body);
  std::error_code error;
  const json::value parsed = json::parse(reply.body, error);
  const json::value& given = field(field(parsed, "error"), "message");
  const std::string message = given.is_string()
                                  ? std::string(given.get_string())
                                  : fmt::format("{} answered {}: {}", base, reply.status, quote(reply.body));
  if (reply.status >= 502 && reply.status <= 504) throw NoAnswer(message);
  throw std::runtime_error(message);
}

json::value parse_reply(const Options& options, const std::string& text, std::string_view known_field) {
  std::error_code error;
  json::value reply = json::parse(text, error);
  if (!reply.is_object() || !reply.as_object().contains(known_field)) {
    throw std::runtime_error(fmt::format("{} is not tablecue: it answered {}", options.url, quote(text)));
  }
  return reply;
}

}  // namespace

std::string path_to(std::string_view kind, std::string_view name, std::string_view rest) {
  return fmt::format("/v1/{}/{}{}", kind, percent_encode(name), rest);
}

std::string get_text(const Options& options, const std::string& path) { return send(options, "GET", path, ""); }

json::value get(const Options& options, const std::string& path, std::string_view known_field) {
  return parse_reply(options, get_text(options, path), known_field);
}

json::value post(const Options& options, const std::string& path, std::string_view known_field,
                 const json::object& body) {
  json::object sent = body;
  if (!options.reason.empty()) sent["reason"] = options.reason;
  return parse_reply(options, send(options, "POST", path, json::serialize(sent)), known_field);
}

json::value get_list(const Options& options, const std::string& path, std::string_view name, std::size_t limit) {
  json::array items;
  json::value token;
  do {
    const std::size_t wanted = std::min(page_size, limit - items.size());
    const std::string place = token.is_null() ? "" : percent_encode(token.as_string());
    json::value page = get(options, fmt::format("{}limit={}&page_token={}", path, wanted, place), name);
    for (json::value& item : page.as_object().at(name).as_array()) items.push_back(std::move(item));
    token = field(page, "next_page_token");
  } while (!token.is_null() && items.size() < limit);
  json::object list;
  list[name] = std::move(items);
  list["next_page_token"] = token;
  return list;
}

bool printed_as_json(const Options& options, const json::value& reply) {
  if (options.json) print_json(reply);
  return options.json;
}

}  // namespace tablecue::client
