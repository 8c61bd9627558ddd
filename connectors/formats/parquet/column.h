#pragma once

#include "connectors/formats/parquet/bounds.h"
#include "connectors/formats/parquet/encodings.h"

namespace tablecue::parquet {

// A leaf of the schema that lies in one list or map at most.
struct Leaf {
  std::size_t column{};
  Type type{};
  unsigned max_definition{};
  bool is_repeated{};
};

// Reads a column's entries, and holds one page of them at a time. An entry is a value, a null or an empty list.
class ColumnReader {
 public:
  // Entries in a row that have the same levels.
  struct Entries {
    std::uint64_t count{};       // 0 at the end of the row group.
    std::uint64_t definition{};  // How many of the optional and repeated nodes on the leaf's path are there.
    bool starts_row{};
  };

  ColumnReader(const Leaf& leaf, const Footer& footer, Source& source, Budget& budget);
  ColumnReader(const ColumnReader&) = delete;
  ColumnReader& operator=(const ColumnReader&) = delete;

  void open(const RowGroup& group);
  Entries peek();
  // Passes entries that peek has shown, and that have no value.
  void skip(std::uint64_t count);
  // Passes one entry that peek has shown. A string lasts until the next call of any method.
  ParquetScalar take();

 private:
  void read_page();
  void start_data_page(const PageHeader& header, std::string stored);
  std::string unpack(std::string stored, std::size_t plain_bytes) const;

  Leaf leaf_;
  Budget& budget_;
  Stream stream_;
  Compression compression_{};
  std::uint64_t left_in_chunk_{};
  std::uint64_t left_in_page_{};
  std::size_t page_share_{};  // Of the budget's memory.
  std::size_t dictionary_share_{};
  Dictionary dictionary_;
  std::string page_;
  RunDecoder repetitions_;
  RunDecoder definitions_;
  ValueDecoder values_;
};

}  // namespace tablecue::parquet
