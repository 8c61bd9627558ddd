#include "app/config/files.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <memory>

#include <fmt/core.h>
#include <glob.h>

#include "base/byte_order_mark.h"
#include "base/encoding.h"
#include "base/refusal.h"
#include "base/text.h"

namespace tablecue::config {
namespace {

namespace fs = std::filesystem;

void unify_line_ends(std::string& text) {
  if (text.find('\r') == std::string::npos) return;
  std::size_t size = 0;
  char previous = 0;
  for (const char byte : text) {
    if (byte != '\n' || previous != '\r') text[size++] = byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  text.resize(size);
}

// The YAML parser takes some control characters for the end of the file, and would drop the rest in silence.
void check_characters(std::string_view text, Place place) {
  for (place.line = 1; !text.empty(); ++place.line) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    bool ascii = true;
    place.column = 0;
    for (const char letter : line) {
      const auto byte = static_cast<unsigned char>(letter);
      ++place.column;
      if (byte < 0x20 && byte != '\t') throw Mistake(place, fmt::format("holds the control character {:#04x}", byte));
      ascii = ascii && byte < 0x80;
    }
    if (ascii) continue;
    if (const std::string valid = valid_utf8(line); valid != line) {
      place.column = static_cast<std::uint32_t>(std::ranges::mismatch(line, valid).in1 - line.begin() + 1);
      throw Mistake(place, "is not valid UTF-8. Save the file as UTF-8");
    }
  }
}

std::string glob_escaped(std::string_view path) {
  std::string escaped;
  for (const char byte : path) {
    if (std::string_view("*?[\\").find(byte) != std::string_view::npos) escaped += '\\';
    escaped += byte;
  }
  return escaped;
}

}  // namespace

std::string read_config_file(const fs::path& path, std::size_t max_bytes, Place place) {
  const auto unreadable = [&](std::error_code error) { return Mistake(place, "cannot be read: " + error.message()); };
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) throw unreadable(error);
  if (fs::is_directory(status)) throw Mistake(place, "is a folder, not a YAML file");
  if (!fs::is_regular_file(status)) throw Mistake(place, "is not a regular file");
  const std::uintmax_t size = fs::file_size(path, error);
  if (error) throw unreadable(error);
  if (size > max_bytes) {
    throw Mistake(place, fmt::format("makes the configuration larger than {} MiB", max_config_bytes >> 20));
  }
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw unreadable({errno, std::generic_category()});
  std::string bytes(size, '\0');
  if (!stream.read(bytes.data(), static_cast<std::streamsize>(size)) || stream.peek() != EOF) {
    throw Mistake(place, "could not be read whole: it may have changed meanwhile");
  }
  return bytes;
}

std::string decode_text(std::string bytes, Place place) {
  try {
    // A file of zeros is damage, which the check of characters names.
    if (auto text = bytes.starts_with(std::string(2, '\0')) ? std::nullopt : utf8_from_utf16(bytes))
      bytes = *std::move(text);
  } catch (const Refusal&) {
    throw Mistake(place, "starts as UTF-16 but is damaged. Save it as UTF-8");
  }
  if (bytes.starts_with(byte_order_mark)) bytes.erase(0, byte_order_mark.size());
  unify_line_ends(bytes);
  check_characters(bytes, place);
  return bytes;
}

std::vector<fs::path> match_files(const fs::path& folder, const std::string& pattern, Place place) {
  if (pattern.find_first_of("*?[") == std::string::npos) {
    std::error_code error;
    if (!fs::exists(folder / pattern, error) && !error) throw Mistake(place, "names no file");
    return {folder / pattern};
  }
  if (pattern.find("**") != std::string::npos) throw Mistake(place, "uses **. Write one * for each level of folders");
  const fs::path full_pattern = fs::path(glob_escaped(folder.native())) / pattern;
  const auto is_fatal = [](const char*, int error) { return error == ENOENT || error == ENOTDIR ? 0 : 1; };
  glob_t matches{};
  const int result = glob(full_pattern.c_str(), GLOB_NOSORT, is_fatal, &matches);
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&matches, globfree);
  if (result != 0 && result != GLOB_NOMATCH) throw Mistake(place, "reaches a folder that cannot be read");
  std::vector<fs::path> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  std::ranges::sort(paths);
  return paths;
}

std::string path_from(const fs::path& folder, const std::string& path) {
  std::string full = (folder / path).lexically_normal();
  if (full.size() > 1 && full.ends_with('/')) full.pop_back();
  return full;
}

}  // namespace tablecue::config
