#include "connectors/formats/avro.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <unordered_set>

#include <avro/allocation.h>
#include <avro/schema.h>

#include "base/text.h"
#include "connectors/formats/compression.h"
#include "connectors/formats/json.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

// Past any of these, the file is damaged.
constexpr std::size_t max_header_entries = 1000;
constexpr std::size_t max_schema_bytes = std::size_t{256} << 10;
constexpr std::size_t max_schema_nodes = 10'000;
constexpr std::size_t max_schema_depth = 32;
constexpr std::size_t max_block_bytes = std::size_t{32} << 20;
constexpr std::size_t max_unpacked_bytes = std::size_t{256} << 20;
constexpr std::size_t max_wanted_scalars = 1000;  // In one field of one row.
// A null takes no bytes, so a count alone could keep the reader busy for ever.
constexpr std::size_t max_values_per_byte = 8;

constexpr std::string_view magic = "Obj\x01";
constexpr std::size_t sync_marker_bytes = 16;
constexpr std::size_t snappy_checksum_bytes = 4;

void require(bool holds, const char* cause) {
  if (!holds) throw ReadFault::damaged(cause);
}

class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view take(std::uint64_t count) {
    require(count <= rest_.size(), "it is cut short, or a length in it is wrong");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::int64_t number() {
    std::uint64_t zigzag = 0;
    for (unsigned shift = 0;; shift += 7) {
      require(shift < 64, "a number in it is too long");
      const auto byte = static_cast<std::uint8_t>(take(1)[0]);
      zigzag |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return static_cast<std::int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
    }
  }

  std::string_view text() { return take(number()); }

  template <class Real>
  Real real() {
    Real value{};
    const std::string_view bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  // How many items of an array or a map come next; 0 at its end.
  std::uint64_t item_count() {
    const std::int64_t count = number();
    if (count >= 0) return count;
    number();  // Their size in bytes.
    return 0 - static_cast<std::uint64_t>(count);
  }

 private:
  std::string_view rest_;
};

// Owns all that Avro C allocates meanwhile, since that leaks parts of a schema which it refuses. One at a time: Avro C
// has one allocator and one error buffer for all threads.
class AvroScope {
 public:
  AvroScope() { avro_set_allocator(reallocate, &blocks_); }
  ~AvroScope() {
    for (void* const block : blocks_) std::free(block);
  }
  AvroScope(const AvroScope&) = delete;
  AvroScope& operator=(const AvroScope&) = delete;

 private:
  using Blocks = std::unordered_set<void*>;

  static void* reallocate(void* owner, void* block, std::size_t /*old_size*/, std::size_t size) {
    Blocks& blocks = *static_cast<Blocks*>(owner);
    blocks.erase(block);
    if (size > 0) return *blocks.insert(std::realloc(block, size)).first;
    std::free(block);
    return nullptr;
  }

  static inline std::mutex mutex_;
  std::lock_guard<std::mutex> lock_{mutex_};
  Blocks blocks_;
};

// A schema with its named types resolved and the wanted fields marked.
struct Shape {
  avro_type_t type{};
  std::uint64_t fixed_size{};
  std::optional<std::size_t> column{};
  std::vector<Shape> parts{};
};

class ShapeMaker {
 public:
  explicit ShapeMaker(const std::vector<std::string_view>& fields) : fields_(fields) {}

  Shape make(std::string_view json) {
    require(json.size() <= max_schema_bytes, "its schema is too large");
    JsonParser parser;
    parse_object(parser, json);  // Bounds the depth to which Avro C recurses.
    AvroScope scope;
    avro_schema_t schema = nullptr;
    require(avro_schema_from_json_length(json.data(), json.size(), &schema) == 0, "its schema is not valid");
    return shape_of(schema, "", 0);
  }

 private:
  Shape shape_of(avro_schema_t schema, const std::string& path, std::size_t depth) {
    require(schema != nullptr, "its schema is not valid");
    require(++nodes_ <= max_schema_nodes && depth <= max_schema_depth, "its schema is too large, or recursive");
    if (schema->type == AVRO_LINK) return shape_of(avro_schema_link_target(schema), path, depth + 1);
    Shape shape{.type = schema->type};
    if (const auto found = std::ranges::find(fields_, path); found != fields_.end()) {
      shape.column = found - fields_.begin();
    }
    const auto add = [&](avro_schema_t part, const std::string& part_path) {
      shape.parts.push_back(shape_of(part, part_path, depth + 1));
    };
    if (shape.type == AVRO_FIXED) shape.fixed_size = avro_schema_fixed_size(schema);
    if (shape.type == AVRO_ARRAY) add(avro_schema_array_items(schema), path);
    if (shape.type == AVRO_MAP) add(avro_schema_map_values(schema), path);
    if (shape.type == AVRO_UNION) {
      const auto count = static_cast<int>(avro_schema_union_size(schema));
      for (int at = 0; at < count; ++at) add(avro_schema_union_branch(schema, at), path);
    }
    if (shape.type == AVRO_RECORD) {
      const auto count = static_cast<int>(avro_schema_record_size(schema));
      for (int at = 0; at < count; ++at) {
        const std::string name = avro_schema_record_field_name(schema, at);
        add(avro_schema_record_field_get_by_index(schema, at), path.empty() ? name : fmt::format("{}.{}", path, name));
      }
    }
    return shape;
  }

