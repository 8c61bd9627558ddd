#include "base/encoding.h"

#include <boost/locale/encoding_utf.hpp>
#include <boost/url/pct_string_view.hpp>
#include <fmt/core.h>
#include <openssl/evp.h>

#include "base/refusal.h"
#include "base/text.h"

namespace tablecue {
namespace {

std::string decoded(std::string_view text, bool plus_is_space) {
  const auto encoded = boost::urls::make_pct_string_view(text);
  boost::urls::encoding_opts options;
  options.space_as_plus = plus_is_space;
  return encoded ? encoded->decode(options) : std::string(text);
}

}  // namespace

std::optional<std::string> utf8_from_utf16(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.size() < 2) return std::nullopt;
  const bool big_endian = bytes.starts_with("\xfe\xff") || bytes[0] == '\0';
  if (!big_endian && !bytes.starts_with("\xff\xfe") && bytes[1] != '\0') return std::nullopt;

  const auto refuse = [](const char* what) {
    return Refusal(Refusal::Kind::bad_input, std::string("the body ") + what + ". Send JSON in UTF-8.");
  };
  if (bytes.starts_with("\0\0"sv) || bytes.substr(2).starts_with("\0\0"sv)) throw refuse("is UTF-32 or not text");
  if (bytes.size() % 2 != 0) throw refuse("starts as UTF-16 but ends in the middle of a character");

  std::u16string units(bytes.size() / 2, u'\0');
  for (std::size_t i = 0; i < units.size(); ++i) {
    const auto first = static_cast<unsigned char>(bytes[2 * i]);
    const auto second = static_cast<unsigned char>(bytes[2 * i + 1]);
    units[i] = static_cast<char16_t>(big_endian ? first << 8 | second : second << 8 | first);
  }
  try {
    return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
  } catch (const boost::locale::conv::conversion_error&) {
    throw refuse("starts as UTF-16 but holds half of a surrogate pair");
  }
}

std::string percent_decoded(std::string_view text) { return decoded(text, false); }

std::string form_decoded(std::string_view text) { return decoded(text, true); }

std::string base64_encoded(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return text;
}

std::string basic_authorization(const std::string& user, const std::string& password) {
  return "Basic " + base64_encoded(user + ":" + password);
}

std::optional<std::string> base64_decoded(std::string_view text) {
  // OpenSSL wants whole groups of four, and gives a zero byte for each "=".
  std::string padded(text.substr(0, text.find_last_not_of('=') + 1));
  const std::size_t size = padded.size() * 3 / 4;
  padded.append((4 - padded.size() % 4) % 4, '=');
  std::string bytes(padded.size(), '\0');
  const int written =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(padded.data()), static_cast<int>(padded.size()));
  if (written < 0) return std::nullopt;
  bytes.resize(size);
  return bytes;
}

std::string json_string(std::string_view text) {
  std::string written = "\"";
  for (const char byte : valid_utf8(text)) {
    if (static_cast<unsigned char>(byte) < ' ') {
      written += fmt::format("\\u{:04x}", static_cast<int>(byte));
    } else {
      if (byte == '"' || byte == '\\') written += '\\';
      written += byte;
    }
  }
  return written + '"';
}

}  // namespace tablecue
