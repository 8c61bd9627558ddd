// For LD_PRELOAD: kills the process at the step that TABLECUE_KILL_AT gives. Step 1 is just before its first fsync,
// fdatasync or rename, step 2 just after that, step 3 just before the second, and so on.

#include <atomic>
#include <csignal>
#include <cstdlib>

#include <dlfcn.h>

namespace {

std::atomic<long> steps_left;

// The process's children are left alone.
[[gnu::constructor]] void read_fatal_step() {
  if (const char* const step = std::getenv("TABLECUE_KILL_AT")) steps_left = std::atol(step);
  unsetenv("TABLECUE_KILL_AT");
  unsetenv("LD_PRELOAD");
}

void take_step() {
  if (--steps_left == 0) std::raise(SIGKILL);
}

template <class... Arguments>
int between_steps(const char* function, Arguments... arguments) {
  take_step();
  const int result = reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_NEXT, function))(arguments...);
  take_step();
  return result;
}

}  // namespace

extern "C" int fsync(int descriptor) { return between_steps("fsync", descriptor); }

extern "C" int fdatasync(int descriptor) { return between_steps("fdatasync", descriptor); }

extern "C" int rename(const char* from, const char* to) { return between_steps("rename", from, to); }
