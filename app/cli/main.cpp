// Parses the command line by the tree of app/cli/commands.cpp. Exit status: 0 done, 1 refused or failed, 2 wrong usage.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/format.h>

#include "app/cli/commands.h"
#include "app/client/terminal.h"
#include "app/config/load.h"
#include "base/text.h"

namespace tablecue::cli {
namespace {

constexpr int exit_failed = 1;
constexpr int exit_wrong_usage = 2;

// A validator without a description leaves --help alone.
CLI::Validator quiet(CLI::Validator validator) { return validator.description(""); }

void add_argument(CLI::App& app, const Argument& argument) {
  const std::string help = argument.choices.empty()
                               ? argument.help
                               : fmt::format("{}: {}", argument.help, fmt::join(argument.choices, ", "));
  if (argument.is_flag()) {
    app.add_flag(argument.names, *std::get<bool*>(argument.target), help);
    return;
  }
  CLI::Option* const option =
      std::visit([&](auto* target) { return app.add_option(argument.names, *target, help); }, argument.target);
  option->type_name(argument.spellings().empty() ? "" : argument.value);
  option->required(argument.required)->allow_extra_args(false);
  if (!argument.choices.empty()) option->transform(quiet(CLI::IsMember(argument.choices, CLI::ignore_case)));
  if (std::holds_alternative<std::size_t*>(argument.target)) option->check(quiet(CLI::Range(1, 1'000'000)));
  if (argument.required) option->check([](const std::string& text) { return text.empty() ? "it is empty" : ""; });
  if (argument.value.find('=') == std::string::npos) return;
  option->check([form = argument.value](const std::string& text) {
    return text.find('=') == std::string::npos || text.starts_with('=') ? quote(text) + " is not " + form : "";
  });
}

void add_command(CLI::App& app, const Command& command) {
  std::string examples = "Examples:";
  for (const std::string& example : command.examples) examples += "\n  " + command.example_line(example);
  CLI::App* const added = app.add_subcommand(command.name, command.summary);
  added->group(command.group)->footer(examples)->callback(command.run);
  for (const Argument& argument : command.arguments) add_argument(*added, argument);
}

std::string advice_on(const CLI::App& app) {
  if (!app.get_subcommands().empty()) {
    return fmt::format("`tablecue {} --help` shows its usage.", app.get_subcommands().front()->get_name());
  }
  std::vector<std::string_view> names;
  for (const Command& command : program().commands) names.emplace_back(command.name);
  const auto nearest = app.remaining().empty() ? std::nullopt : nearest_spelling(app.remaining().front(), names);
  return nearest ? fmt::format("Did you mean `tablecue {}`?", *nearest) : "`tablecue --help` lists the commands.";
}

int report_wrong_usage(const CLI::App& app, const std::exception& error) {
  fmt::print(stderr, "{}\n{}\n", client::printable(error.what()), advice_on(app));
  return exit_wrong_usage;
}

int run_command_line(int count, char** words) {
  CLI::App app(program().summary, "tablecue");
  app.set_version_flag("--version", "tablecue " + program().version);
  app.require_subcommand(0, 1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.get_formatter()->label("Positionals", "Arguments");
  app.get_formatter()->label("REQUIRED", "(required)");
  for (const Argument& argument : program().arguments) add_argument(app, argument);
  for (const Command& command : program().commands) add_command(app, command);
  app.footer(
      "Examples:\n  tablecue serve --config tablecue.yaml\n  tablecue notify main.sales.orders --version 7\n"
      "  tablecue why revenue\n  tablecue backfill --help");
  try {
    app.parse(count, words);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : report_wrong_usage(app, error);
  } catch (const WrongUsage& error) {
    return report_wrong_usage(app, error);
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw std::runtime_error("the output could not be written");
  return 0;
}

int report(std::string_view prefix, const std::exception& error) {
  std::fflush(stdout);
  std::fputs(fmt::format("{}{}\n", prefix, client::printable_lines(error.what())).c_str(), stderr);
  return exit_failed;
}

}  // namespace
}  // namespace tablecue::cli

int main(int count, char** words) {
  try {
    return tablecue::cli::run_command_line(count, words);
  } catch (const tablecue::cli::Reported&) {
    return tablecue::cli::exit_failed;
  } catch (const tablecue::ConfigError& error) {
    return tablecue::cli::report("", error);
  } catch (const std::exception& error) {
    return tablecue::cli::report("tablecue: ", error);
  }
}
