#pragma once
// The words for the reasons that the rules give.

#include "rules/trigger/status.h"

namespace tablecue {

// A sentence or a few, with the command that helps where one does.
std::string why(const JobStatus& job);
// The same, without the problems that come first there.
std::string why_it_waits(const JobStatus& job);

// What is to be said of how the run stands or ended, and what keeps its attempt from going on. Either may be empty.
std::string message_of(const Run& run);
std::string trouble_of(const Run& run);

}  // namespace tablecue
