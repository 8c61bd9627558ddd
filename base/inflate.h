#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace tablecue {

inline bool looks_like_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

// The first two ignore what follows their one stream.
enum class Packing { deflate, gzip, gzip_members };

// Throws a bad_input Refusal at damage. `admit` is told each size that the output is about to reach, and bounds it by
// throwing.
std::string inflated(std::string_view packed, Packing packing, const std::function<void(std::size_t)>& admit);

}  // namespace tablecue
