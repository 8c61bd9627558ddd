// A table that only a command can tell of: each new output is a commit.

#include "connectors/formats/formats.h"
#include "connectors/formats/json.h"
#include "connectors/stores/cursor.h"

namespace tablecue {
namespace {

constexpr std::size_t max_probe_value_bytes = 1000;  // With the time before it, it fits an id.

std::string run_probe(const ReadRequest& request) {
  std::string output;
  try {
    output = request.run_query(*request.table->probe, request.stop);
  } catch (const std::runtime_error& error) {
    throw ReadFault::failing(fmt::format("its probe failed: {}", error.what()));
  }
  const std::string_view value = bare_text(output);
  std::string without_tabs(value);  // They part the columns of one row.
  std::erase(without_tabs, '\t');
  if (value.size() > max_probe_value_bytes || has_control_character(without_tabs) || valid_utf8(value) != value) {
    throw ReadFault::damaged(fmt::format("its probe printed {}, and not one line of text of at most {} bytes",
                                         quote(value), max_probe_value_bytes));
  }
  return std::string(value);
}

}  // namespace

void read_probe(const ReadRequest& request, Reading& reading) {
  const std::string value = run_probe(request);
  reading.columns.emplace();
  if (request.only_check) return;
  const CursorFields last(request.cursor, "probe");
  TextMap cursor{{"format", "probe"}, {"value", value}, {"time", last["time"]}};
  if (value != last["value"]) {
    // A value may come back, so the time is what makes the id new.
    const WallTime now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
    const std::int64_t time = std::max(now.time_since_epoch().count(), to_number(last["time"]).value_or(0) + 1);
    reading.commits.push_back({.id = fmt::format("{}@{}", time, value), .timestamp = now});
    cursor["time"] = std::to_string(time);
  }
  reading.cursor = encode_fields(cursor);
}

}  // namespace tablecue
