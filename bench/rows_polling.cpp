#include <fmt/core.h>

#include "bench/measures.h"
#include "bench/rows.h"
#include "connectors/client/fetch.h"

namespace tablecue::bench::rows {
namespace {

constexpr std::size_t polled_tables = 10'000;
constexpr int poll_seconds = 10;

constexpr std::string_view first_delta_commit =
    R"({"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
{"metaData":{"id":"bench","format":{"provider":"parquet"},"schemaString":"{}","partitionColumns":[],"configuration":{}}}
{"add":{"path":"a.parquet","partitionValues":{},"size":1,"modificationTime":1,"dataChange":true}}
)";

// Returns the `tables` of a configuration.
std::string make_lake(const std::filesystem::path& lake) {
  std::string text = "tables:\n";
  for (std::size_t table = 0; table < polled_tables; ++table) {
    const std::filesystem::path folder = lake / fmt::format("t{}", table);
    create_directories(folder / "_delta_log");
    write_text(folder / "_delta_log/00000000000000000000.json", first_delta_commit);
    text += fmt::format("  t{}: {{location: '{}', poll_seconds: {}}}\n", table, folder.string(), poll_seconds);
  }
  return text;
}

double polling_cpu_percent(const CompareOptions& options, const std::string& tables,
                           const std::filesystem::path& program) {
  const Scratch folder(options.data_dir);
  write_text(folder.path() / "tablecue.yaml", "listen: 127.0.0.1:0\n" + tables);
  Child daemon({.arguments = {daemon_program(program), "serve", "--config", folder.path() / "tablecue.yaml"},
                .log = folder.path() / "daemon.log"});
  const std::string last = fmt::format("{}/v1/tables/t{}", daemon.wait_for_url(), polled_tables - 1);
  daemon.wait_until_ready(std::chrono::milliseconds(100),
                          [&] { return fetch({.url = last}).body.find(R"("version":0)") != std::string::npos; });
  pause_for(std::chrono::milliseconds(1500));  // It tidies up after the first readings.
  const double seconds = 3 * options.seconds;
  const Usage before = usage_of(daemon.pid());
  pause_for(span_of(seconds));
  return 100 * (usage_of(daemon.pid()).cpu_seconds - before.cpu_seconds) / seconds;
}

}  // namespace

RowResult polling(const CompareOptions& options) {
  if (options.released.empty()) return without_released();
  const Scratch lake(options.data_dir);
  const std::string tables = make_lake(lake.path());
  const auto sides =
      interleave(options, {{"tablecue", [&] { return polling_cpu_percent(options, tables, {}); }},
                           {"released", [&] { return polling_cpu_percent(options, tables, options.released); }}});
  return {{{"10,000 polled tables at rest: CPU", "% of a core", sides[0], sides[1], at_most(1.0 / 3)}}};
}

}  // namespace tablecue::bench::rows
