#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <stdexcept>

namespace tablecue::bench {

// Raw measurements. A deque grows without the pause of a copy.
class Samples {
 public:
  void add(double value) {
    values_.push_back(static_cast<float>(value));
    is_sorted_ = false;
  }

  bool empty() const { return values_.empty(); }

  // The least sample that `percent` of all do not exceed. Throws if there is none.
  double percentile(double percent) const {
    if (empty()) throw std::runtime_error("nothing was measured");
    if (!is_sorted_) std::ranges::sort(values_);
    is_sorted_ = true;
    constexpr double rounding_error = 1e-6;
    const double rank = std::ceil(percent * static_cast<double>(values_.size()) / 100 - rounding_error);
    return values_[static_cast<std::size_t>(std::max(rank, 1.0)) - 1];
  }

 private:
  mutable std::deque<float> values_;
  mutable bool is_sorted_{};
};

}  // namespace tablecue::bench