  const std::vector<std::string_view>& fields_;
  std::size_t nodes_{};
};

class BlockReader {
 public:
  BlockReader(std::string_view bytes, AvroRow& row)
      : input_(bytes), values_left_(bytes.size() * max_values_per_byte), row_(row) {}

  bool at_end() const { return input_.rest().empty(); }

  // Scalars go to `wanted`, if that is not null.
  void read(const Shape& shape, std::vector<AvroScalar>* wanted) {
    require(values_left_-- > 0, "a count in it is wrong");
    if (shape.column) wanted = &row_[*shape.column];
    if (shape.type == AVRO_RECORD) {
      for (const Shape& part : shape.parts) read(part, wanted);
    } else if (shape.type == AVRO_UNION) {
      const auto branch = static_cast<std::uint64_t>(input_.number());
      require(branch < shape.parts.size(), "a union in it has no such branch");
      read(shape.parts[branch], wanted);
    } else if (shape.type == AVRO_ARRAY || shape.type == AVRO_MAP) {
      read_items(shape, wanted);
    } else if (const AvroScalar value = scalar(shape); wanted != nullptr) {
      require(wanted->size() < max_wanted_scalars, "a field in it has too many values");
      wanted->push_back(value);
    }
  }

 private:
  void read_items(const Shape& shape, std::vector<AvroScalar>* wanted) {
    while (std::uint64_t count = input_.item_count()) {
      for (; count > 0; --count) {
        if (shape.type == AVRO_MAP) input_.text();
        read(shape.parts.front(), wanted);
      }
    }
  }

  AvroScalar scalar(const Shape& shape) {
    switch (shape.type) {
      case AVRO_NULL: return {};
      case AVRO_BOOLEAN: return input_.take(1)[0] != 0;
      case AVRO_FLOAT: return input_.real<float>();
      case AVRO_DOUBLE: return input_.real<double>();
      case AVRO_FIXED: return input_.take(shape.fixed_size);
      case AVRO_STRING:
      case AVRO_BYTES: return input_.text();
      default: return input_.number();
    }
  }

  Input input_;
  std::size_t values_left_;
  AvroRow& row_;
};

std::string unpacked(std::string_view codec, std::string_view block) {
  if (codec.empty() || codec == "null") return std::string(block);
  if (codec == "deflate") return decompress(Codec::deflate, block, max_block_bytes);
  if (codec == "zstandard") return decompress(Codec::zstd, block, max_block_bytes);
  if (codec == "bzip2") return decompress(Codec::bzip2, block, max_block_bytes);
  if (codec != "snappy") throw ReadFault::damaged(fmt::format("its codec {} is not supported", quote(codec)));
  return decompress(Codec::snappy, Input(block).take(block.size() - snappy_checksum_bytes), max_block_bytes);
}

}  // namespace

AvroFile::AvroFile(std::string_view bytes) {
  require(bytes.starts_with(magic), "it is not an Avro file");
  Input input(bytes.substr(magic.size()));
  while (std::uint64_t count = input.item_count()) {
    for (; count > 0; --count) {
      const std::string_view key = input.text();
      header_[key] = input.text();
      require(header_.size() <= max_header_entries, "its header is too large");
    }
  }
  sync_marker_ = input.take(sync_marker_bytes);
  blocks_ = input.rest();
}

std::string_view AvroFile::header(std::string_view key) const { return header_.contains(key) ? header_.at(key) : ""; }

void AvroFile::for_each_row(const std::vector<std::string_view>& fields,
                            const std::function<void(const AvroRow&)>& take) const {
  const Shape shape = ShapeMaker(fields).make(header("avro.schema"));
  AvroRow row(fields.size());
  std::size_t unpacked_bytes = 0;
  for (Input input(blocks_); !input.rest().empty();) {
    const std::int64_t count = input.number();
    const std::string block = unpacked(header("avro.codec"), input.text());
    require(input.take(sync_marker_bytes) == sync_marker_, "a block does not end where it should");
    unpacked_bytes += block.size();
    require(unpacked_bytes <= max_unpacked_bytes, "it unpacks to too many bytes");
    BlockReader reader(block, row);
    for (std::int64_t done = 0; done < count; ++done) {
      for (auto& scalars : row) scalars.clear();
      reader.read(shape, nullptr);
      take(row);
    }
    require(reader.at_end(), "a count in it is wrong");
  }
}

}  // namespace tablecue
