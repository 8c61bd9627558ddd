#include "app/cli/command.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

namespace tablecue::cli {
namespace {

using boost::algorithm::replace_all_copy;
using Words = std::vector<std::string>;

std::string joined(const Words& words, std::string_view between = " ") {
  return fmt::format("{}", fmt::join(words, between));
}

// The parser adds these two by itself.
std::vector<Argument> with_help(std::vector<Argument> arguments) {
  arguments.push_back({.names = "-h,--help", .help = "Print help"});
  return arguments;
}

std::vector<Argument> leading_options(const Program& program) {
  std::vector<Argument> options = with_help(program.arguments);
  options.push_back({.names = "--version", .help = "Print the version"});
  return options;
}

Words names_of(const Program& program) {
  Words names;
  for (const Command& command : program.commands) names.push_back(command.name);
  return names;
}

std::string bash_values(const Argument& argument) {
  if (argument.value == "FILE") return "_tablecue_paths -f";
  if (argument.value == "DIR") return "_tablecue_paths -d";
  return argument.choices.empty() ? ":" : fmt::format("_tablecue_words '{}'", joined(argument.choices));
}

// The body of one branch of the `case` on the command.
std::string bash_branch(const std::vector<Argument>& arguments, std::string positional) {
  std::string branch = "      case $previous in\n";
  Words options;
  for (const Argument& argument : arguments) {
    const Words spellings = argument.spellings();
    options.insert(options.end(), spellings.begin(), spellings.end());
    if (argument.is_positional()) positional = bash_values(argument);
    if (argument.is_flag() || spellings.empty()) continue;
    branch += fmt::format("        {}) {} ;;\n", joined(spellings, "|"), bash_values(argument));
  }
  return branch + fmt::format(
                      "        *) if [[ $current == -* ]]; then _tablecue_words '{}'; else {}; fi ;;\n"
                      "      esac ;;\n",
                      joined(options), positional);
}

std::string bash_script(const Program& program) {
  std::string branches = "    '')\n" + bash_branch(leading_options(program),
                                                   fmt::format("_tablecue_words '{}'", joined(names_of(program))));
  for (const Command& command : program.commands) {
    branches += fmt::format("    {})\n{}", command.name, bash_branch(with_help(command.arguments), ":"));
  }
  return fmt::format(R"sh(# Completion of tablecue for bash.
_tablecue_words() {{ mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current"); }}
_tablecue_paths() {{
  compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "$1" -- "$current")
}}
_tablecue() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}} command='' word
  COMPREPLY=()
  # bash splits --option=value into three words.
  if [[ $current == = ]]; then current=''; elif [[ $previous == = ]]; then previous=${{COMP_WORDS[COMP_CWORD-2]}}; fi
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case $word in {}) command=$word; break ;; esac
  done
  case $command in
{}  esac
}}
complete -F _tablecue tablecue
)sh",
                     joined(names_of(program), "|"), branches);
}

std::string single_quoted(const std::string& text) { return "'" + replace_all_copy(text, "'", R"('\'')") + "'"; }

// What follows `_arguments`, each on a continued line.
std::string zsh_specs(const std::vector<Argument>& arguments) {
  std::string specs;
  const auto add = [&](const std::string& spec) { specs += " \\\n      " + single_quoted(spec); };
  for (const Argument& argument : arguments) {
    const std::string action = argument.value == "FILE"    ? "_files"
                               : argument.value == "DIR"   ? "_files -/"
                               : !argument.choices.empty() ? "(" + joined(argument.choices) + ")"
                                                           : " ";
    const std::string value = fmt::format(":{}:{}", argument.value, action);
    if (argument.is_positional()) add(argument.required ? value : ":" + value);
    for (const std::string& spelling : argument.spellings()) {
      const std::string_view joint = argument.is_flag() || !spelling.starts_with("--") ? "" : "=";
      add(fmt::format("{}{}{}[{}]{}", argument.is_repeatable() ? "*" : "", spelling, joint,
                      replace_all_copy(argument.help, "]", "\\]"), argument.is_flag() ? "" : value));
    }
  }
  return specs;
}

std::string zsh_script(const Program& program) {
  std::string commands;
  std::string branches;
  for (const Command& command : program.commands) {
    commands += fmt::format("    {}\n", single_quoted(command.name + ":" + command.summary));
    branches += fmt::format("    {}) _arguments{} ;;\n", command.name, zsh_specs(with_help(command.arguments)));
  }
  return fmt::format(R"sh(#compdef tablecue
_tablecue() {{
  local context state state_descr line
  local -A opt_args
  local -a subcommands=(
{}  )
  _arguments{} \
      '1:command:->command' '*::argument:->argument' && return
  if [[ $state == command ]]; then
    _describe command subcommands
    return
  fi
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _tablecue ]]; then _tablecue "$@"; else compdef _tablecue tablecue; fi
)sh",
                     commands, zsh_specs(leading_options(program)), branches);
}

