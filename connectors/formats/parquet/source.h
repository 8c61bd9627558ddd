#pragma once

// Fetches a file's bytes in few reads.

#include <map>

#include "connectors/formats/parquet/parquet.h"

namespace tablecue::parquet {

constexpr std::uint64_t piece_bytes = std::uint64_t{1} << 20;

struct Extent {
  std::uint64_t offset{};
  std::uint64_t length{};
};

struct Piece {
  std::uint64_t offset{};
  std::string bytes{};
};

struct File {
  std::uint64_t size{};
  ReadBytes read{};
  std::shared_ptr<const Piece> tail{};  // The last `piece_bytes`, or all of a smaller file.
};

// Cuts the file into pieces, counted from its end, and fetches of each piece only the span from its first wanted
// byte to its last. Small neighbouring columns thus share a read. A piece stays in memory while a stream is in it.
class Source {
 public:
  explicit Source(const File& file) : file_(file) {}

  // Name every extent before the first fetch.
  void want(Extent extent);
  void add_stream() { ++streams_; }
  std::shared_ptr<const Piece> piece_at(std::uint64_t offset);

 private:
  struct Span {
    std::uint64_t begin{UINT64_MAX};
    std::uint64_t end{};
    std::size_t fetches{};
    std::weak_ptr<const Piece> piece{};
  };

  std::uint64_t index_of(std::uint64_t offset) const { return (file_.size - 1 - offset) / piece_bytes; }

  const File& file_;
  std::map<std::uint64_t, Span> spans_;
  std::size_t streams_{};
};

// Reads wanted extents from front to back.
class Stream {
 public:
  explicit Stream(Source& source) : source_(source) { source.add_stream(); }

  void open(Extent extent) { rest_ = extent; }
  std::uint64_t bytes_left() const { return rest_.length; }
  void copy_to(char* target, std::size_t count);
  std::string take(std::size_t count);

 private:
  Source& source_;
  Extent rest_;
  std::shared_ptr<const Piece> piece_;
};

}  // namespace tablecue::parquet
