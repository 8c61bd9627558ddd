#pragma once

#include "bench/compare.h"
#include "bench/finding.h"

namespace tablecue::bench {

void print_row(const RowResult& row);

// comparison.json, comparison.md and comparison.svg, in `options.out`.
void write_comparison(const CompareOptions& options, const std::vector<RowResult>& rows);

}  // namespace tablecue::bench
