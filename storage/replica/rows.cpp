#include "storage/replica/rows.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <zstd.h>

#include "base/check.h"
#include "storage/records/records.h"

namespace tablecue {
namespace {

// A value follows its key. A key without one is erased.
enum GroupField : protozero::pbf_tag_type { format_field = 1, mark_field, key_field, value_field };

// Zstandard needs four bytes for a block of 128 KiB. A header that claims more gets no memory.
constexpr std::uint64_t max_compression_ratio = std::uint64_t{1} << 15;

std::string compressed(std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  // PostgreSQL's own checksums are optional, and a damaged row would reach every node.
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  const std::size_t size = ZSTD_compress2(context.get(), frame.data(), frame.size(), bytes.data(), bytes.size());
  TC_CHECK(ZSTD_isError(size) == 0);
  frame.resize(size);
  return frame;
}

StorageError malformed_group() {
  return StorageError(
      "a row of the journal in PostgreSQL is malformed. See \"A damaged journal\" in the manual's page on high "
      "availability");
}

std::string decompressed(std::string_view frame) {
  const std::uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > frame.size() * max_compression_ratio) throw malformed_group();
  std::string bytes(size, '\0');
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (ZSTD_decompressDCtx(context.get(), bytes.data(), bytes.size(), frame.data(), frame.size()) != size)
    throw malformed_group();
  return bytes;
}

void require_known_format(int format) {
  if (format == data_format) return;
  throw StorageError(fmt::format(
      "the journal in PostgreSQL has format {}, and this program knows {}. Upgrade this node.", format, data_format));
}

}  // namespace

std::string encode_group(std::span<const Batch> batches, Sequence sequence, Moment moment) {
  std::string bytes;
  protozero::pbf_writer out(bytes);
  out.add_int32(format_field, data_format);
  out.add_bytes(mark_field, encode_mark({.sequence = sequence, .moment = moment}));
  for (const Batch& batch : batches) {
    for (const auto& [key, value] : batch.writes) {
      out.add_bytes(key_field, key);
      if (value) out.add_bytes(value_field, *value);
    }
  }
  return compressed(bytes);
}

Group decode_group(std::string_view bytes) try {
  const std::string message = decompressed(bytes);
  protozero::pbf_reader in(message);
  const auto next_is = [&](GroupField field, protozero::pbf_wire_type type) {
    return in.next() && in.tag() == field && in.wire_type() == type;
  };
  constexpr auto text = protozero::pbf_wire_type::length_delimited;
  if (!next_is(format_field, protozero::pbf_wire_type::varint)) throw malformed_group();
  require_known_format(in.get_int32());
  if (!next_is(mark_field, text)) throw malformed_group();
  const JournalMark mark = decode_mark(in.get_bytes());
  Group group{.sequence = mark.sequence, .moment = mark.moment};
  while (in.next()) {
    const bool is_value = in.tag() == value_field && !group.batch.writes.empty() && !group.batch.writes.back().value;
    if (in.wire_type() != text || (in.tag() != key_field && !is_value)) throw malformed_group();
    if (in.tag() == key_field) {
      group.batch.erase(in.get_bytes());
    } else {
      group.batch.writes.back().value = in.get_bytes();
    }
  }
  return group;
} catch (const protozero::exception&) {
  throw malformed_group();
}

}  // namespace tablecue
