#include "base/names.h"

#include "base/refusal.h"
#include "base/text.h"

namespace tablecue {

TableName parse_table_name(std::string_view text) {
  const auto refuse = [](const std::string& why) { return Refusal(Refusal::Kind::bad_input, why); };
  std::string lower = ascii_lower(text);
  std::erase(lower, '`');
  const std::string_view name = trimmed(lower);
  if (name.empty()) throw refuse("is empty");
  if (name.size() > max_name_bytes) throw refuse(fmt::format("is longer than {} bytes", max_name_bytes));
  if (has_control_character(name)) throw refuse("holds a control character: " + quote(name));
  if (name.size() == lower.size()) return TableName{std::move(lower)};
  return TableName{std::string(name)};
}

}  // namespace tablecue
