// For LD_PRELOAD: makes every fsync and fdatasync last TABLECUE_SLOW_SYNC_MS milliseconds longer, as on a cloud disk.

#include <chrono>
#include <cstdlib>
#include <thread>

#include <sys/syscall.h>

// <unistd.h> would declare the two functions below with parameter names of its own.
extern "C" long syscall(long number, ...) noexcept;

namespace {

int sync_slowly(long call, int descriptor) {
  static const char* const delay = std::getenv("TABLECUE_SLOW_SYNC_MS");
  if (delay != nullptr) std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(std::atof(delay)));
  return static_cast<int>(syscall(call, descriptor));
}

}  // namespace

extern "C" int fsync(int descriptor) { return sync_slowly(SYS_fsync, descriptor); }

extern "C" int fdatasync(int descriptor) { return sync_slowly(SYS_fdatasync, descriptor); }
