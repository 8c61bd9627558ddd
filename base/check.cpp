#include "base/check.h"

#include <cstdio>
#include <cstdlib>

#include <fmt/core.h>

namespace tablecue {

void fail_process(std::string_view message) {
  std::fputs(fmt::format("tablecue: {}\n", message).c_str(), stderr);
  std::_Exit(1);
}

void fail_check(const char* condition, const char* file, int line) {
  std::fputs(fmt::format("tablecue: internal error: {} does not hold at {}:{}\n", condition, file, line).c_str(),
             stderr);
  std::abort();
}

}  // namespace tablecue
