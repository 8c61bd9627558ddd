#pragma once

#include <cstdio>
#include <string_view>

#include <fmt/core.h>
#include <unistd.h>

namespace tablecue::bench {

// Replaces the progress line, if standard error is a terminal. An empty text removes it.
inline void show_progress(std::string_view text) {
  if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\x1b[K{}", text);
}

}  // namespace tablecue::bench
