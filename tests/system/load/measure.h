#pragma once

#include <cstddef>
#include <filesystem>

#include <sys/types.h>

namespace tablecue::testing {

// `full` if the environment has TABLECUE_FULL_LOAD, as under scripts/load-test.
std::size_t sized(std::size_t quick, std::size_t full);

std::size_t resident_bytes(pid_t process);
std::size_t open_descriptors(pid_t process);

// The blocks that a folder and all under it take, while files come and go.
std::size_t disk_bytes(const std::filesystem::path& folder);

constexpr std::size_t kib = 1 << 10;
constexpr std::size_t mib = 1 << 20;
inline double in_mib(std::size_t bytes) { return static_cast<double>(bytes) / mib; }

}  // namespace tablecue::testing
