#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tablecue::bench {

struct CompareOptions {
  std::vector<std::string> only{};  // Empty is every row.
  double seconds{2};
  int repeats{3};
  double soak_minutes{};
  std::filesystem::path peers{};     // If empty, they are skipped.
  std::filesystem::path released{};  // If empty, the rows that need it are skipped.
  std::filesystem::path data_dir{};
  std::filesystem::path out{};  // If empty, no file is written.
};

std::vector<std::string> row_names();

// `tablecue-bench compare`. False if a row could not be measured or failed its audit; a missed target is only shown.
bool compare_and_report(const CompareOptions& options);

}  // namespace tablecue::bench
