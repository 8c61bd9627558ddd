#pragma once
// Structs to and from the wire format of Protocol Buffers, through protozero. A struct's fields are listed by a
// specialisation of Layout. As in proto3, a number or a string that is zero or empty is left out, unless it is
// optional.

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/names.h"
#include "base/shared_map.h"

namespace tablecue::codec {

// For a struct: `static void fields(auto&& field, auto& it)`. For an enum: `static constexpr int last`.
template <class T>
struct Layout;

template <class T, template <class...> class Template>
constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class T>
concept Optional = requires(T value) { *value; };
template <class T>
concept Wrapper = is_a<T, Strong> || is_a<T, std::chrono::time_point> || is_a<T, std::chrono::duration>;
template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, std::string> || Wrapper<T>;

template <Wrapper T>
decltype(auto) unwrap(const T& value) {
  if constexpr (is_a<T, Strong>) {
    return (value.value);
  } else if constexpr (is_a<T, std::chrono::time_point>) {
    return value.time_since_epoch();
  } else {
    return value.count();
  }
}

// A map in a list is wrapped in a message, since no field repeats twice over.
template <class Key, class Value>
struct Layout<std::map<Key, Value>> {
  static void fields(auto&& field, auto& it) { field(1, it); }
};
template <class Key, class Value>
struct Layout<std::pair<Key, Value>> {
  static void fields(auto&& field, auto& it) {
    field(1, it.first);
    field(2, it.second);
  }
};

class Encoder {
 public:
  Encoder(protozero::pbf_writer& out, std::string& bytes) : out_(out), bytes_(bytes) {}

  template <class T>
  void message(const T& value) {
    if constexpr (is_a<T, std::variant>) {
      std::visit([&](const auto& held) { this->put(value.index() + 1, held); }, value);
    } else {
      Layout<T>::fields(*this, value);
    }
    if constexpr (requires { *value.unknown; }) {
      if (value.unknown) bytes_ += *value.unknown;
    }
  }

  template <class T>
  void operator()(protozero::pbf_tag_type tag, const T& value) {
    if constexpr (Optional<T>) {
      if (value) put(tag, *value);
    } else if constexpr (is_a<T, std::vector> || is_a<T, std::map> || is_a<T, SharedMap>) {
      for (const auto& item : value) put(tag, item);
    } else if constexpr (Scalar<T>) {
      if (value != T{}) put(tag, value);
    } else {
      put(tag, value);
    }
  }

 private:
  template <class T>
  void put(protozero::pbf_tag_type tag, const T& value) {
    if constexpr (Wrapper<T>) {
      put(tag, unwrap(value));
    } else if constexpr (std::is_same_v<T, std::string>) {
      out_.add_bytes(tag, value);
    } else if constexpr (std::is_signed_v<T>) {
      out_.add_sint64(tag, value);
    } else if constexpr (Scalar<T>) {
      out_.add_uint64(tag, static_cast<std::uint64_t>(value));
    } else {
      const std::size_t before = bytes_.size();
      {
        protozero::pbf_writer inner(out_, tag);
        Encoder(inner, bytes_).message(value);
      }
      if (bytes_.size() == before) out_.add_bytes(tag, "", 0);  // protozero leaves an empty one out.
    }
  }

  protozero::pbf_writer& out_;
  std::string& bytes_;
};

// Throws a protozero::exception on any bytes that are no such message.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : in_(bytes.data(), bytes.size()) {}

  template <class T>
  void message(T& value) {
    const auto clear = []<class Field>(auto /*tag*/, Field& field) {
      if constexpr (Scalar<Field>) field = {};
    };
    Layout<T>::fields(clear, value);
    for (const char* start = in_.data().data(); in_.next(); start = in_.data().data()) {
      bool is_known = false;
      const auto read = [&](protozero::pbf_tag_type tag, auto& field) {
        if (is_known || tag != in_.tag()) return;
        is_known = true;
        this->get(field);
      };
      Layout<T>::fields(read, value);
      if (is_known) continue;
      in_.skip();
      if constexpr (requires { *value.unknown; }) {
        (value.unknown ? *value.unknown : value.unknown.emplace()).append(start, in_.data().data());
      }
    }
  }

  template <class... Ts>
  void message(std::variant<Ts...>& value) {
    require(in_.next() && in_.tag() <= sizeof...(Ts));
    protozero::pbf_tag_type tag = 0;
    const protozero::pbf_tag_type found = in_.tag();
    ((++tag == found ? get_one(value.template emplace<Ts>()) : void()), ...);
  }

 private:
  static void require(bool condition) {
    if (!condition) throw protozero::exception();
  }

  template <class T>
  T read() {
    T value{};
    get_one(value);
    return value;
  }

  template <class T>
  void get(T& field) {
    if constexpr (is_a<T, std::shared_ptr>) {
      field = std::make_shared<typename T::element_type>(read<std::remove_const_t<typename T::element_type>>());
    } else if constexpr (Optional<T>) {
      get_one(field.emplace());
    } else if constexpr (is_a<T, std::vector>) {
      get_one(field.emplace_back());
    } else if constexpr (is_a<T, SharedMap>) {
      get(field.edit());
    } else if constexpr (is_a<T, std::map>) {
      field.insert(field.end(), read<std::pair<typename T::key_type, typename T::mapped_type>>());
    } else {
      get_one(field);
    }
  }

  template <class T>
  void get_one(T& value) {
    if constexpr (Wrapper<T>) {
      value = T{read<std::remove_cvref_t<decltype(unwrap(value))>>()};
    } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      require(in_.wire_type() == protozero::pbf_wire_type::varint);
      const std::uint64_t number = in_.get_uint64();
      if constexpr (std::is_enum_v<T>) require(number <= Layout<T>::last);
      if constexpr (std::is_unsigned_v<T>) require(number <= std::numeric_limits<T>::max());
      value = static_cast<T>(std::is_signed_v<T> ? protozero::decode_zigzag64(number) : number);
    } else {
      require(in_.wire_type() == protozero::pbf_wire_type::length_delimited);
      const protozero::data_view bytes = in_.get_view();
      if constexpr (std::is_same_v<T, std::string>) {
        value.assign(bytes.data(), bytes.size());
      } else {
        Decoder({bytes.data(), bytes.size()}).message(value);
      }
    }
  }

  protozero::pbf_reader in_;
};

}  // namespace tablecue::codec
