#pragma once

// What a Parquet file may cost. Past any of these bounds, it counts as damaged.

#include <cstdint>

#include <fmt/core.h>

#include "connectors/stores/fault.h"

namespace tablecue::parquet {

constexpr std::size_t max_footer_bytes = std::size_t{32} << 20;
constexpr std::size_t max_schema_nodes = 100'000;
constexpr std::size_t max_column_chunks = 500'000;  // Columns times row groups.
constexpr std::size_t max_page_bytes = std::size_t{64} << 20;
constexpr std::size_t max_held_bytes = std::size_t{128} << 20;  // The current pages and dictionaries of all columns.
constexpr std::size_t max_row_bytes = std::size_t{32} << 20;
constexpr std::size_t max_field_scalars = 100'000;  // In one field of one row.

constexpr const char* cut_short = "it is cut short, or a length in it is wrong";

inline void require(bool holds, const char* cause) {
  if (!holds) throw ReadFault::damaged(cause);
}

inline void require_at_most(std::uint64_t count, std::uint64_t limit, const char* what, const char* unit) {
  if (count > limit) throw ReadFault::damaged(fmt::format("{} is over the limit of {} {}", what, limit, unit));
}

// The work and the memory of one pass over a file. A few bytes can state 2^31 equal values, so the work is tied to
// the file's size. A step is a value, a run of absent rows, or 64 bytes unpacked or copied. A real checkpoint has a
// random name in each row, and takes about one step per byte.
class Budget {
 public:
  explicit Budget(std::uint64_t file_bytes) : steps_left_(free_steps + (file_bytes * steps_per_file_byte)) {}

  void spend(std::uint64_t steps) {
    require(steps <= steps_left_, "it unpacks to far more than a file of its size can hold");
    steps_left_ -= steps;
  }
  void spend_on_bytes(std::uint64_t bytes) { spend(bytes / bytes_per_step); }

  // `share` is what the caller held so far, and becomes `bytes`.
  void hold(std::size_t& share, std::size_t bytes) {
    held_ = held_ - share + bytes;
    share = bytes;
    require_at_most(held_, max_held_bytes, "the size of its open pages", "bytes");
  }

 private:
  static constexpr std::uint64_t free_steps = std::uint64_t{1} << 21;
  static constexpr std::uint64_t steps_per_file_byte = 64;
  static constexpr std::uint64_t bytes_per_step = 64;

  std::uint64_t steps_left_;
  std::size_t held_{};
};

}  // namespace tablecue::parquet
