#pragma once

// Plays the commands of a scenario against the real configuration loader, routes, actors and rules, on a virtual
// clock. tests/rules/README.md lists the commands.

#include <memory>
#include <string>
#include <vector>

namespace tablecue::testing {

class Story {
 public:
  Story();
  ~Story();

  // Returns what happened, a line each. Throws on a command that it does not know.
  std::vector<std::string> play(const std::string& command);

 private:
  class Stage;
  std::unique_ptr<Stage> stage_;
};

}  // namespace tablecue::testing
