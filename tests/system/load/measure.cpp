#include "tests/system/load/measure.h"

#include <algorithm>
#include <fstream>
#include <vector>

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tablecue::testing {

namespace fs = std::filesystem;

std::size_t sized(std::size_t quick, std::size_t full) {
  return std::getenv("TABLECUE_FULL_LOAD") != nullptr ? full : quick;
}

std::size_t resident_bytes(pid_t process) {
  std::size_t mapped_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> mapped_pages >> resident_pages;
  if (resident_pages == 0) throw std::runtime_error(fmt::format("process {} has ended", process));
  return resident_pages * getpagesize();
}

std::size_t open_descriptors(pid_t process) {
  std::error_code ended;
  return std::distance(fs::directory_iterator(fmt::format("/proc/{}/fd", process), ended), {});
}

std::size_t disk_bytes(const fs::path& folder) {
  std::size_t bytes = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    struct stat status{};
    if (lstat(entry.path().c_str(), &status) == 0) bytes += status.st_blocks * S_BLKSIZE;
  }
  return bytes;
}

}  // namespace tablecue::testing
