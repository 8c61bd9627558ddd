#include "connectors/formats/parquet/parquet.h"

#include <algorithm>
#include <list>

#include "base/text.h"
#include "connectors/formats/parquet/column.h"

namespace tablecue {
namespace parquet {
namespace {

constexpr std::string_view file_magic = "PAR1";
constexpr std::string_view encrypted_file_magic = "PARE";
constexpr std::size_t trailer_bytes = 8;  // The footer's length, and the magic.
constexpr const char* uneven_columns = "its columns do not agree on the rows";

// Where a field is stored. Writers name the groups inside a list or a map in many ways, and some leave one out, so
// only the shape counts: the one repeated node stands for an element, and the leaves below it are its scalars.
struct Layout {
  unsigned present_at{};  // The definition level from which the field is not null.
  unsigned element_at{};  // The one from which an entry is an element, and not an empty list.
  std::vector<Leaf> leaves{};
};

Layout layout_of(const SchemaNode& root, std::string_view path) {
  const auto require_shape = [&](bool holds) {
    if (!holds) throw ReadFault::damaged(fmt::format("{} is not a plain value, or a list or map of them", quote(path)));
  };
  const SchemaNode* node = &root;
  unsigned level = 0;
  for (std::size_t begin = 0; begin <= path.size();) {
    require_shape(node == &root || node->repetition != Repetition::repeated);
    const std::string_view name = path.substr(begin, path.find('.', begin) - begin);
    const auto child = std::ranges::find(node->children, name, &SchemaNode::name);
    if (child == node->children.end()) return {};
    node = &*child;
    level += node->repetition == Repetition::optional ? 1 : 0;
    begin += name.size() + 1;
  }
  if (node->type && node->repetition != Repetition::repeated) {
    return {level, level, {Leaf{node->column, *node->type, level, false}}};
  }

  Layout layout{.present_at = level, .element_at = level + 1};
  if (node->repetition != Repetition::repeated) {
    require_shape(node->children.size() == 1 && node->children[0].repetition == Repetition::repeated);
    node = node->children.data();
  }
  require_shape(node->type || node->children.size() == 1 || node->children.size() == 2);
  if (node->type) layout.leaves.push_back({node->column, *node->type, layout.element_at, true});
  for (const SchemaNode& leaf : node->children) {
    require_shape(leaf.type && leaf.repetition != Repetition::repeated);
    const unsigned max_definition = layout.element_at + (leaf.repetition == Repetition::optional ? 1 : 0);
    layout.leaves.push_back({leaf.column, *leaf.type, max_definition, true});
  }
  return layout;
}

// A row, and copies of its strings: a list may go on in the next page, which replaces the one that it began in.
class RowBuilder {
 public:
  RowBuilder(std::size_t fields, Budget& budget) : row_(fields), budget_(budget) {}

  void clear() {
    text_.clear();
    for (ParquetField& field : row_) {
      field.is_present = false;
      field.scalars.clear();
    }
  }

  void mark_present(std::size_t field) { row_[field].is_present = true; }

  // Fields must come in their order.
  void add(std::size_t field, const ParquetScalar& scalar) {
    require_at_most(row_[field].scalars.size() + 1, max_field_scalars, "a list or a map", "values");
    row_[field].scalars.push_back(scalar);
    if (const auto* text = std::get_if<std::string_view>(&scalar)) {
      require_at_most(text_.size() + text->size(), max_row_bytes, "a row", "bytes");
      budget_.spend_on_bytes(text->size());
      text_ += *text;
    }
  }

  // Points the views at the copies, which no longer move.
  const ParquetRow& finish() {
    Bytes copies(text_);
    for (ParquetField& field : row_) {
      for (ParquetScalar& scalar : field.scalars) {
        if (auto* text = std::get_if<std::string_view>(&scalar)) *text = copies.take(text->size());
      }
    }
    return row_;
  }

 private:
  ParquetRow row_;
  std::string text_;
  Budget& budget_;
};

// Reads one field from its columns, which move in step: a map has one for its keys and one for its values.
class FieldReader {
 public:
  FieldReader(std::size_t index, Layout layout, const Footer& footer, Source& source, Budget& budget)
      : index_(index), layout_(std::move(layout)) {
    for (const Leaf& leaf : layout_.leaves) columns_.emplace_back(leaf, footer, source, budget);
  }

  void open(const RowGroup& group) {
    for (ColumnReader& column : columns_) column.open(group);
    next_row_ = 0;
  }

  // The first row of the row group that it has not passed.
  std::uint64_t next_row() const { return next_row_; }
  bool is_at_end() { return peek().count == 0; }

