#include "connectors/formats/compression.h"

#include <array>
#include <memory>

#include <snappy-c.h>
#include <zstd.h>

#include "base/inflate.h"
#include "base/refusal.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr const char* unsound = "the compressed data is damaged";

void require_sound(bool sound) {
  if (!sound) throw ReadFault::damaged(unsound);
}

void require_within(std::size_t size, std::size_t max_bytes) {
  if (size > max_bytes) throw ReadFault::damaged(fmt::format("it unpacks to over the limit of {} bytes", max_bytes));
}

std::string from_snappy(std::string_view bytes, std::size_t max_bytes) {
  std::size_t size = 0;
  require_sound(snappy_uncompressed_length(bytes.data(), bytes.size(), &size) == SNAPPY_OK);
  require_within(size, max_bytes);
  std::string plain(size, '\0');
  require_sound(snappy_uncompress(bytes.data(), bytes.size(), plain.data(), &size) == SNAPPY_OK);
  return plain;
}

std::string from_zstd(std::string_view bytes, std::size_t max_bytes) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
  std::string plain;
  std::array<char, std::size_t{64} << 10> piece;
  for (std::size_t wanted = 1; wanted != 0 || input.pos < input.size;) {
    ZSTD_outBuffer output{piece.data(), piece.size(), 0};
    wanted = ZSTD_decompressStream(context.get(), &output, &input);
    require_sound(ZSTD_isError(wanted) == 0 && (wanted == 0 || output.pos > 0 || input.pos < input.size));
    require_within(plain.size() + output.pos, max_bytes);
    plain.append(piece.data(), output.pos);
  }
  return plain;
}

}  // namespace

std::string decompress(Codec codec, std::string_view bytes, std::size_t max_bytes) try {
  if (codec == Codec::snappy) return from_snappy(bytes, max_bytes);
  if (codec == Codec::zstd) return from_zstd(bytes, max_bytes);
  return inflated(bytes, codec == Codec::gzip ? Packing::gzip : Packing::deflate,
                  [&](std::size_t size) { require_within(size, max_bytes); });
} catch (const Refusal&) {
  throw ReadFault::damaged(unsound);
}

}  // namespace tablecue
