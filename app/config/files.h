#pragma once

// Finding and reading the configuration's files. Each function throws a Mistake at or in `place`.

#include <filesystem>
#include <string>
#include <vector>

#include "app/config/mistakes.h"

namespace tablecue::config {

// For all files together. More is refused unread.
constexpr std::size_t max_config_bytes = std::size_t{64} << 20;

std::string read_config_file(const std::filesystem::path& path, std::size_t max_bytes, Place place);

// UTF-8 without a byte order mark, with every line ended by LF, from UTF-8 or UTF-16 with any line ends.
std::string decode_text(std::string bytes, Place place);

// The sorted matches of a glob, or a plain path itself, which must exist. Messages do not show the pattern.
std::vector<std::filesystem::path> match_files(const std::filesystem::path& folder, const std::string& pattern,
                                               Place place);

// Absolute if `folder` is, in normal form and with no slash at the end.
std::string path_from(const std::filesystem::path& folder, const std::string& path);

}  // namespace tablecue::config
