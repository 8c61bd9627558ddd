#include "feeds/encoding.h"

#include <boost/locale/encoding_utf.hpp>

#include "rules/refusal.h"

namespace tablecue {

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

}  // namespace tablecue
