#pragma once

// The bytes of a record: its fields in order, with no tags. Numbers are variable-length, signed ones zigzagged; a
// string, list or map starts with its length, an optional with a flag, and a variant with its index.
// A struct lists its fields once, for both directions, in a specialisation of Layout.

#include <bit>
#include <chrono>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/boxed.h"
#include "base/names.h"
#include "storage/records/journal.h"

namespace tablecue::codec {

// For a struct: `static void fields(auto& io, auto& value)`. For an enum: `static constexpr T last`.
template <class T>
struct Layout;

class Encoder {
 public:
  Encoder() { bytes_.reserve(usual_record_bytes); }

  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

  std::string take() { return std::move(bytes_); }

 private:
  static constexpr std::size_t usual_record_bytes = 120;

  void number(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_enum_v<T> || std::is_unsigned_v<T>) {
      number(static_cast<std::uint64_t>(value));
    } else if constexpr (std::is_signed_v<T>) {
      number((static_cast<std::uint64_t>(value) << 1) ^ (value < 0 ? ~std::uint64_t{0} : 0));
    } else {
      Layout<T>::fields(*this, value);
    }
  }

  void put(const std::string& text) {
    number(text.size());
    bytes_ += text;
  }

  template <class Tag, class T>
  void put(const Strong<Tag, T>& strong) {
    put(strong.value);
  }

  template <class Count, class Period>
  void put(const std::chrono::duration<Count, Period>& duration) {
    put(duration.count());
  }

  template <class Epoch, class Length>
  void put(const std::chrono::time_point<Epoch, Length>& time) {
    put(time.time_since_epoch());
  }

  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }

  template <class T>
  void put(const Boxed<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }

  template <class T>
  void put(const std::shared_ptr<const T>& value) {
    put(value != nullptr);
    if (value) put(*value);
  }

  template <class T>
  void put(const std::vector<T>& items) {
    number(items.size());
    for (const T& item : items) put(item);
  }

  template <class Key, class T>
  void put(const std::map<Key, T>& items) {
    number(items.size());
    for (const auto& [key, item] : items) (*this)(key, item);
  }

  template <class... Ts>
  void put(const std::variant<Ts...>& value) {
    number(value.index());
    std::visit(*this, value);
  }

  std::string bytes_;
};

// Throws a StorageError on any bytes that an Encoder cannot have written.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

  void expect_end() const { require(rest_.empty()); }

 private:
  static void require(bool condition) {
    if (!condition) throw StorageError("a stored record is malformed");
  }

  std::uint64_t number(std::uint64_t max) {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      require(!rest_.empty());
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      require(shift < 63 || byte <= 1);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    require(value <= max);
    return value;
  }

  // Every item takes a byte at least, which bounds what a damaged length can make us allocate.
  std::size_t length() {
    const std::uint64_t value = number(rest_.size());
    require(value <= rest_.size());
    return value;
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(number(static_cast<std::uint64_t>(Layout<T>::last)));
    } else if constexpr (std::is_unsigned_v<T>) {
      value = static_cast<T>(number(std::numeric_limits<T>::max()));
    } else if constexpr (std::is_signed_v<T>) {
      const std::uint64_t zigzag = number(std::numeric_limits<std::uint64_t>::max());
      value = std::bit_cast<T>((zigzag >> 1) ^ (0 - (zigzag & 1)));
    } else {
      Layout<T>::fields(*this, value);
    }
  }

  void get(std::string& text) {
    const std::size_t size = length();
    text = rest_.substr(0, size);
    rest_.remove_prefix(size);
  }

  template <class Tag, class T>
  void get(Strong<Tag, T>& strong) {
    get(strong.value);
  }

  template <class Count, class Period>
  void get(std::chrono::duration<Count, Period>& duration) {
    duration = std::chrono::duration<Count, Period>(read<Count>());
  }

  template <class Epoch, class Length>
  void get(std::chrono::time_point<Epoch, Length>& time) {
    time = std::chrono::time_point<Epoch, Length>(read<Length>());
  }

  template <class T>
  void get(std::optional<T>& value) {
    if (read<bool>()) get(value.emplace());
  }

  template <class T>
  void get(Boxed<T>& value) {
    if (read<bool>()) get(value.emplace());
  }

  template <class T>
  void get(std::shared_ptr<const T>& value) {
    if (read<bool>()) value = std::make_shared<const T>(read<T>());
  }

  template <class T>
  void get(std::vector<T>& items) {
    for (std::size_t left = length(); left > 0; --left) get(items.emplace_back());
  }

  template <class Key, class T>
  void get(std::map<Key, T>& items) {
    for (std::size_t left = length(); left > 0; --left) {
      const auto [item, is_new] = items.try_emplace(read<Key>());
      require(is_new);
      get(item->second);
    }
  }

  template <class... Ts>
  void get(std::variant<Ts...>& value) {
    const std::uint64_t index = number(sizeof...(Ts) - 1);
    std::uint64_t at = 0;
    ((at++ == index ? get(value.template emplace<Ts>()) : void()), ...);
  }

  template <class T>
  T read() {
    T value{};
    get(value);
    return value;
  }

  std::string_view rest_;
};

}  // namespace tablecue::codec
