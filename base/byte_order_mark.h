#pragma once

#include <string_view>

namespace tablecue {

// In UTF-8. Editors on Windows put it at the start of a file.
constexpr std::string_view byte_order_mark = "\uFEFF";

constexpr std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

}  // namespace tablecue
