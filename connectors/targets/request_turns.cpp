#include "connectors/targets/request_turns.h"

#include <utility>

namespace tablecue {

Pending RequestTurns::wait(const std::string& origin, std::function<void()> on_turn) {
  const std::uint64_t ticket = ++tickets_;
  origins_[origin].waiting.emplace(ticket, std::move(on_turn));
  grant_soon();
  return Pending(this, [origin, ticket](RequestTurns* turns) { turns->leave(origin, ticket); });
}

void RequestTurns::leave(const std::string& origin, std::uint64_t ticket) {
  Origin& queue = origins_.at(origin);
  if (queue.waiting.erase(ticket) == 0) {
    --queue.in_flight;
    --in_flight_;
    grant_soon();
  }
  if (queue.in_flight == 0 && queue.waiting.empty()) origins_.erase(origin);
}

void RequestTurns::grant_soon() {
  if (std::exchange(grant_posted_, true)) return;
  loop_.post([this] {
    grant_posted_ = false;
    while (Origin* origin = next_origin()) {
      ++origin->in_flight;
      ++in_flight_;
      origin->waiting.extract(origin->waiting.begin()).mapped()();
    }
  });
}

RequestTurns::Origin* RequestTurns::next_origin() {
  if (in_flight_ >= most_in_all_) return nullptr;
  const auto rank = [](const Origin& origin) { return std::pair(origin.in_flight, origin.waiting.begin()->first); };
  Origin* best = nullptr;
  for (auto& [name, origin] : origins_) {
    if (origin.waiting.empty() || origin.in_flight >= max_requests_per_origin) continue;
    if (best == nullptr || rank(origin) < rank(*best)) best = &origin;
  }
  return best;
}

}  // namespace tablecue
