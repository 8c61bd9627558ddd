#include "rules/table/version_set.h"

#include <algorithm>

namespace tablecue {

bool VersionSet::contains(Version version) const {
  const auto span = std::ranges::lower_bound(spans, version, {}, &Span::last);
  return span != spans.end() && span->first <= version;
}

void VersionSet::insert(Span span) {
  // Both comparisons subtract, because the highest version has no successor.
  const auto begin = std::ranges::lower_bound(spans, Version{span.first.value - 1}, {}, &Span::last);
  auto end = begin;
  for (; end != spans.end() && end->first.value - 1 <= span.last.value; ++end) {
    span = {std::min(span.first, end->first), std::max(span.last, end->last)};
  }
  spans.insert(spans.erase(begin, end), span);
}

}  // namespace tablecue
