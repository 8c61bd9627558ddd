#include "base/inflate.h"

#include <array>
#include <memory>

#include <fmt/core.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/refusal.h"

namespace tablecue {

std::string inflated(std::string_view packed, Packing packing, const std::function<void(std::size_t)>& admit) {
  const int window_bits = packing == Packing::deflate ? -MAX_WBITS : MAX_WBITS + 16;
  z_stream stream{};
  if (inflateInit2(&stream, window_bits) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());

  std::string plain;
  std::array<char, std::size_t{32} << 10> piece;
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_OK && status != Z_STREAM_END) {
      throw bad_input("the body is not valid gzip: {}", stream.msg ? stream.msg : "it is cut short");
    }
    const std::size_t produced = piece.size() - stream.avail_out;
    admit(plain.size() + produced);
    plain.append(piece.data(), produced);
    if (status == Z_STREAM_END) {
      // Some writers pad the last member with zeros.
      const std::string_view rest = packed.substr(packed.size() - stream.avail_in);
      if (packing != Packing::gzip_members || rest.find_first_not_of('\0') == std::string_view::npos) return plain;
      inflateReset(&stream);
    }
  }
}

}  // namespace tablecue
