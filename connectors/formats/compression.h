#pragma once

#include <string>
#include <string_view>

namespace tablecue {

enum class Codec { gzip, deflate, snappy, zstd };

// Throws a ReadFault if the bytes are damaged, or make more than `max_bytes`.
std::string decompress(Codec codec, std::string_view bytes, std::size_t max_bytes);

}  // namespace tablecue
