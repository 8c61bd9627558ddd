#pragma once

#include <string>
#include <string_view>

namespace tablecue {

// `gzip` ignores what follows the first member. `lz4_block` is one bare block, and `lz4_hadoop` is blocks in Hadoop's
// framing; neither is the format of the lz4 command.
enum class Codec { gzip, gzip_members, deflate, snappy, zstd, lz4_block, lz4_hadoop, bzip2 };

// Throws a ReadFault if the bytes are damaged, or make more than `max_bytes`.
std::string decompress(Codec codec, std::string_view bytes, std::size_t max_bytes);

}  // namespace tablecue
