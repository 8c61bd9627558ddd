#include "connectors/formats/parquet/metadata.h"

#include <algorithm>
#include <utility>

#include <thrift/protocol/TCompactProtocol.h>
#include <thrift/transport/TVirtualTransport.h>

#include "connectors/formats/parquet/bounds.h"

namespace tablecue::parquet {
namespace {

namespace wire = apache::thrift::protocol;

constexpr std::uint32_t max_nesting = 64;  // Of Thrift structures, and of the schema's groups.

// A header does not state its size, so Thrift takes from the stream as much as it needs.
class StreamTransport final : public apache::thrift::transport::TVirtualTransport<StreamTransport> {
 public:
  explicit StreamTransport(Stream& stream) : stream_(stream) {}

  std::uint32_t read(std::uint8_t* target, std::uint32_t count) {
    stream_.copy_to(reinterpret_cast<char*>(target), count);
    return count;
  }

 private:
  Stream& stream_;
};

// Each method reads the current field or list item, and requires it to be of the method's type.
class ThriftReader {
 public:
  explicit ThriftReader(Stream& stream)
      : protocol_(std::make_shared<StreamTransport>(stream), size_limit(stream), size_limit(stream)) {
    protocol_.setRecurisionLimit(max_nesting);
  }

  // Calls `read` with each field's id, and skips the fields that it leaves unread.
  void fields(const std::function<void(int id)>& read) {
    expect(wire::T_STRUCT);
    std::string name;
    protocol_.readStructBegin(name);
    while (true) {
      std::int16_t id = 0;
      protocol_.readFieldBegin(name, unread_, id);
      if (unread_ == wire::T_STOP) break;
      read(id);
      if (unread_ != wire::T_STOP) protocol_.skip(unread_);
    }
    protocol_.readStructEnd();
  }

  void items(const std::function<void()>& read) {
    expect(wire::T_LIST);
    wire::TType type{};
    std::uint32_t count = 0;
    for (protocol_.readListBegin(type, count); count > 0; --count) {
      unread_ = type;
      read();
    }
  }

  bool flag() { return scalar(wire::T_BOOL, &Protocol::readBool); }
  std::uint32_t bits() { return scalar(wire::T_I32, &Protocol::readI32); }
  std::uint32_t count32() { return not_negative(scalar(wire::T_I32, &Protocol::readI32)); }
  std::uint64_t count64() { return not_negative(scalar(wire::T_I64, &Protocol::readI64)); }
  std::string text() { return scalar(wire::T_STRING, &Protocol::readBinary); }

 private:
  using Protocol = wire::TCompactProtocolT<StreamTransport>;

  // Thrift allocates a string by its stated size, and takes a limit of 0 for none.
  static std::int32_t size_limit(const Stream& stream) {
    return static_cast<std::int32_t>(std::clamp<std::uint64_t>(stream.bytes_left(), 1, max_footer_bytes));
  }

  static std::uint64_t not_negative(std::int64_t number) {
    require(number >= 0, "a count or an offset in it is negative");
    return number;
  }

  void expect(wire::TType type) {
    require(std::exchange(unread_, wire::T_STOP) == type, "a field of its metadata has the wrong type");
  }

  template <class Value>
  Value scalar(wire::TType type, std::uint32_t (Protocol::*read)(Value&)) {
    expect(type);
    Value value{};
    (protocol_.*read)(value);
    return value;
  }

  Protocol protocol_;
  wire::TType unread_{wire::T_STRUCT};
};

class FooterReader {
 public:
  explicit FooterReader(Stream& stream) : in_(stream) {}

  Footer read() {
    Footer footer;
    std::optional<std::uint64_t> rows;
    in_.fields([&](int id) {
      if (id == 2) in_.items([&] { read_schema_element(); });
      if (id == 3) rows = in_.count64();
      if (id == 4) in_.items([&] { add_row_group(footer.row_groups); });
    });
    footer.schema = next_subtree(0);
    require(next_element_ == elements_.size(), "its schema is not valid");
    for (const RowGroup& group : footer.row_groups) {
      require(group.chunks.size() == columns_, "a row group does not match its schema");
      require(rows >= group.rows, "its row groups do not add up");
      *rows -= group.rows;
    }
    require(rows == std::uint64_t{0}, "its row groups do not add up");
    return footer;
  }

 private:
  struct Element {
    SchemaNode node{};
    std::uint32_t children{};
  };

  void read_schema_element() {
    require_at_most(elements_.size() + 1, max_schema_nodes, "its schema", "fields");
    Element& element = elements_.emplace_back();
    in_.fields([&](int id) {
      if (id == 1) element.node.type = Type{in_.count32()};
      if (id == 3) element.node.repetition = Repetition{in_.count32()};
      if (id == 4) element.node.name = in_.text();
      if (id == 5) element.children = in_.count32();
    });
  }