  // Reads the next row and returns true, or passes a run of rows that lack the field.
  bool advance(RowBuilder& row) {
    ColumnReader::Entries entries = peek();
    require(entries.count > 0 && entries.starts_row, uneven_columns);
    if (entries.definition < layout_.present_at) {
      skip(entries.count);
      next_row_ += entries.count;
      return false;
    }
    ++next_row_;
    row.mark_present(index_);
    if (entries.definition < layout_.element_at) {
      skip(1);
      return true;
    }
    do {
      require(entries.definition == layout_.element_at, uneven_columns);
      for (ColumnReader& column : columns_) row.add(index_, column.take());
    } while (layout_.leaves[0].is_repeated && !(entries = peek()).starts_row);
    return true;
  }

 private:
  // What the columns have in common. A level above element_at only tells whether a scalar is null.
  ColumnReader::Entries peek() {
    ColumnReader::Entries first = columns_.front().peek();
    first.definition = std::min<std::uint64_t>(first.definition, layout_.element_at);
    if (columns_.size() == 1) return first;
    const ColumnReader::Entries second = columns_.back().peek();
    require(first.starts_row == second.starts_row && (first.count == 0) == (second.count == 0) &&
                first.definition == std::min<std::uint64_t>(second.definition, layout_.element_at),
            uneven_columns);
    first.count = std::min(first.count, second.count);
    return first;
  }

  void skip(std::uint64_t count) {
    for (ColumnReader& column : columns_) column.skip(count);
  }

  std::size_t index_;
  Layout layout_;
  std::list<ColumnReader> columns_;
  std::uint64_t next_row_{};
};

// Returns false if `take` did.
bool read_row_group(const RowGroup& group, std::list<FieldReader>& readers, RowBuilder& row,
                    const std::function<bool(const ParquetRow&)>& take) {
  for (FieldReader& reader : readers) reader.open(group);
  for (std::uint64_t at = 0; at < group.rows;) {
    row.clear();
    bool has_any = false;
    std::uint64_t next = group.rows;
    for (FieldReader& reader : readers) {
      if (reader.next_row() == at && reader.advance(row)) has_any = true;
      next = std::min(next, reader.next_row());
    }
    if (has_any && !take(row.finish())) return false;
    at = next;
  }
  for (FieldReader& reader : readers) require(reader.next_row() == group.rows && reader.is_at_end(), uneven_columns);
  return true;
}

File with_tail(std::uint64_t size, ReadBytes read) {
  require(size >= file_magic.size() + trailer_bytes, "it is not a Parquet file");
  const std::uint64_t length = std::min(size, piece_bytes);
  auto tail = std::make_shared<const Piece>(Piece{size - length, read(size - length, length)});
  require(tail->bytes.size() == length, cut_short);
  return {size, std::move(read), std::move(tail)};
}

Footer footer_of(const File& file) {
  const std::string_view tail = file.tail->bytes;
  require(!tail.ends_with(encrypted_file_magic), "encryption is not supported");
  require(tail.ends_with(file_magic), "it is not a Parquet file, or it is cut short");
  const std::uint64_t length = Bytes(tail.substr(tail.size() - trailer_bytes)).little_endian(4);
  require(length <= file.size - trailer_bytes - file_magic.size(), cut_short);
  require_at_most(length, max_footer_bytes, "its footer", "bytes");
  const Extent extent{file.size - trailer_bytes - length, length};
  Source source(file);
  source.want(extent);
  Stream stream(source);
  stream.open(extent);
  return read_footer(stream);
}

}  // namespace
}  // namespace parquet

struct ParquetFile::State {
  parquet::File file{};
  parquet::Footer footer{};
};

ParquetFile::ParquetFile(std::uint64_t size, ReadBytes read) {
  parquet::File file = parquet::with_tail(size, std::move(read));
  parquet::Footer footer = parquet::footer_of(file);
  state_ = std::make_shared<const State>(State{std::move(file), std::move(footer)});
}

void ParquetFile::for_each_row(const std::vector<std::string_view>& fields,
                               const std::function<bool(const ParquetRow&)>& take) const {
  const parquet::Footer& footer = state_->footer;
  parquet::Source source(state_->file);
  parquet::Budget budget(state_->file.size);
  std::list<parquet::FieldReader> readers;
  for (std::size_t index = 0; index < fields.size(); ++index) {
    parquet::Layout layout = parquet::layout_of(footer.schema, fields[index]);
    if (!layout.leaves.empty()) readers.emplace_back(index, std::move(layout), footer, source, budget);
  }
  parquet::RowBuilder row(fields.size(), budget);
  for (const parquet::RowGroup& group : footer.row_groups) {
    if (!parquet::read_row_group(group, readers, row, take)) return;
  }
}

}  // namespace tablecue
