#pragma once

#include <algorithm>
#include <utility>

#include "base/time.h"

namespace tablecue {

// Waits that double, up to a cap.
class Backoff {
 public:
  Backoff(Duration first, Duration longest) : next_(first), longest_(longest) {}

  Duration next() { return std::exchange(next_, std::min(2 * next_, longest_)); }

 private:
  Duration next_;
  Duration longest_;
};

}  // namespace tablecue
