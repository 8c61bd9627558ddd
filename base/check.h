#pragma once

#include <string_view>

namespace tablecue {

// Prints the message and ends the process with status 1, running no destructor. Restart is the one recovery path.
[[noreturn]] void fail_process(std::string_view message);

[[noreturn]] void fail_check(const char* condition, const char* file, int line);

}  // namespace tablecue

// Guards an invariant of our own, in every build. It never judges outside input.
#define TC_CHECK(condition) ((condition) ? void() : ::tablecue::fail_check(#condition, __FILE__, __LINE__))
