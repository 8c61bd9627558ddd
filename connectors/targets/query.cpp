#include "connectors/targets/query.h"

#include <array>

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

namespace tablecue {
namespace {

constexpr std::size_t max_complaint_bytes = 300;
constexpr int stop_check_milliseconds = 100;

struct Stream {
  Descriptor reader{};
  std::string bytes{};

  void read_some() {
    std::array<char, 16384> buffer;
    const ssize_t count = read(reader.get(), buffer.data(), buffer.size());
    if (count <= 0) reader = {};
    if (count > 0) bytes.append(buffer.data(), count);
  }
};

// Its end, where programs say what went wrong, on one line.
std::string complaint_of(std::string_view errors) {
  errors = trimmed(errors);
  std::string text(errors.substr(errors.size() - std::min(errors.size(), max_complaint_bytes)));
  std::ranges::replace_if(text, [](char byte) { return has_control_character({&byte, 1}); }, ' ');
  return text.empty() ? "" : ": " + valid_utf8(text);
}

}  // namespace

std::string run_query(const ShimSpawner& shims, const QueryCommand& command, const std::stop_token& stop) {
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  SpawnedShim shim = shims.spawn_query(command, std::move(output.writer), std::move(errors.writer));
  std::array streams{Stream{std::move(output.reader)}, Stream{std::move(errors.reader)},
                     Stream{std::move(shim.report)}};
  auto& [printed, complaints, report] = streams;
  // The shim's end is what counts, since a process that the command left behind may hold the other two open.
  for (bool is_cancelled = false, has_more = true; report.reader || has_more;) {
    std::array<pollfd, streams.size()> watched{};
    std::ranges::transform(streams, watched.begin(),
                           [](const Stream& it) { return pollfd{it.reader.get(), POLLIN, 0}; });
    has_more = poll(watched.data(), watched.size(), report.reader ? stop_check_milliseconds : 0) > 0;
    for (std::size_t index = 0; index < streams.size(); ++index) {
      if (watched[index].revents != 0) streams[index].read_some();
    }
    if (!report.reader && complaints.bytes.size() > max_query_output_bytes) complaints.reader = {};
    complaints.bytes.erase(0, complaints.bytes.size() - std::min(complaints.bytes.size(), max_query_output_bytes));
    const bool is_too_long = printed.bytes.size() > max_query_output_bytes;
    if (is_too_long) printed.reader = {};
    if ((is_too_long || stop.stop_requested()) && !std::exchange(is_cancelled, true))
      kill(shim.pid, shim_cancel_signal);
  }
  waitpid(shim.pid, nullptr, 0);
  if (printed.bytes.size() > max_query_output_bytes)
    throw std::runtime_error(fmt::format("printed more than {} bytes", max_query_output_bytes));
  const std::optional<ExitRecord> end = decode_exit_record(report.bytes);
  if (!end) throw std::runtime_error("lost its shim");
  if (end->verdict != ExitRecord::Verdict::succeeded)
    throw std::runtime_error(valid_utf8(end->message) + complaint_of(complaints.bytes));
  return std::move(printed.bytes);
}

}  // namespace tablecue
