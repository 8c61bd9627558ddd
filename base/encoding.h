#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tablecue {

// The text in UTF-8 if `bytes` is UTF-16, told by a byte order mark or by the zero byte in its first character;
// otherwise nothing. Throws a Refusal for broken UTF-16 and for UTF-32.
std::optional<std::string> utf8_from_utf16(std::string_view bytes);

// With each %XX as its byte. Text with a stray % cannot have been encoded, and stays as it is.
std::string percent_decoded(std::string_view text);

// The same, and a + is a space.
std::string form_decoded(std::string_view text);

std::string base64_encoded(std::string_view bytes);

// Nothing if it is not base64.
std::optional<std::string> base64_decoded(std::string_view text);

// The value of an Authorization header.
std::string basic_authorization(const std::string& user, const std::string& password);

// `text` as a JSON string.
std::string json_string(std::string_view text);

}  // namespace tablecue
