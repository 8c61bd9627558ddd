#pragma once

// The footer and the page headers, which are Thrift structures. All numbers are those of the format's parquet.thrift.

#include <optional>

#include "connectors/formats/parquet/source.h"

namespace tablecue::parquet {

enum class Type : std::uint32_t { boolean = 0, int32 = 1, int64 = 2, byte_array = 6 };
enum class Repetition : std::uint32_t { required, optional, repeated };
enum class Compression : std::uint32_t { none, snappy, gzip, lzo, brotli, lz4_hadoop, zstd, lz4_raw };
enum class PageType : std::uint32_t { data, index, dictionary, data_v2 };
enum class Encoding : std::uint32_t {
  plain = 0,
  plain_dictionary = 2,
  rle = 3,
  delta_binary_packed = 5,
  delta_length_byte_array = 6,
  delta_byte_array = 7,
  rle_dictionary = 8
};

// Each throws a ReadFault that names the thing.
[[noreturn]] void refuse(Type type);
[[noreturn]] void refuse(Compression compression);
[[noreturn]] void refuse(Encoding encoding);

struct SchemaNode {
  std::string name{};
  Repetition repetition{};
  std::optional<Type> type{};  // A group has none.
  std::vector<SchemaNode> children{};
  std::size_t column{};  // A leaf's place among the chunks of a row group.
};

struct ColumnChunk {
  Extent extent{};
  std::uint64_t entries{};  // Values and nulls.
  Compression compression{};
  bool is_encrypted{};
  bool is_in_another_file{};
};

struct RowGroup {
  std::uint64_t rows{};
  std::vector<ColumnChunk> chunks{};  // One for each leaf of the schema.
};

struct Footer {
  SchemaNode schema{};
  std::vector<RowGroup> row_groups{};  // Without the empty ones.
};

struct PageHeader {
  PageType type{};
  std::size_t plain_bytes{};
  std::size_t stored_bytes{};
  std::optional<std::uint32_t> checksum{};
  std::uint64_t entries{};
  Encoding encoding{};
  // Only in version 1.
  Encoding definition_encoding{Encoding::rle};
  Encoding repetition_encoding{Encoding::rle};
  // Only in version 2.
  std::size_t definition_bytes{};
  std::size_t repetition_bytes{};
  bool is_compressed{true};
};

Footer read_footer(Stream& stream);
PageHeader read_page_header(Stream& stream);

}  // namespace tablecue::parquet
