#include "bench/daemon_api.h"

#include <charconv>

#include <boost/json/parse.hpp>
#include <fmt/core.h>

#include "base/text.h"
#include "connectors/client/fetch.h"

namespace tablecue::bench {
namespace {

namespace json = boost::json;

std::optional<std::size_t> number_in(std::string_view name, std::string_view prefix, std::size_t count) {
  if (!name.starts_with(prefix)) return std::nullopt;
  std::size_t number{};
  const auto [end, error] = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  if (error != std::errc{} || end != name.data() + name.size() || number >= count) return std::nullopt;
  return number;
}

void for_each_listed(const std::string& url, const std::string& token, std::string_view list,
                     const std::function<void(const json::value&)>& visit) {
  OutboundRequest request;
  if (!token.empty()) request.headers.emplace_back("Authorization", "Bearer " + token);
  for (json::value page_token = ""; !page_token.is_null(); throw_if_interrupted()) {
    request.url = fmt::format("{}/v1/{}?limit=1000&page_token={}", url, list, percent_encode(page_token.as_string()));
    const OutboundReply reply = fetch(request);
    if (reply.status == 0) throw std::runtime_error(fmt::format("no answer from {}: {}", url, reply.error));
    json::error_code error;
    const json::value page = json::parse(reply.body, error);
    if (reply.status != 200 || !page.is_object() || !page.as_object().contains(list)) {
      throw std::runtime_error(
          fmt::format("{}/v1/{} gave {} and no list: {}", url, list, reply.status, quote(reply.body)));
    }
    for (const json::value& item : page.at(list).as_array()) visit(item);
    page_token = page.at("next_page_token");
  }
}

void require_jobs(const std::string& url, const std::string& token, const Workload& workload) {
  auto unmatched = tables_by_job(workload);
  for_each_listed(url, token, "jobs", [&](const json::value& job) {
    const auto number = number_in(job.at("name").as_string(), job_prefix, workload.jobs());
    if (!number) return;
    if (const auto& state = job.at("state").as_string(); state == "paused" || state == "blocked" || state == "error") {
      throw std::runtime_error(
          fmt::format("{}{} cannot fire: {}", job_prefix, *number, job.at("why").as_string().c_str()));
    }
    for (const json::value& name : job.at("tables").as_array()) {
      if (const auto table = number_in(name.as_string(), table_prefix, workload.tables)) {
        std::erase(unmatched[*number], *table);
      }
    }
  });
  for (std::size_t job = 0; job < unmatched.size(); ++job) {
    if (unmatched[job].empty()) continue;
    throw std::runtime_error(fmt::format(
        "{} has no job {}{} that watches {}{}. Include what `tablecue-bench config` prints for the same options, and "
        "reload.",
        url, job_prefix, job, table_prefix, unmatched[job].front()));
  }
}

}  // namespace

std::vector<std::int64_t> find_positions(const std::string& url, const std::string& token, const Workload& workload) {
  require_jobs(url, token, workload);
  std::vector<std::int64_t> positions(workload.tables, -1);
  for_each_listed(url, token, "tables", [&](const json::value& table) {
    if (const auto number = number_in(table.at("name").as_string(), table_prefix, workload.tables)) {
      positions[*number] = table.at("version").as_int64();
    }
  });
  return positions;
}

StartedRun parse_run(const Delivery& delivery, const Workload& workload) try {
  const json::value document = json::parse(delivery.document);
  StartedRun run{.key = std::string(document.at("key").as_string()),
                 .job = number_in(document.at("job").as_string(), job_prefix, workload.jobs()).value(),
                 .at = delivery.at};
  for (const auto& [name, range] : document.at("tables").as_object()) {
    if (!range.at("updated").as_bool()) continue;
    run.ranges.push_back({number_in(name, table_prefix, workload.tables).value(), range.at("from_version").as_int64(),
                          range.at("version").as_int64()});
  }
  return run;
} catch (const std::exception&) {
  throw std::runtime_error(
      fmt::format("the target got {}, which is no run of these jobs. Give `run` the same options as `config`.",
                  quote(delivery.document)));
}

}  // namespace tablecue::bench
