#include "tests/fuzz/targets.h"

#include "tests/fuzz/topics.h"

namespace tablecue::testing {

std::span<const FuzzTarget> fuzz_targets() {
  static const std::vector<FuzzTarget> targets = [] {
    std::vector<FuzzTarget> all;
    for (const auto& topic :
         {command_line_targets(), configuration_targets(), expression_targets(), feed_targets(), file_targets(),
          parquet_targets(), record_targets(), reply_targets(), request_targets(), table_log_targets()}) {
      all.insert(all.end(), topic.begin(), topic.end());
    }
    return all;
  }();
  return targets;
}

}  // namespace tablecue::testing