  // The elements list the tree depth first.
  SchemaNode next_subtree(std::size_t depth) {
    require(next_element_ < elements_.size(), "its schema is not valid");
    require_at_most(depth, max_nesting, "its schema", "levels");
    auto [node, children] = std::move(elements_[next_element_++]);
    require(node.repetition <= Repetition::repeated, "its schema is not valid");
    if (children > 0) node.type.reset();
    if (node.type) node.column = columns_++;
    for (; children > 0; --children) node.children.push_back(next_subtree(depth + 1));
    return std::move(node);
  }

  void add_row_group(std::vector<RowGroup>& groups) {
    RowGroup group;
    in_.fields([&](int id) {
      if (id == 1) in_.items([&] { group.chunks.push_back(read_chunk()); });
      if (id == 3) group.rows = in_.count64();
    });
    if (group.rows == 0) return;
    require(!group.chunks.empty(), "a row group does not match its schema");
    groups.push_back(std::move(group));
  }

  ColumnChunk read_chunk() {
    require_at_most(++chunks_, max_column_chunks, "its footer", "column chunks");
    ColumnChunk chunk;
    std::uint64_t dictionary_offset = 0;
    const auto read_column_metadata = [&](int id) {
      if (id == 4) chunk.compression = Compression{in_.count32()};
      if (id == 5) chunk.entries = in_.count64();
      if (id == 7) chunk.extent.length = in_.count64();
      if (id == 9) chunk.extent.offset = in_.count64();
      if (id == 11) dictionary_offset = in_.count64();
    };
    in_.fields([&](int id) {
      if (id == 1) chunk.is_in_another_file = !in_.text().empty();
      if (id == 3) in_.fields(read_column_metadata);
      if (id == 8) chunk.is_encrypted = true;
    });
    // Some writers state 0 for no dictionary.
    if (dictionary_offset > 0) chunk.extent.offset = std::min(chunk.extent.offset, dictionary_offset);
    return chunk;
  }

  ThriftReader in_;
  std::vector<Element> elements_;
  std::size_t next_element_{};
  std::size_t columns_{};
  std::size_t chunks_{};
};

template <class Enum>
[[noreturn]] void refuse_by_name(const char* kind, Enum value, const std::vector<const char*>& names) {
  const auto number = static_cast<std::uint32_t>(value);
  const std::string name = number < names.size() ? names[number] : std::to_string(number);
  throw ReadFault::damaged(fmt::format("the {} {} is not supported", kind, name));
}

}  // namespace

void refuse(Type type) {
  refuse_by_name("type", type,
                 {"BOOLEAN", "INT32", "INT64", "INT96", "FLOAT", "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"});
}

void refuse(Compression compression) {
  refuse_by_name("codec", compression, {"UNCOMPRESSED", "SNAPPY", "GZIP", "LZO", "BROTLI", "LZ4", "ZSTD", "LZ4_RAW"});
}

void refuse(Encoding encoding) {
  refuse_by_name("encoding", encoding,
                 {"PLAIN", "GROUP_VAR_INT", "PLAIN_DICTIONARY", "RLE", "BIT_PACKED", "DELTA_BINARY_PACKED",
                  "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY", "RLE_DICTIONARY", "BYTE_STREAM_SPLIT", "ALP"});
}

Footer read_footer(Stream& stream) try {
  return FooterReader(stream).read();
} catch (const apache::thrift::TException&) {
  throw ReadFault::damaged("its footer is not valid");
}

PageHeader read_page_header(Stream& stream) try {
  ThriftReader in(stream);
  PageHeader page;
  const auto read_dictionary = [&](int id) {
    if (id == 1) page.entries = in.count32();
    if (id == 2) page.encoding = Encoding{in.count32()};
  };
  const auto read_version_1 = [&](int id) {
    read_dictionary(id);  // Its first two fields are the same.
    if (id == 3) page.definition_encoding = Encoding{in.count32()};
    if (id == 4) page.repetition_encoding = Encoding{in.count32()};
  };
  const auto read_version_2 = [&](int id) {
    if (id == 1) page.entries = in.count32();
    if (id == 4) page.encoding = Encoding{in.count32()};
    if (id == 5) page.definition_bytes = in.count32();
    if (id == 6) page.repetition_bytes = in.count32();
    if (id == 7) page.is_compressed = in.flag();
  };
  in.fields([&](int id) {
    if (id == 1) page.type = PageType{in.count32()};
    if (id == 2) page.plain_bytes = in.count32();
    if (id == 3) page.stored_bytes = in.count32();
    if (id == 4) page.checksum = in.bits();
    if (id == 5) in.fields(read_version_1);
    if (id == 7) in.fields(read_dictionary);
    if (id == 8) in.fields(read_version_2);
  });
  return page;
} catch (const apache::thrift::TException&) {
  throw ReadFault::damaged("a page header is not valid");
}

}  // namespace tablecue::parquet
