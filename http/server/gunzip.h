#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace tablecue {

inline bool looks_like_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

// Unpacks every member, or throws a bad_input Refusal. `admit` is told each size that the output is about to reach,
// and bounds it by throwing.
std::string gunzip(std::string_view packed, const std::function<void(std::size_t)>& admit);

}  // namespace tablecue
