#pragma once

#include <string>

#include "connectors/targets/posix.h"
#include "connectors/targets/shim_protocol.h"

namespace tablecue {

// The process that becomes the command. It leads its group from the start, so that the claim can name that, but
// waits at a gate: if the shim dies before `let_go`, it ends without having run anything.
class CommandProcess {
 public:
  CommandProcess();
  // Ends and reaps one that was never let go.
  ~CommandProcess();
  CommandProcess(const CommandProcess&) = delete;
  CommandProcess& operator=(const CommandProcess&) = delete;

  pid_t pid() const { return pid_; }

  // Standard output and standard error, together.
  const Descriptor& output() const { return output_; }

  // False if somebody has killed it.
  bool is_waiting() const;

  // It carries out the shim's order, with that as its standard input.
  void let_go(const Descriptor& input);

  // Once the process has ended: why it could not become the command, or empty if it did.
  std::string start_failure() const;

 private:
  pid_t pid_{};
  Descriptor gate_;
  Descriptor output_;
  Descriptor failure_;
  std::string gate_failure_;
};

}  // namespace tablecue
