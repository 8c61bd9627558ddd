#pragma once

// Kills this process if the variable TABLECUE_CRASH_AT holds the name, in the programs that tests build with
// TABLECUE_SEAMS. In the shipped programs it leaves no code.
#ifdef TABLECUE_SEAMS
#include <csignal>
#include <cstdlib>
#include <cstring>

#define TC_CRASH_POINT(name)                                                                          \
  if (const char* at = std::getenv("TABLECUE_CRASH_AT"); at != nullptr && std::strcmp(at, name) == 0) \
  std::raise(SIGKILL)
#else
#define TC_CRASH_POINT(name)
#endif
