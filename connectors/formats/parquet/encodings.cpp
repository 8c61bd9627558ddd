#include "connectors/formats/parquet/encodings.h"

#include <algorithm>
#include <utility>

#include "connectors/formats/parquet/bounds.h"

namespace tablecue::parquet {
namespace {

constexpr std::uint64_t max_run_length = INT32_MAX;
constexpr const char* bad_encoding = "the values in a page are not validly encoded";

// Numbers are packed from the lowest bit of each byte upwards. The caller checks that `packed` holds this one.
std::uint64_t packed_number(std::string_view packed, std::uint64_t index, unsigned width) {
  std::uint64_t number = 0;
  for (unsigned done = 0; done < width;) {
    const std::uint64_t bit = (index * width) + done;
    number |= (std::uint64_t{static_cast<std::uint8_t>(packed[bit / 8])} >> (bit % 8)) << done;
    done += 8 - (bit % 8);
  }
  return width < 64 ? number & ((std::uint64_t{1} << width) - 1) : number;
}

std::int64_t signed_number(Type type, std::uint64_t bits) {
  return type == Type::int32 ? static_cast<std::int32_t>(bits) : static_cast<std::int64_t>(bits);
}

// Not for booleans, which share their bytes.
ParquetScalar plain_value(Type type, Bytes& input) {
  if (type == Type::byte_array) return input.length_prefixed();
  return signed_number(type, input.little_endian(type == Type::int32 ? 4 : 8));
}

bool can_encode(Encoding encoding, Type type) {
  switch (encoding) {
    case Encoding::plain: return true;
    case Encoding::rle: return type == Type::boolean;
    case Encoding::plain_dictionary:
    case Encoding::rle_dictionary: return type != Type::boolean;
    case Encoding::delta_binary_packed: return type == Type::int32 || type == Type::int64;
    case Encoding::delta_length_byte_array:
    case Encoding::delta_byte_array: return type == Type::byte_array;
  }
  return false;
}

}  // namespace

std::string_view Bytes::take(std::uint64_t count) {
  require(count <= rest_.size(), cut_short);
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

std::uint64_t Bytes::little_endian(std::size_t count) { return packed_number(take(count), 0, count * 8); }

std::uint64_t Bytes::varint() {
  std::uint64_t number = 0;
  for (unsigned shift = 0;; shift += 7) {
    require(shift < 64, "a number in it is too long");
    const std::uint64_t byte = little_endian(1);
    number |= (byte & 0x7F) << shift;
    if (byte < 0x80) return number;
  }
}

std::uint64_t Bytes::zigzag() {
  const std::uint64_t number = varint();
  return (number >> 1) ^ (0 - (number & 1));
}

RunDecoder::Run RunDecoder::peek() {
  while (left_ == 0) start_run();
  return packed_.empty() ? Run{repeated_, left_} : Run{packed_number(packed_, packed_at_, width_), 1};
}

std::uint64_t RunDecoder::next() {
  const std::uint64_t value = peek().value;
  skip(1);
  return value;
}

void RunDecoder::start_run() {
  const std::uint64_t header = input_.varint();
  const std::uint64_t count = header >> 1;
  require(count <= max_run_length && width_ <= 32, bad_encoding);
  const bool is_packed = (header & 1) != 0;
  repeated_ = is_packed ? 0 : input_.little_endian((width_ + 7) / 8);
  // A packed run counts groups of eight values. Its last group may lack the padding.
  packed_ = input_.take(is_packed ? std::min<std::uint64_t>(count * width_, input_.rest().size()) : 0);
  packed_at_ = 0;
  left_ = count;
  if (is_packed) left_ = width_ == 0 ? count * 8 : packed_.size() * 8 / width_;
}

DeltaDecoder::DeltaDecoder(std::string_view bytes) : input_(bytes) {
  const std::uint64_t block_size = input_.varint();
  miniblocks_per_block_ = input_.varint();
  left_ = input_.varint();
  last_ = input_.zigzag();
  require(block_size <= max_run_length && miniblocks_per_block_ > 0, bad_encoding);
  packed_at_ = miniblock_size_ = block_size / miniblocks_per_block_;
  require(miniblock_size_ > 0 && miniblock_size_ % 8 == 0, bad_encoding);
}

std::uint64_t DeltaDecoder::next() {
  require(left_ > 0, cut_short);
  --left_;
  if (std::exchange(is_first_, false)) return last_;
  if (packed_at_ == miniblock_size_) start_miniblock();
  return last_ += min_delta_ + packed_number(packed_, packed_at_++, width_);
}

std::string_view DeltaDecoder::bytes_after() const {
  DeltaDecoder walker = *this;
  // The header holds the first number. Each miniblock takes a byte at least, which bounds the loop.
  for (std::uint64_t passed = 1; passed < left_; passed += miniblock_size_) walker.start_miniblock();
  return walker.input_.rest();
}

void DeltaDecoder::start_miniblock() {
  if (widths_.rest().empty()) {
    min_delta_ = input_.zigzag();
    widths_ = Bytes(input_.take(miniblocks_per_block_));
  }
  width_ = widths_.little_endian(1);
  require(width_ <= 64, bad_encoding);
  packed_ = input_.take(miniblock_size_ / 8 * width_);
  packed_at_ = 0;
}

Dictionary::Dictionary(Type type, std::string page, std::uint64_t count) : type_(type), page_(std::move(page)) {
  require(count <= page_.size() / 4, cut_short);
  offsets_.reserve(count);
  for (Bytes input(page_); count > 0; --count) {
    offsets_.push_back(page_.size() - input.rest().size());
    plain_value(type, input);
  }
}

ParquetScalar Dictionary::at(std::uint64_t index) const {
  require(index < offsets_.size(), "a value is missing from its dictionary");
  Bytes input(std::string_view(page_).substr(offsets_[index]));
  return plain_value(type_, input);
}

ValueDecoder::ValueDecoder(Type type, Encoding encoding, std::string_view bytes)
    : type_(type), encoding_(encoding), input_(bytes) {
  if (!can_encode(encoding, type)) refuse(encoding);
  if (bytes.empty() || encoding == Encoding::plain) return;  // A page of nulls may lack even the encoding's header.
  if (encoding == Encoding::rle) {
    runs_ = RunDecoder(input_.length_prefixed(), 1);
  } else if (encoding == Encoding::plain_dictionary || encoding == Encoding::rle_dictionary) {
    runs_ = RunDecoder(bytes.substr(1), input_.little_endian(1));
  } else {
    if (encoding == Encoding::delta_byte_array) {
      prefix_lengths_ = DeltaDecoder(bytes);
      bytes = prefix_lengths_.bytes_after();
    }
    numbers_ = DeltaDecoder(bytes);
    if (type == Type::byte_array) input_ = Bytes(numbers_.bytes_after());
  }
}

ParquetScalar ValueDecoder::next(const Dictionary& dictionary) {
  switch (encoding_) {
    case Encoding::plain:
      if (type_ != Type::boolean) return plain_value(type_, input_);
      require(booleans_read_ / 8 < input_.rest().size(), cut_short);
      return packed_number(input_.rest(), booleans_read_++, 1) != 0;
    case Encoding::rle: return runs_.next() != 0;
    case Encoding::plain_dictionary:
    case Encoding::rle_dictionary: return dictionary.at(runs_.next());
    case Encoding::delta_binary_packed: return signed_number(type_, numbers_.next());
    case Encoding::delta_length_byte_array: return input_.take(static_cast<std::uint32_t>(numbers_.next()));
    case Encoding::delta_byte_array: {
      const auto shared = static_cast<std::uint32_t>(prefix_lengths_.next());
      require(shared <= last_string_.size(), bad_encoding);
      last_string_.resize(shared);
      return std::string_view(last_string_ += input_.take(static_cast<std::uint32_t>(numbers_.next())));
    }
  }
  refuse(encoding_);
}

}  // namespace tablecue::parquet
