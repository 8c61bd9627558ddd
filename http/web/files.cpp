#include "http/web/files.h"

#include <algorithm>
#include <array>

namespace tablecue {
namespace {

constexpr auto all_files = std::to_array<WebFile>({
#include "files.inc"
});

}  // namespace

const WebFile* find_web_file(std::string_view path) {
  const auto* const file = std::ranges::find(all_files, path, &WebFile::path);
  return file == all_files.end() ? nullptr : file;
}

}  // namespace tablecue
