// tablecue on a bad disk.
//
//   tablecue-faulty serve --config FILE     A file named `fault` beside FILE, once it appears, says what goes wrong:
//                                           power_cut, torn_tail, failed_sync or full_disk.
//   tablecue-faulty backup|restore|repair FROM TO
//
// With CRASH_AT_STEP=N it runs on the real disk, and is killed before its Nth sync, rename or new folder.

#include <atomic>
#include <csignal>
#include <cstdio>
#include <vector>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "app/daemon/daemon.h"
#include "storage/maintenance/backup.h"
#include "storage/maintenance/repair.h"
#include "tests/system/disk/faulty_disk.h"

namespace {

std::atomic<long> steps_left{0};

template <class... Arguments>
int step(long call, Arguments... arguments) {
  if (--steps_left == 0) kill(getpid(), SIGKILL);
  return static_cast<int>(syscall(call, arguments...));
}

}  // namespace

// These stand in for the C library's, in RocksDB too. Their parameters have reserved names there.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
int fsync(int file) { return step(SYS_fsync, file); }
int fdatasync(int file) { return step(SYS_fdatasync, file); }
int mkdir(const char* path, mode_t mode) noexcept { return step(SYS_mkdirat, AT_FDCWD, path, mode); }
int rename(const char* from, const char* to) noexcept { return step(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0); }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace tablecue::testing {
namespace {

void serve_on_faulty_disk(const std::filesystem::path& config) {
  using Fault = FaultyDisk::Fault;
  std::optional<FaultyDisk> disk;
  disk.emplace(getpid(), [&](const FaultyDisk::Step& step) {
    const std::string fault = read_small_file(config.parent_path() / "fault").value_or("");
    if (!step.is_sync) return fault == "full_disk" ? Fault::full_disk : Fault::none;
    if (fault == "power_cut" || fault == "torn_tail") {
      disk->cut_power(step.file.parent_path(),
                      fault == "torn_tail" ? FaultyDisk::Tail::torn : FaultyDisk::Tail::dropped);
      kill(getpid(), SIGKILL);
    }
    return fault == "failed_sync" ? Fault::failed_sync : Fault::none;
  });
  serve({config}, {.env = disk->env()});
}

void run(const std::vector<std::string>& words) {
  const char* const crash_at = std::getenv("CRASH_AT_STEP");
  const long steps = crash_at != nullptr ? std::atol(crash_at) : 0;
  const std::string& command = words.at(1);
  if (command == "backup") {
    DataDirectory directory(words.at(2));
    const Database database(directory);
    steps_left = steps;
    back_up(directory, database, words.at(3));
    return;
  }
  steps_left = steps;
  if (command == "restore") {
    restore(words.at(2), words.at(3));
  } else if (command == "repair") {
    repair(words.at(2), words.at(3));
  } else if (crash_at != nullptr) {
    serve({words.at(3)});
  } else {
    serve_on_faulty_disk(words.at(3));
  }
}

}  // namespace
}  // namespace tablecue::testing

int main(int count, char** words) try {
  tablecue::testing::run({words, words + count});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "tablecue: %s\n", error.what());
  return 1;
}
