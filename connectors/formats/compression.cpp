#include "connectors/formats/compression.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include <bzlib.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>

#include "base/inflate.h"
#include "base/refusal.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr const char* unsound = "the compressed data is damaged";
// No byte unpacks to more than this, which bounds what a stated size can allocate.
constexpr std::size_t max_snappy_ratio = 22;
constexpr std::size_t max_lz4_ratio = 255;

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
  require_sound(size <= bytes.size() * max_snappy_ratio);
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

// Returns how many bytes it wrote to `plain` from `at` on. Null if the block is damaged or does not fit.
std::optional<std::size_t> unpack_lz4_block(std::string_view block, std::string& plain, std::size_t at) {
  if (std::max(block.size(), plain.size()) > LZ4_MAX_INPUT_SIZE) return std::nullopt;
  const int size = LZ4_decompress_safe(block.data(), plain.data() + at, static_cast<int>(block.size()),
                                       static_cast<int>(plain.size() - at));
  return size < 0 ? std::nullopt : std::optional<std::size_t>(size);
}

// A frame is its unpacked size, then blocks that each follow their packed size. Sizes are 4 bytes, big-endian.
std::optional<std::size_t> unpack_hadoop_frames(std::string_view bytes, std::string& plain) {
  const auto take_size = [&]() -> std::size_t {
    if (bytes.size() < 4) return SIZE_MAX;
    std::size_t size = 0;
    for (const char byte : bytes.substr(0, 4)) size = (size << 8) | static_cast<std::uint8_t>(byte);
    bytes.remove_prefix(4);
    return size;
  };
  std::size_t done = 0;
  while (!bytes.empty()) {
    const std::size_t frame_size = take_size();
    if (frame_size > plain.size() - done) return std::nullopt;
    const std::size_t frame_end = done + frame_size;
    // Hadoop writes no block in an empty frame, and Arrow writes one.
    while (done < frame_end || (frame_size == 0 && !bytes.empty())) {
      const std::size_t packed = take_size();
      const auto size = packed <= bytes.size() ? unpack_lz4_block(bytes.substr(0, packed), plain, done) : std::nullopt;
      if (!size || *size > frame_end - done) return std::nullopt;
      done += *size;
      bytes.remove_prefix(packed);
    }
  }
  return done;
}

// A block does not state its unpacked size, so one that is over the limit looks damaged.
std::string from_lz4(Codec codec, std::string_view bytes, std::size_t max_bytes) {
  std::string plain(std::min(max_bytes, bytes.size() * max_lz4_ratio), '\0');
  auto size = codec == Codec::lz4_hadoop ? unpack_hadoop_frames(bytes, plain) : std::nullopt;
  if (!size) size = unpack_lz4_block(bytes, plain, 0);  // Early Parquet writers in C++ left the framing out.
  require_sound(size.has_value());
  plain.resize(*size);
  return plain;
}

std::string from_bzip2(std::string_view bytes, std::size_t max_bytes) {
  bz_stream stream{};
  if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK) throw std::bad_alloc();
  const std::unique_ptr<bz_stream, decltype(&BZ2_bzDecompressEnd)> cleanup(&stream, BZ2_bzDecompressEnd);
  stream.avail_in = static_cast<unsigned>(bytes.size());
  stream.next_in = const_cast<char*>(bytes.data());  // It only reads them.
  std::string plain;
  std::array<char, std::size_t{64} << 10> piece;
  for (int status = BZ_OK; status != BZ_STREAM_END;) {
    stream.next_out = piece.data();
    stream.avail_out = piece.size();
    status = BZ2_bzDecompress(&stream);
    if (status == BZ_MEM_ERROR) throw std::bad_alloc();
    const std::size_t produced = piece.size() - stream.avail_out;
    require_sound(status == BZ_STREAM_END || (status == BZ_OK && produced > 0));
    require_within(plain.size() + produced, max_bytes);
    plain.append(piece.data(), produced);
  }
  return plain;
}

}  // namespace

std::string decompress(Codec codec, std::string_view bytes, std::size_t max_bytes) try {
  if (codec == Codec::snappy) return from_snappy(bytes, max_bytes);
  if (codec == Codec::zstd) return from_zstd(bytes, max_bytes);
  if (codec == Codec::lz4_block || codec == Codec::lz4_hadoop) return from_lz4(codec, bytes, max_bytes);
  if (codec == Codec::bzip2) return from_bzip2(bytes, max_bytes);
  const auto admit = [&](std::size_t size) { require_within(size, max_bytes); };
  if (codec == Codec::deflate) return inflated(bytes, Packing::deflate, admit);
  return inflated(bytes, codec == Codec::gzip ? Packing::gzip : Packing::gzip_members, admit);
} catch (const Refusal&) {
  throw ReadFault::damaged(unsound);
}

}  // namespace tablecue
