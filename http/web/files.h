#pragma once

// The web page and the API's description, which the build puts inside the program.

#include <string_view>

namespace tablecue {

struct WebFile {
  std::string_view path;  // Within web/.
  std::string_view content_type;
  std::string_view content;
};

// Null if there is none.
const WebFile* find_web_file(std::string_view path);

}  // namespace tablecue
