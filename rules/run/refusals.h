#pragma once

#include <fmt/core.h>

#include "base/refusal.h"

namespace tablecue {

template <class... Arguments>
Refusal refusal(Refusal::Kind kind, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {kind, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

}  // namespace tablecue
