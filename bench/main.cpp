#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "base/text.h"
#include "bench/compare.h"
#include "bench/progress.h"
#include "bench/run.h"

namespace {

using namespace tablecue::bench;

constexpr int usage_status = 2;
constexpr int interrupted_status = 130;
constexpr std::uint16_t default_target_port = 8471;

// CLI::Range lets "nan" through.
CLI::Validator between(double least, double most) {
  const std::string range = fmt::format("{} to {}", least, most);
  return {[=](const std::string& text) {
            const double value = std::strtod(text.c_str(), nullptr);
            return value >= least && value <= most ? "" : fmt::format("{} is not from {}", text, range);
          },
          range};
}

template <class Number>
CLI::Option* add_number(CLI::App& command, const char* name, Number& value, const char* help, double least,
                        double most) {
  return command.add_option(name, value, help)->check(between(least, most))->capture_default_str();
}

void add_workload(CLI::App& command, Workload& workload, std::uint16_t& target_port) {
  add_number(command, "--tables", workload.tables, "Tables", 1, 1e6);
  add_number(command, "--watchers", workload.watchers, "Triggers that watch each table", 1, 1e6);
  add_number(command, "--triggers", workload.triggers, "Triggers; 0 is tables times watchers", 0, 1e6);
  add_number(command, "--quiet", workload.quiet_seconds, "The quiet period in seconds", 0, 3600);
  add_number(command, "--max-wait", workload.max_wait_seconds, "Seconds until a busy job fires; 0 is off", 0, 3600);
  command
      .add_option_function<std::string>(
          "--target",
          [&](const std::string& kind) { workload.target = kind == "http" ? TargetKind::http : TargetKind::command; },
          "What the jobs start (default: http)")
      ->transform(CLI::IsMember({"http", "command"}, CLI::ignore_case));
  add_number(command, "--target-port", target_port, "Where your own daemon's jobs reach the harness", 1, 65535);
}

CLI::Option* add_data_dir(CLI::App& command, std::filesystem::path& folder) {
  return command.add_option("--data-dir", folder, "A folder on the disk to measure (default: the temporary folder)")
      ->check(CLI::ExistingDirectory);
}

void add_run(CLI::App& command, RunOptions& options) {
  add_workload(command, options.workload, options.subject.target_port);
  add_number(command, "--seconds", options.plan.seconds, "How long the load lasts", 0.01, 86400);
  add_number(command, "--connections", options.plan.connections, "Connections", 1, 10000);
  add_number(command, "--rate", options.plan.rate, "Requests a second in an open loop; 0 is a closed loop", 0, 1e7);
  add_number(command, "--batch", options.traffic.batch, "Commits a request", 1, 10000);
  command.add_flag("--mixed", options.traffic.mixed, "Each commit of a request picks its own table");
  add_number(command, "--duplicates", options.traffic.duplicates, "The share of commits that are repeats", 0, 1);
  add_number(command, "--skew", options.traffic.skew, "Zipf's exponent over the tables; 0 is even", 0, 10);
  auto* const url = command.add_option("--url", options.subject.url,
                                       "Drive your own daemon on this machine (see `config`); TABLECUE_TOKEN is sent");
  command.add_option("--pid", options.subject.pid, "Its process, for memory, CPU and bytes written")
      ->check(CLI::PositiveNumber)
      ->needs(url);
  add_data_dir(command, options.subject.data_dir)->excludes(url);
  add_number(command, "--slow-sync-ms", options.subject.slow_sync_millis, "Added to each sync", 0, 1000)->excludes(url);
  command.add_option("--json", options.json, "Write the figures to this file");
  command.add_option("--svg", options.svg, "Write a plot to this file");
}

void add_compare(CLI::App& command, CompareOptions& options) {
  command.add_option("--only", options.only, "The rows to measure, with commas between them")
      ->delimiter(',')
      ->transform(CLI::IsMember(row_names(), CLI::ignore_case));
  add_number(command, "--seconds", options.seconds, "The length of one repeat", 0.1, 60);
  add_number(command, "--repeats", options.repeats, "Repeats of each side; the median counts", 1, 99);
  add_number(command, "--soak-minutes", options.soak_minutes, "The length of the row `soak`; 0 skips it", 0, 120);
  command.add_option("--peers", options.peers, "Where scripts/install-peers put PostgreSQL, Airflow and Prefect")
      ->check(CLI::ExistingDirectory);
  command.add_option("--released", options.released, "The released tablecue, for the rows that compare with it")
      ->check(CLI::ExistingFile);
  add_data_dir(command, options.data_dir);
  command.add_option("--out", options.out, "A folder for comparison.json, .md and .svg");
}

void complete(RunOptions& options) {
  validate(options.workload);
  for (const auto& file : {options.json, options.svg}) {
    if (file.has_parent_path() && !std::filesystem::is_directory(file.parent_path())) {
      throw std::invalid_argument(fmt::format("there is no folder for {}", file.string()));
    }
  }
  if (options.subject.url.empty()) {
    options.subject.target_port = 0;
  } else if (const char* const token = std::getenv("TABLECUE_TOKEN")) {
    options.subject.token = tablecue::trimmed(token);
    if (tablecue::has_control_character(options.subject.token)) {
      throw std::invalid_argument("TABLECUE_TOKEN holds a control character");
    }
  }
}

int fail(const char* message, int status) {
  show_progress("");
  std::fprintf(stderr, "tablecue-bench: %s\n", message);
  return status;
}

}  // namespace

int main(int count, char** arguments) try {
  RunOptions run_options{.subject = {.target_port = default_target_port}};
  CompareOptions compare_options;
  CLI::App app("Measures tablecue under load, and audits what its jobs received.", "tablecue-bench");
  app.require_subcommand(1);
  CLI::App& run = *app.add_subcommand("run", "Send one load and report on it. Exits 1 if the audit fails");
  CLI::App& config = *app.add_subcommand("config", "Print the tables and jobs that `run --url` needs in your daemon");
  CLI::App& compare = *app.add_subcommand("compare", "Measure the speed targets. Exits 1 if a row or its audit fails");
  add_run(run, run_options);
  add_workload(config, run_options.workload, run_options.subject.target_port);
  add_compare(compare, compare_options);
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_status;
  }

  if (config) {
    validate(run_options.workload);
    fmt::print("{}", config_text(run_options.workload, run_options.subject.target_port));
    return 0;
  }
  catch_interrupts();
  raise_descriptor_limit();
  if (compare) return compare_and_report(compare_options) ? 0 : 1;
  complete(run_options);
  return run_and_report(run_options) ? 0 : 1;
} catch (const Interrupted&) {
  return fail("interrupted", interrupted_status);
} catch (const std::invalid_argument& error) {
  return fail(error.what(), usage_status);
} catch (const std::exception& error) {
  return fail(error.what(), 1);
}
