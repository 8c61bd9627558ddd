#include "app/client/simulation.h"

#include <algorithm>

#include <fmt/core.h>

#include "app/client/connection.h"
#include "app/client/runs.h"
#include "app/client/terminal.h"

namespace tablecue::client {
namespace {

namespace json = boost::json;

// Times come with and without milliseconds, and only the longer form sorts as text.
std::string sortable_time(const json::value& run) {
  std::string time = cell(run, "created_at");
  if (time.find('.') == std::string::npos) time.insert(time.size() - 1, ".000");
  return time;
}

// The runs of both sides in order of time. One row holds both, where they are the same work in the same second.
void print_timeline(const json::value& job, bool has_actual) {
  constexpr std::size_t up_to_seconds = std::string_view("2026-01-01T00:00:00").size();
  std::vector<Row> rows;
  std::string complete_from;  // Before this time, one side's list is cut.
  for (const auto& [side, column] : {std::pair{"actual", 1}, {"simulated", 2}}) {
    const json::array* const runs = field(field(job, side), "runs").if_array();
    if (runs == nullptr || runs->empty()) continue;
    if (job.at(side).at("count") != runs->size()) complete_from = std::max(complete_from, sortable_time(runs->front()));
    for (const json::value& run : *runs) {
      const json::value& cause = field(run, "cause");
      Row& row = rows.emplace_back(Row{sortable_time(run), "", ""});
      row[column] = describe_work(run) +
                    (cause == "manual" || cause == "backfill" || cause == "deadline" ? " (" + cell(cause) + ")" : "");
      if (field(run, "state") == "failed" || field(run, "state") == "skipped")
        row[column] += " (" + cell(run, "state") + ")";
    }
  }
  std::erase_if(rows, [&](const Row& row) { return row[0] < complete_from; });
  if (rows.empty()) return;
  std::ranges::stable_sort(rows, {}, [](const Row& row) -> const std::string& { return row[0]; });

  std::vector<Row> table{{"TIME", "HAD", "WOULD HAVE"}};
  for (Row& row : rows) {
    Row& last = table.back();
    const bool is_same_second = last[0].compare(0, up_to_seconds, row[0], 0, up_to_seconds) == 0;
    if (is_same_second && last[1] == row[2] && last[2] == row[1]) {
      last[1] = last[2] = row[1] + row[2];
    } else {
      table.push_back(std::move(row));
    }
  }
  for (Row& row : table) {
    if (!has_actual) row.erase(row.begin() + 1);
  }
  fmt::print("\n{}{}\n", cell(job, "name"), complete_from.empty() ? ":" : ", the newest runs (--limit shows more):");
  print_table(table);
}

}  // namespace

void simulate(const Options& options, const json::object& body) {
  print_simulation(options, post(options, "/v1/simulate", "commits", body));
}

void print_simulation(const Options& options, const json::value& report) {
  if (printed_as_json(options, report)) return;
  const auto commits = report.at("commits").to_number<std::size_t>();
  const std::string period =
      field(report, "from").is_null() ? "" : fmt::format(" from {} to {}", cell(report, "from"), cell(report, "to"));
  fmt::print("Replayed {}{}. Nothing was started.\n\n", counted(commits, "commit"), period);

  const json::array& jobs = report.at("jobs").as_array();
  const bool has_actual =
      std::ranges::any_of(jobs, [](const json::value& job) { return !field(job, "actual").is_null(); });
  std::vector<Row> rows{{"JOB", "HAD", "WOULD HAVE", "SECONDS A RUN"}};
  for (const json::value& job : jobs) {
    const json::value& seconds = field(job, "run_seconds");
    rows.push_back({cell(job, "name"), cell(field(job, "actual"), "count"), cell(field(job, "simulated"), "count"),
                    seconds.is_null() ? "-" : fmt::format("{:.6g}", seconds.to_number<double>())});
  }
  for (Row& row : rows) {
    if (!has_actual) row.erase(row.begin() + 1);
  }
  print_table(rows);
  for (const json::value& job : jobs) {
    print_timeline(job, has_actual);
    const json::array* const deadlines = field(job, "missed_deadlines").if_array();
    if (deadlines == nullptr || deadlines->empty()) continue;
    fmt::print("\n{} would have alerted:\n", cell(job, "name"));
    for (const json::value& message : *deadlines) fmt::print("{}\n", cell(message));
  }
}

}  // namespace tablecue::client
