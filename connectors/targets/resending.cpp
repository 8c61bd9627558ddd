#include "connectors/targets/resending.h"

#include <random>
#include <sstream>

#include "base/text.h"

namespace tablecue {
namespace {

constexpr std::size_t shortest_secret_bytes = 8;  // Hiding a shorter value would garble ordinary words.

}  // namespace

bool is_passing_failure(unsigned status) { return status == 0 || status == 408 || status == 429 || status / 100 == 5; }

bool has_past(const Attempt& attempt) {
  const bool inherits_key =
      attempt.id.attempt > 1 && !attempt.idempotency_key.ends_with("-" + std::to_string(attempt.id.attempt));
  return attempt.is_resumed || attempt.remote != Remote{} || inherits_key;
}

bool is_same_trouble(std::string one, std::string other) {
  for (std::string* text : {&one, &other}) std::erase_if(*text, [](char byte) { return byte >= '0' && byte <= '9'; });
  return one == other;
}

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

std::optional<std::string> route_problem(std::string_view url, bool only_encoded) {
  std::istringstream path(ascii_lower(url.substr(0, url.find_first_of("?#"))));
  for (std::string segment; std::getline(path, segment, '/');) {
    segment = segment.substr(0, segment.find(';'));  // Some servers drop a segment's parameters first.
    const bool is_encoded = segment == "%2e" || segment == "%2e%2e" || segment == ".%2e" || segment == "%2e.";
    if (is_encoded || (!only_encoded && (segment == "." || segment == ".."))) {
      return R"(a value makes a segment of the URL's path "." or "..", which would call another route)";
    }
  }
  return std::nullopt;
}

}  // namespace tablecue
