#include "connectors/formats/parquet/column.h"

#include <algorithm>
#include <bit>
#include <utility>

#include <zlib.h>

#include "connectors/formats/compression.h"

namespace tablecue::parquet {
namespace {

Codec codec_of(Compression compression) {
  switch (compression) {
    case Compression::snappy: return Codec::snappy;
    case Compression::gzip: return Codec::gzip_members;
    case Compression::zstd: return Codec::zstd;
    case Compression::lz4_hadoop: return Codec::lz4_hadoop;
    case Compression::lz4_raw: return Codec::lz4_block;
    default: refuse(compression);
  }
}

// Assigning an empty value would keep a string's buffer.
template <class Value>
void release(Value& value) {
  [[maybe_unused]] const Value old = std::exchange(value, {});
}

}  // namespace

ColumnReader::ColumnReader(const Leaf& leaf, const Footer& footer, Source& source, Budget& budget)
    : leaf_(leaf), budget_(budget), stream_(source) {
  if (leaf.type > Type::int64 && leaf.type != Type::byte_array) refuse(leaf.type);
  for (const RowGroup& group : footer.row_groups) {
    const ColumnChunk& chunk = group.chunks[leaf.column];
    require(!chunk.is_encrypted, "encryption is not supported");
    require(!chunk.is_in_another_file, "a column in another file is not supported");
    budget.spend(chunk.extent.length / piece_bytes);
    source.want(chunk.extent);
  }
}

void ColumnReader::open(const RowGroup& group) {
  const ColumnChunk& chunk = group.chunks[leaf_.column];
  stream_.open(chunk.extent);
  compression_ = chunk.compression;
  left_in_chunk_ = chunk.entries;
  left_in_page_ = 0;
  release(dictionary_);
  budget_.hold(dictionary_share_, 0);
}

ColumnReader::Entries ColumnReader::peek() {
  if (left_in_chunk_ == 0) return {.starts_row = true};
  while (left_in_page_ == 0) read_page();
  const RunDecoder::Run repetition = repetitions_.peek();
  const RunDecoder::Run definition = definitions_.peek();
  require(repetition.value <= 1 && definition.value <= leaf_.max_definition, "a level in it is out of range");
  return {std::min({left_in_page_, repetition.count, definition.count}), definition.value, repetition.value == 0};
}

void ColumnReader::skip(std::uint64_t count) {
  budget_.spend(1);
  repetitions_.skip(count);
  definitions_.skip(count);
  left_in_page_ -= count;
  left_in_chunk_ -= count;
}

ParquetScalar ColumnReader::take() {
  const bool has_value = definitions_.peek().value == leaf_.max_definition;
  skip(1);
  return has_value ? values_.next(dictionary_) : ParquetScalar{};
}

void ColumnReader::read_page() {
  const std::uint64_t bytes_before = stream_.bytes_left();
  const PageHeader header = read_page_header(stream_);
  budget_.spend(bytes_before - stream_.bytes_left());
  const std::size_t size = std::max(header.plain_bytes, header.stored_bytes);
  require_at_most(size, max_page_bytes, "a page", "bytes");
  budget_.spend_on_bytes(size);
  release(values_);
  release(page_);
  budget_.hold(page_share_, size);

  std::string stored = stream_.take(header.stored_bytes);
  require(
      !header.checksum || *header.checksum == crc32_z(0, reinterpret_cast<const Bytef*>(stored.data()), stored.size()),
      "a page does not match its checksum");
  if (header.type == PageType::dictionary) {
    if (header.encoding != Encoding::plain && header.encoding != Encoding::plain_dictionary) refuse(header.encoding);
    require(dictionary_share_ == 0, "a column has two dictionaries");
    budget_.hold(page_share_, 0);
    budget_.hold(dictionary_share_, size + (header.entries * sizeof(std::uint32_t)));
    budget_.spend(header.entries);
    dictionary_ = Dictionary(leaf_.type, unpack(std::move(stored), header.plain_bytes), header.entries);
  } else if (header.type == PageType::data || header.type == PageType::data_v2) {
    start_data_page(header, std::move(stored));
  } else if (header.type != PageType::index) {
    throw ReadFault::damaged(fmt::format("the page type {} is not supported", static_cast<unsigned>(header.type)));
  }
}

// A data page holds repetition levels, definition levels and values. Version 1 compresses all three, and puts a
// length before each kind of level. Version 2 compresses only the values, and has those lengths in its header.
void ColumnReader::start_data_page(const PageHeader& header, std::string stored) {
  require(header.entries <= left_in_chunk_, "a page has more values than its column");
  const bool is_v2 = header.type == PageType::data_v2;
  const std::size_t level_bytes = is_v2 ? header.repetition_bytes + header.definition_bytes : 0;
  require(level_bytes <= std::min(stored.size(), header.plain_bytes), cut_short);
  if (header.is_compressed) {
    const std::string levels = stored.substr(0, level_bytes);
    page_ = unpack(std::move(stored.erase(0, level_bytes)), header.plain_bytes - level_bytes);
    if (is_v2) page_ = levels + page_;
  } else {
    page_ = std::move(stored);
  }

  Bytes input(page_);
  const auto next_levels = [&](unsigned max_level, Encoding encoding, std::size_t v2_bytes) {
    const std::string_view v2_levels = input.take(is_v2 ? v2_bytes : 0);
    if (max_level == 0) return RunDecoder();
    if (encoding != Encoding::rle) refuse(encoding);
    return RunDecoder(is_v2 ? v2_levels : input.length_prefixed(), std::bit_width(max_level));
  };
  repetitions_ = next_levels(leaf_.is_repeated ? 1 : 0, header.repetition_encoding, header.repetition_bytes);
  definitions_ = next_levels(leaf_.max_definition, header.definition_encoding, header.definition_bytes);
  values_ = ValueDecoder(leaf_.type, header.encoding, input.rest());
  left_in_page_ = header.entries;
}

std::string ColumnReader::unpack(std::string stored, std::size_t plain_bytes) const {
  if (compression_ != Compression::none) {
    const Codec codec = codec_of(compression_);
    if (!stored.empty()) stored = decompress(codec, stored, plain_bytes);
  }
  require(stored.size() == plain_bytes, "a page does not have the size that it states");
  return stored;
}

}  // namespace tablecue::parquet
