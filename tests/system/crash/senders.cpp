#include "tests/system/crash/senders.h"

#include <span>
#include <thread>
#include <utility>

#include <fmt/format.h>

namespace tablecue::testing {

void Senders::send_until(const std::stop_token& stop, std::uint32_t seed) {
  std::mt19937 random(seed);
  while (!stop.stop_requested() && send(next_request(random))) {
    // Now and then long enough for a quiet period to end.
    const auto pause = random() % 8 == 0 ? 30'000 : random() % 4000;
    std::this_thread::sleep_for(std::chrono::microseconds(pause));
  }
}

bool Senders::check_memory() {
  constexpr std::size_t commits_per_request = 5000;
  while (checked_ < acknowledged_.size()) {
    const auto commits = std::span(acknowledged_).subspan(checked_);
    const auto part = commits.first(std::min(commits.size(), commits_per_request));
    const Answer answer = post({part.begin(), part.end()});
    if (answer.status != 200) return false;
    forgotten_ += answer.json().at("accepted").as_int64();
    checked_ += part.size();
  }
  return true;
}

void Senders::resend_all() {
  for (Request& request : std::exchange(unanswered_, {})) {
    ++resent_requests_;
    if (!send(std::move(request))) throw std::runtime_error("a resent request got no 200");
  }
}

void Senders::commit_to_every_table() {
  Request request;
  for (std::size_t table = 0; table < tables.size(); ++table) request.fresh.push_back({table, next_versions_[table]++});
  if (!send(std::move(request))) throw std::runtime_error("a commit to every table got no 200");
}

void Senders::add_to(Evidence& evidence) const {
  evidence.forgotten_commits = forgotten_;
  for (const auto& [table, version] : acknowledged_) {
    std::int64_t& highest = evidence.highest_acknowledged[std::string(tables[table])];
    highest = std::max(highest, version);
  }
}

Senders::Request Senders::next_request(std::mt19937& random) {
  const std::lock_guard lock(mutex_);
  Request request;
  if (!unanswered_.empty()) {
    ++resent_requests_;
    request = std::move(unanswered_.back());
    unanswered_.pop_back();
    return request;
  }
  for (std::size_t count = random() % 2 == 0 ? 1 : 2 + random() % 5; count > 0; --count) {
    if (random() % 4 == 0 && !acknowledged_.empty()) {
      request.repeats.push_back(acknowledged_[random() % acknowledged_.size()]);
    } else {
      const std::size_t table = random() % tables.size();
      request.fresh.push_back({table, next_versions_[table]++});
    }
  }
  return request;
}

bool Senders::send(Request request) {
  std::vector<Commit> commits = request.fresh;
  commits.insert(commits.end(), request.repeats.begin(), request.repeats.end());
  const bool is_acknowledged = post(commits).status == 200;
  const std::lock_guard lock(mutex_);
  if (is_acknowledged) {
    acknowledged_.insert(acknowledged_.end(), request.fresh.begin(), request.fresh.end());
  } else {
    unanswered_.push_back(std::move(request));
  }
  return is_acknowledged;
}

Answer Senders::post(const std::vector<Commit>& commits) const {
  std::string body;
  for (const auto& [table, version] : commits) {
    body += fmt::format("{{\"table\": \"{}\", \"version\": {}}}\n", tables[table], version);
  }
  return daemon_.post("/v1/commits", std::move(body));
}

}  // namespace tablecue::testing
