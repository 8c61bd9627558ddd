#pragma once

#include <functional>
#include <variant>

#include "base/refusal.h"

namespace tablecue {

template <class T>
using Result = std::variant<T, Refusal>;

// Called once, on some other thread, when all that the answer tells of is durable. It must not wait.
template <class T>
using Reply = std::function<void(Result<T>)>;

}  // namespace tablecue
