#include "rules/trigger/inputs.h"

#include <algorithm>

namespace tablecue {

void Inputs::count(const Input& input, int sign) {
  changed_ += input.changed() ? sign : 0;
  failing_ += input.is_failing() ? sign : 0;
  without_data_ += input.lacks_data() ? sign : 0;
  if (input.changed()) last_change_ = std::max(last_change_, input.view.changed_at);
}

void Inputs::recount() {
  changed_ = failing_ = without_data_ = 0;
  is_last_change_known_ = true;
  last_change_ = {};
  for (const auto& [table, input] : items) count(input, 1);
}

std::optional<Instant> Inputs::last_change() const {
  if (!has_changed()) return std::nullopt;
  // Only a table's new life takes a change back without a run.
  if (!std::exchange(is_last_change_known_, true)) {
    last_change_ = {};
    for (const auto& [table, input] : items) {
      if (input.changed()) last_change_ = std::max(last_change_, input.view.changed_at);
    }
  }
  return last_change_;
}

}  // namespace tablecue
