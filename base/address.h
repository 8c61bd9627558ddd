#pragma once

#include <string_view>

namespace tablecue {

// Whether what was given for a folder is meant as an address, such as s3://bucket or host:/path. A colon alone does
// not tell, since backups are often named by the time.
inline bool is_address(std::string_view text) {
  const std::size_t slash = text.find('/');
  return text.find("://") != text.npos || (slash != text.npos && text.substr(0, slash).ends_with(':')) ||
         text.starts_with("s3:") || text.starts_with("gs:") || text.starts_with("abfss:");
}

}  // namespace tablecue
