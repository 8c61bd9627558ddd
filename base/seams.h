#pragma once
// Places where a test makes the program go wrong on purpose. They exist only in the builds that tests make with
// TABLECUE_SEAMS. In the shipped programs each is the constant false, and leaves no code.

#ifdef TABLECUE_SEAMS
#include <cstdlib>
#include <string_view>

// Whether the environment variable TABLECUE_FAULT names this fault. scripts/plant-faults finds every use.
#define TC_PLANTED(name)                                          \
  ([] {                                                           \
    static const char* const set = std::getenv("TABLECUE_FAULT"); \
    return set != nullptr && std::string_view(set) == (name);     \
  }())
#else
#define TC_PLANTED(name) false
#endif
