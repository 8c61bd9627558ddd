#pragma once

// Kills this process if the variable TABLECUE_CRASH_AT holds the name, in the programs that tests build with
// TABLECUE_SEAMS. In the shipped programs it leaves no code.
#ifdef TABLECUE_SEAMS
#include <csignal>
#include <cstdlib>
#include <cstring>

#include <unistd.h>

#define TC_CRASHES_AT(name) \
  (std::getenv("TABLECUE_CRASH_AT") != nullptr && std::strcmp(std::getenv("TABLECUE_CRASH_AT"), name) == 0)
#define TC_CRASH_POINT(name) \
  if (TC_CRASHES_AT(name)) kill(getpid(), SIGKILL)
#else
#define TC_CRASHES_AT(name) false
#define TC_CRASH_POINT(name)
#endif
