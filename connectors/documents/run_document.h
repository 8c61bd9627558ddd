#pragma once

// The run document: what a job is told about its work.

#include <string>

#include "rules/run/run.h"
#include "rules/table/notice.h"

namespace tablecue {

// The files that a run covers, as JSON Lines.
struct RunFiles {
  static constexpr std::size_t max_in_document = 1000;

  std::string lines{};
  std::size_t count{};

  void add(const TableName& table, const DataFile& file);
  bool is_truncated() const { return count > max_in_document; }
};

// One line of JSON. The same run and attempt always give the same bytes.
std::string run_document(const Run& run, const RunFiles* files = nullptr);

}  // namespace tablecue
