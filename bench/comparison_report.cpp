#include "bench/comparison_report.h"

#include <thread>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "base/text.h"
#include "bench/system.h"

namespace tablecue::bench {
namespace {

namespace json = boost::json;

// A finding in words. What it lacks is empty.
struct Cells {
  explicit Cells(const Finding& finding) : ours(figure_text(finding.ours.median()) + " " + finding.unit) {
    if (finding.other) {
      other = fmt::format("{}: {}", finding.other->name, figure_text(finding.other->median()));
      ratio = figure_text(finding.value());
    }
    if (finding.target) {
      target = fmt::format("at {} {:g}", finding.target->kind == Bound::Kind::at_least ? "least" : "most",
                           finding.target->limit);
      verdict = finding.held() ? "held" : "missed";
    }
  }

  std::string ours;
  std::string other;
  std::string ratio;
  std::string target;
  std::string verdict;
};

std::string machine() {
  const std::string cpus = read_text("/proc/cpuinfo");
  std::string_view model = "unknown processor";
  if (const auto colon = cpus.find(':', cpus.find("model name")); colon != cpus.npos) {
    model = trimmed(std::string_view(cpus).substr(colon + 1, cpus.find('\n', colon) - colon));
  }
  return fmt::format("{} core(s) of {}, {:.0f} GiB, Linux {}", std::thread::hardware_concurrency(), model,
                     number_after(read_text("/proc/meminfo"), "MemTotal:") / (1 << 20),
                     trimmed(read_text("/proc/sys/kernel/osrelease")));
}

json::value to_json(const Side& side) {
  return {{"name", side.name},
          {"median", side.median()},
          {"repeats", json::array(side.repeats.begin(), side.repeats.end())}};
}

json::object to_json(const Finding& finding) {
  json::object object{{"work", finding.work}, {"unit", finding.unit}, {"ours", to_json(finding.ours)}};
  if (finding.other) {
    object["other"] = to_json(*finding.other);
    object["ratio"] = finding.value();
  }
  if (finding.target) {
    object[finding.target->kind == Bound::Kind::at_least ? "at_least" : "at_most"] = finding.target->limit;
    object["held"] = finding.held();
  }
  return object;
}

json::object to_json(const RowResult& row) {
  json::object object{{"name", row.name}, {"seconds", row.seconds}};
  if (!row.skipped.empty()) object["skipped"] = row.skipped;
  if (!row.failure.empty()) object["failure"] = valid_utf8(row.failure);
  if (!row.stall.empty()) object["stall"] = row.stall;
  json::array findings;
  for (const Finding& finding : row.findings) findings.emplace_back(to_json(finding));
  object["findings"] = std::move(findings);
  json::array charts;
  for (const LineChart& chart : row.charts) {
    json::array points;
    for (const Point& point : chart.points) points.emplace_back(json::array{point.x, point.y});
    charts.push_back({{"title", chart.title}, {"x", chart.x_label}, {"points", points}});
  }
  object["charts"] = std::move(charts);
  return object;
}

std::string json_text(const CompareOptions& options, const std::vector<RowResult>& rows) {
  json::object document{{"machine", machine()}, {"seconds", options.seconds}, {"repeats", options.repeats}};
  json::array& list = document["rows"].emplace_array();
  for (const RowResult& row : rows) list.emplace_back(to_json(row));
  return json::serialize(document) + "\n";
}

std::string markdown_text(const CompareOptions& options, const std::vector<RowResult>& rows) {
  std::string text = fmt::format(
      "Medians of {} interleaved repeat(s), with `--seconds {:g}`, on {}.\n\n"
      "| Row | Work | tablecue | Compared with | Ratio | Target | Result |\n"
      "| --- | --- | ---: | --- | ---: | --- | --- |\n",
      options.repeats, options.seconds, machine());
  for (const RowResult& row : rows) {
    for (const Finding& finding : row.findings) {
      const Cells cells(finding);
      text += fmt::format("| `{}` | {} | {} | {} | {} | {} | {} |\n", row.name, finding.work, cells.ours, cells.other,
                          cells.ratio, cells.target, cells.verdict);
    }
    if (!row.skipped.empty()) text += fmt::format("| `{}` | {} | | | | | skipped |\n", row.name, row.skipped);
    if (!row.stall.empty()) text += fmt::format("| `{}` | {} | | | | | missed |\n", row.name, row.stall);
    if (!row.failure.empty()) text += fmt::format("| `{}` | | | | | | failed |\n", row.name);
  }
  return text;
}

std::string svg_text(const std::vector<RowResult>& rows) {
  std::vector<Bar> bars;
  std::vector<LineChart> charts;
  for (const RowResult& row : rows) {
    charts.insert(charts.end(), row.charts.begin(), row.charts.end());
    for (const Finding& finding : row.findings) {
      if (!finding.target) continue;
      const Cells cells(finding);
      const bool names_other = finding.other && finding.ours.name == "tablecue";
      bars.push_back({names_other ? fmt::format("{}, against {}", finding.work, finding.other->name) : finding.work,
                      finding.margin(),
                      fmt::format("{} ({})", finding.other ? cells.ratio + " times" : cells.ours, cells.target)});
    }
  }
  return svg_plot("tablecue against its speed targets", bars, charts);
}

}  // namespace

void print_row(const RowResult& row) {
  fmt::print("{} ({:.0f} s)\n", row.name, row.seconds);
  for (const Finding& finding : row.findings) {
    const Cells cells(finding);
    std::string line = fmt::format("  {:<6}  {:<45} {}", cells.verdict, finding.work, cells.ours);
    if (finding.other) line += fmt::format("; {}; ratio {}", cells.other, cells.ratio);
    if (finding.target) line += "; target " + cells.target;
    fmt::print("{}\n", line);
  }
  if (!row.skipped.empty()) fmt::print("  skipped: {}\n", row.skipped);
  if (!row.stall.empty()) fmt::print("  missed  {}\n", row.stall);
  if (!row.failure.empty()) fmt::print("  FAILED: {}\n", row.failure);
  std::fflush(stdout);
}

void write_comparison(const CompareOptions& options, const std::vector<RowResult>& rows) {
  write_text(options.out / "comparison.json", json_text(options, rows));
  write_text(options.out / "comparison.md", markdown_text(options, rows));
  write_text(options.out / "comparison.svg", svg_text(rows));
  fmt::print("wrote comparison.json, .md and .svg in {}\n", options.out.string());
}

}  // namespace tablecue::bench
