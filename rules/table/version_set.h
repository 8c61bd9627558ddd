#pragma once

#include <vector>

#include "base/names.h"

namespace tablecue {

// A set of versions that costs one span for each unbroken stretch.
struct VersionSet {
  struct Span {
    Version first{};
    Version last{};

    bool operator==(const Span&) const = default;
  };

  std::vector<Span> spans{};  // Rising, with at least one missing version between neighbours.

  bool contains(Version version) const;
  void insert(Span span);
  Version highest() const { return spans.empty() ? no_version : spans.back().last; }
};

}  // namespace tablecue
