#include "connectors/feeds/ids.h"

#include <array>

#include <fmt/format.h>

#include "base/names.h"
#include "base/sha256.h"
#include "base/text.h"

namespace tablecue {

std::string fit_id(std::string text) {
  if (text.size() <= max_name_bytes && valid_utf8(text) == text) return text;
  constexpr std::size_t kept_bytes = 300;  // Each may grow to three.
  return fmt::format("{}#{}", valid_utf8(text.substr(0, kept_bytes)), sha256_in_hex(text));
}

std::string event_id(std::string_view sender, std::initializer_list<std::string_view> parts) {
  std::string id(sender);
  for (const std::string_view part : parts) id.append(":").append(percent_encode(part));
  return fit_id(std::move(id));
}

}  // namespace tablecue
