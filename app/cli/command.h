#pragma once

// The command tree as plain values. The parser, --help, the completions and the man page are all made from it.

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace tablecue::cli {

struct Argument {
  // Where the parser puts it. A bool is a flag, a vector is an option that may be repeated, and a size_t is a count
  // of 1 or more.
  using Target = std::variant<bool*, std::string*, std::optional<std::string>*, std::vector<std::string>*, std::size_t*,
                              std::optional<unsigned>*, std::optional<double>*>;

  std::string names{};  // "-c,--config". A name without dashes makes it positional.
  Target target{};
  std::string value{};  // Such as "JOB". FILE and DIR complete as paths, and one with "=" demands it.
  std::string help{};
  bool required{};
  std::vector<std::string> choices{};

  bool is_flag() const { return std::holds_alternative<bool*>(target); }
  bool is_repeatable() const { return std::holds_alternative<std::vector<std::string>*>(target); }
  bool is_positional() const { return !names.starts_with('-'); }
  // Those of its names that have dashes.
  std::vector<std::string> spellings() const;
};

struct Command {
  std::string name{};
  std::string summary{};
  std::vector<Argument> arguments{};
  std::vector<std::string> examples{};  // What follows "tablecue NAME".
  std::function<void()> run{};          // Throws if it is refused or fails.
  std::string group{};

  std::string example_line(const std::string& example) const;
};

struct Program {
  std::string summary{};
  std::string version{};
  std::vector<Argument> arguments{};  // Those that may stand before the command.
  std::vector<Command> commands{};
};

// Thrown by a command whose arguments do not go together.
class WrongUsage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Thrown by a command that has reported its failure itself.
struct Reported {};

// `shell` is bash, zsh or fish.
std::string completion_script(const Program& program, const std::string& shell);

// In roff.
std::string man_page(const Program& program);

}  // namespace tablecue::cli
