#include "bench/measures.h"
#include "bench/rows.h"

namespace tablecue::bench::rows {

RowResult single(const CompareOptions& options) {
  const auto sides = interleave(
      options, {{"tablecue", [&] { return daemon_rate(options); }}, {"bare", [&] { return bare_rate(options); }}});
  return {{{"one commit a request", "commits/s", sides[0], sides[1], at_least(0.8)}}};
}

RowResult slow_sync(const CompareOptions& options) {
  constexpr double millis = 5;
  const auto sides =
      interleave(options, {{"tablecue", [&] { return daemon_rate(options, {.slow_sync_millis = millis}); }},
                           {"bare", [&] { return bare_rate(options, millis); }}});
  return {{{"every sync slowed by 5 ms", "commits/s", sides[0], sides[1], at_least(0.8)}}};
}

RowResult http_latency(const CompareOptions& options) {
  const auto sides = interleave(options, {{"tablecue", [&] { return daemon_start_millis(options, TargetKind::http); }},
                                          {"bare's reply", [&] { return bare_reply_millis(options); }}});
  return {{{"commit to HTTP target, p50", "ms", sides[0], sides[1], at_most(4)}}};
}

RowResult command_latency(const CompareOptions& options) {
  const auto sides =
      interleave(options, {{"tablecue", [&] { return daemon_start_millis(options, TargetKind::command); }},
                           {"a direct spawn", [&] { return direct_spawn_millis(options); }}});
  return {{{"commit to command, p50", "ms", sides[0], sides[1], at_most(3)}}};
}

RowResult busy_table(const CompareOptions& options) {
  const RateTrial busy{.workload = {.tables = 1, .watchers = 1000}};
  const auto sides = interleave(options, {{"one table", [&] { return daemon_rate(options, busy); }},
                                          {"1,000 tables", [&] { return daemon_rate(options); }}});
  return {{{"1,000 triggers on one busy table", "commits/s", sides[0], sides[1], at_least(0.5)}}};
}

}  // namespace tablecue::bench::rows
