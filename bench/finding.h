#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/plot.h"
#include "bench/samples.h"

namespace tablecue::bench {

// One thing, measured one or more times.
struct Side {
  std::string name{};
  std::vector<double> repeats{};

  double median() const {
    Samples samples;
    for (const double value : repeats) samples.add(value);
    return samples.percentile(50);
  }
};

struct Bound {
  enum class Kind { at_least, at_most };

  Kind kind{};
  double limit{};
};

inline Bound at_least(double limit) { return {Bound::Kind::at_least, limit}; }
inline Bound at_most(double limit) { return {Bound::Kind::at_most, limit}; }

// A line of the comparison.
struct Finding {
  std::string work{};
  std::string unit{};
  Side ours{};
  std::optional<Side> other{};
  std::optional<Bound> target{};  // On the ratio to `other`, or without one on our own figure.

  double value() const { return other ? ours.median() / other->median() : ours.median(); }
  // These need a target.
  double margin() const {
    return target->kind == Bound::Kind::at_least ? value() / target->limit : target->limit / value();
  }
  bool held() const { return margin() >= 1; }
};

// The daemon took too long to be measured. That ends the row, which has then missed its targets.
struct Stalled : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// What one name of --only gives.
struct RowResult {
  std::vector<Finding> findings{};
  std::vector<LineChart> charts{};
  std::string skipped{};  // Why all or part of it was left out.
  std::string failure{};
  std::string stall{};
  std::string name{};
  double seconds{};
};

}  // namespace tablecue::bench
