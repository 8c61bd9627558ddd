#pragma once

#include <array>
#include <string>
#include <string_view>

namespace tablecue {

using Sha256 = std::array<unsigned char, 32>;

Sha256 sha256(std::string_view bytes);

// In lower case.
std::string sha256_in_hex(std::string_view bytes);

}  // namespace tablecue