std::string fish_lines(const std::string& condition, const std::vector<Argument>& arguments) {
  std::string lines;
  for (const Argument& argument : arguments) {
    const std::string start = fmt::format("complete -c tablecue -n '{}'", condition);
    const bool is_path = argument.value == "FILE" || argument.value == "DIR";
    const std::string values = is_path                    ? " -F"
                               : argument.choices.empty() ? " -f"
                                                          : fmt::format(" -f -a '{}'", joined(argument.choices));
    if (argument.is_positional()) lines += start + values + "\n";
    if (argument.spellings().empty()) continue;
    lines += start;
    for (const std::string& spelling : argument.spellings()) {
      lines += spelling.starts_with("--") ? " -l " + spelling.substr(2) : " -s " + spelling.substr(1);
    }
    lines += fmt::format("{} -d {}\n", argument.is_flag() ? "" : " -r" + values, single_quoted(argument.help));
  }
  return lines;
}

std::string fish_script(const Program& program) {
  // The first command's name counts, since a job may be named as another is.
  std::string script = fmt::format(R"sh(# Completion of tablecue for fish.
function __tablecue_in
    for word in (commandline -opc)
        if contains -- $word {}
            test "$word" = "$argv[1]"
            return
        end
    end
    test -z "$argv[1]"
end
complete -c tablecue -f
)sh",
                                   joined(names_of(program)));
  script += fish_lines("__tablecue_in", leading_options(program));
  for (const Command& command : program.commands) {
    script += fmt::format("complete -c tablecue -n __tablecue_in -a {} -d {}\n", command.name,
                          single_quoted(command.summary));
    script += fish_lines("__tablecue_in " + command.name, with_help(command.arguments));
  }
  return script;
}

std::string roff(const std::string& text) {
  return "\\&" + replace_all_copy(replace_all_copy(replace_all_copy(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq");
}

std::string roff_item(const Argument& argument) {
  const std::string term = argument.is_positional() ? "" : "\\fB" + roff(joined(argument.spellings(), ", ")) + "\\fR ";
  const std::string choices = argument.choices.empty() ? "" : ": " + joined(argument.choices, ", ");
  return fmt::format(".TP\n{}\\fI{}\\fR\n{}.\n", term, roff(argument.value), roff(argument.help + choices));
}

std::string roff_section(const Program& program, const Command& command) {
  std::string usage = "tablecue " + command.name;
  std::string items;
  for (const Argument& argument : command.arguments) {
    if (argument.is_positional()) usage += argument.required ? " " + argument.value : " [" + argument.value + "]";
    if (!argument.is_positional() && argument.required)
      usage += " " + argument.spellings().back() + " " + argument.value;
    const bool is_common =
        std::ranges::find(program.arguments, argument.names, &Argument::names) != program.arguments.end();
    if (!is_common) items += roff_item(argument);
  }
  std::string examples;
  for (const std::string& example : command.examples) examples += roff(command.example_line(example)) + "\n";
  return fmt::format(".SS \"{}\"\n{}.\n{}.PP\n.RS 4\n.EX\n{}.EE\n.RE\n", roff(usage), roff(command.summary), items,
                     examples);
}

}  // namespace

std::vector<std::string> Argument::spellings() const {
  Words found;
  std::istringstream list(names);
  for (std::string name; std::getline(list, name, ',');) {
    if (name.starts_with('-')) found.push_back(name);
  }
  return found;
}

std::string Command::example_line(const std::string& example) const {
  return fmt::format("tablecue {}{}{}", name, example.empty() ? "" : " ", example);
}

std::string completion_script(const Program& program, const std::string& shell) {
  return shell == "bash" ? bash_script(program) : shell == "zsh" ? zsh_script(program) : fish_script(program);
}

std::string man_page(const Program& program) {
  std::string page = fmt::format(R"(.TH TABLECUE 1 "" "tablecue {}" "User Commands"
.SH NAME
tablecue \- start a job when its tables change, exactly once
.SH SYNOPSIS
\fBtablecue\fR \fICOMMAND\fR [\fIARGUMENT\fR...]
.SH DESCRIPTION
\fBtablecue serve\fR is a daemon that hears of commits to tables and starts the jobs that watch them.
Most other commands talk to it over HTTP.
.SH OPTIONS
Commands that talk to the daemon take the first three, and all others that report a result take \fB\-\-json\fR.
)",
                                 program.version);
  for (const Argument& argument : leading_options(program)) page += roff_item(argument);
  std::string group;
  for (const Command& command : program.commands) {
    if (std::exchange(group, command.group) != command.group) {
      std::string heading = group;
      for (char& letter : heading) letter = static_cast<char>(std::toupper(letter));
      page += fmt::format(".SH \"{}\"\n", heading);
    }
    page += roff_section(program, command);
  }
  return page + R"(.SH ENVIRONMENT
.TP
.BR TABLECUE_URL ", " TABLECUE_CA_FILE ", " TABLECUE_LOG_LEVEL
Defaults for \fB\-\-url\fR, \fB\-\-ca\-file\fR and \fB\-\-log\-level\fR.
.TP
.B TABLECUE_TOKEN
The token to send to the daemon.
.TP
.B NO_COLOR
Turns colour off.
.SH "EXIT STATUS"
0 when done, 1 when refused or failed, 2 for wrong usage.
.SH FILES
.TP
.I /etc/tablecue/tablecue.yaml
The configuration of the packaged service.
.TP
.I /var/lib/tablecue
Its data.
.TP
.I /usr/share/doc/tablecue
The manual, and examples.
)";
}

}  // namespace tablecue::cli
