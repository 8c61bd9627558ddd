#include "connectors/stores/cursor.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/encoding.h"
#include "base/sha256.h"
#include "base/text.h"
#include "rules/table/reading.h"

namespace tablecue {
namespace {

constexpr std::size_t fingerprint_length = 16;
constexpr std::size_t max_former_lives = 16;  // A table that comes back from longer ago is taken for a repeat.

std::vector<EncodedField> split_fields(std::string_view text) {
  std::vector<EncodedField> fields;
  fields.reserve(std::ranges::count(text, '&'));
  for (auto end = text.find('&'); end != std::string_view::npos; end = text.find('&')) {
    const std::string_view field = text.substr(0, end);
    const auto equals = field.find('=');
    fields.emplace_back(field.substr(0, equals), field.substr(equals + 1));
    text.remove_prefix(end + 1);
  }
  return fields;
}

}  // namespace

std::string fingerprint(std::string_view bytes) { return sha256_in_hex(bytes).substr(0, fingerprint_length); }

std::string encode_fields(const TextMap& fields) {
  std::string text;
  for (const auto& [name, value] : fields) {
    if (!value.empty()) text += fmt::format("{}={}&", percent_encode(name), percent_encode(value));
  }
  return text;
}

TextMap decode_fields(std::string_view text) {
  TextMap fields;
  for (const auto& [name, value] : split_fields(text)) fields[percent_decoded(name)] = percent_decoded(value);
  return fields;
}

CursorFields::CursorFields(std::string_view cursor, std::string_view format) : encoded_(split_fields(cursor)) {
  if ((*this)["format"] != format) encoded_.clear();
}

std::string CursorFields::operator[](std::string_view name) const {
  const auto found = std::ranges::find(encoded_, name, &EncodedField::first);
  return found == encoded_.end() ? std::string() : percent_decoded(found->second);
}

TableIdentity TableIdentity::from(const CursorFields& fields) {
  return {.own = fields["own"], .shown = fields["shown"], .former = fields["former"]};
}

void TableIdentity::add_to(TextMap& fields) const {
  fields.insert({{"own", own}, {"shown", shown}, {"former", former}});
}

void TableIdentity::begin_life(const std::string& own_id, std::string_view evidence) {
  if (!shown.empty()) former = (fingerprint(shown) + former).substr(0, max_former_lives * fingerprint_length);
  own = own_id;
  const bool will_do = !own.empty() && former.find(fingerprint(own)) == std::string::npos;
  shown = will_do ? own : std::string(derived_id_prefix) + fingerprint(fmt::format("{} {} {}", own, former, evidence));
}

bool TableIdentity::learn(const std::string& own_id) {
  if (own_id.empty()) return false;
  own = own_id;
  return former.find(fingerprint(own)) == std::string::npos && std::exchange(shown, own) != own;
}

}  // namespace tablecue
