#include "connectors/targets/resending.h"

#include <random>

#include "connectors/targets/attempt_files.h"

namespace tablecue {
namespace {

constexpr std::size_t shortest_secret_bytes = 8;  // Hiding a shorter value would garble ordinary words.

}  // namespace

bool is_passing_failure(unsigned status) { return status == 0 || status == 408 || status == 429 || status / 100 == 5; }

Duration with_jitter(Duration delay) {
  thread_local std::minstd_rand random(std::random_device{}());
  return Duration(std::uniform_int_distribution<Duration::rep>(delay.count() / 2, delay.count())(random));
}

void hide(std::string_view secret, std::string& text) {
  if (secret.size() < shortest_secret_bytes) return;
  for (auto at = text.find(secret); at != text.npos; at = text.find(secret, at + 1)) {
    text.replace(at, secret.size(), "***");
  }
}

void note_with_time(const std::string& data_dir, const AttemptId& id, std::string_view line) {
  const auto now = std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
  note_in_output(paths_of(data_dir, id), format_time(now).append(" ").append(line));
}

}  // namespace tablecue
