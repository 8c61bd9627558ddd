#pragma once

// Decoders of the numbers and strings in a page. They keep views of its bytes, and decode only what is asked for.

#include "connectors/formats/parquet/metadata.h"

namespace tablecue::parquet {

class Bytes {
 public:
  explicit Bytes(std::string_view bytes = {}) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  std::string_view take(std::uint64_t count);
  std::uint64_t little_endian(std::size_t count);
  std::string_view length_prefixed() { return take(little_endian(4)); }
  std::uint64_t varint();
  std::uint64_t zigzag();  // In two's complement.

 private:
  std::string_view rest_;
};

// The hybrid of repeated and bit-packed runs, which holds levels, dictionary indices and booleans.
class RunDecoder {
 public:
  struct Run {
    std::uint64_t value{};
    std::uint64_t count{};
  };

  // Endless zeros, which are the levels of a column that stores none.
  RunDecoder() = default;
  RunDecoder(std::string_view bytes, unsigned width) : input_(bytes), width_(width), left_(0) {}

  // The next value, and how often it is known to come in a row: at least once.
  Run peek();
  // At most the count that peek gave.
  void skip(std::uint64_t count) {
    left_ -= count;
    packed_at_ += count;
  }
  std::uint64_t next();

 private:
  void start_run();

  Bytes input_;
  unsigned width_{};
  std::uint64_t left_{UINT64_MAX};
  std::uint64_t repeated_{};
  std::string_view packed_;  // Empty in a repeated run.
  std::uint64_t packed_at_{};
};

// DELTA_BINARY_PACKED. Its sums wrap around.
class DeltaDecoder {
 public:
  DeltaDecoder() = default;
  explicit DeltaDecoder(std::string_view bytes);

  std::uint64_t next();
  // The bytes that follow the last number. Call it before `next`.
  std::string_view bytes_after() const;

 private:
  void start_miniblock();

  Bytes input_;
  std::uint64_t miniblocks_per_block_{};
  std::uint64_t miniblock_size_{};
  std::uint64_t left_{};
  bool is_first_{true};
  std::uint64_t last_{};
  std::uint64_t min_delta_{};
  Bytes widths_;
  unsigned width_{};
  std::string_view packed_;
  std::uint64_t packed_at_{};
};

class Dictionary {
 public:
  Dictionary() = default;
  Dictionary(Type type, std::string page, std::uint64_t count);

  ParquetScalar at(std::uint64_t index) const;

 private:
  Type type_{};
  std::string page_;
  std::vector<std::uint32_t> offsets_;
};

// The values of one data page.
class ValueDecoder {
 public:
  ValueDecoder() = default;
  ValueDecoder(Type type, Encoding encoding, std::string_view bytes);

  // A string lasts until the next call.
  ParquetScalar next(const Dictionary& dictionary);

 private:
  Type type_{};
  Encoding encoding_{};
  Bytes input_;
  std::uint64_t booleans_read_{};
  RunDecoder runs_{{}, 0};
  DeltaDecoder numbers_;  // Integers, or the lengths of strings.
  DeltaDecoder prefix_lengths_;
  std::string last_string_;
};

}  // namespace tablecue::parquet
