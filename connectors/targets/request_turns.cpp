#include "connectors/targets/request_turns.h"

#include <fmt/core.h>

#include "base/backoff.h"

namespace tablecue {

struct RequestTurns::Turn : std::enable_shared_from_this<Turn> {
  Turn(RequestTurns& turns, std::vector<Limit> limits, Rank rank)
      : owner(turns), claim(turns.permits_.claim(std::move(limits), rank)) {
    owner.turns_[claim] = this;
  }
  ~Turn() {
    owner.turns_.erase(claim);
    for (const auto next : owner.permits_.release(claim)) owner.turns_.at(next)->grant();
  }

  void grant() {
    timer.reset();
    owner.loop_.post([weak = weak_from_this()] {
      if (const auto turn = weak.lock()) {
        turn->on_wait({});
        turn->on_turn();
      }
    });
  }

  // More than once, since another limit may come to hold it.
  void explain_later() {
    timer = owner.loop_.after(explanations.next(), [this] {
      const Limit& limit = *owner.permits_.waits_for(claim);
      explain_later();
      on_wait(fmt::format("It waits for a connection: the limit of {} requests at once {} is reached.", limit.slots,
                          limit.name));
    });
  }

  RequestTurns& owner;
  PermitQueue::Claim claim;
  OnWait on_wait;
  std::function<void()> on_turn;
  Backoff explanations{std::chrono::seconds(1), std::chrono::minutes(1)};
  Pending timer;
};

Pending RequestTurns::wait(const std::string& job, const std::string& origin, Rank rank, OnWait on_wait,
                           std::function<void()> on_turn) {
  const std::size_t per_origin = std::clamp<std::size_t>(most_in_all_ / 2, 1, max_requests_per_origin);
  const std::size_t per_job = std::clamp<std::size_t>(per_origin / 2, 1, max_requests_per_job);
  std::vector<Limit> limits{{"to all targets", most_in_all_},
                            {"to " + origin, per_origin},
                            {fmt::format("from the job \"{}\" to {}", job, origin), per_job}};
  // The longest wait is that of the request, so one that is sent again goes to the back.
  const auto turn = std::make_shared<Turn>(*this, std::move(limits), Rank{rank.is_backfill, rank.negated_priority});
  turn->on_wait = std::move(on_wait);
  turn->on_turn = std::move(on_turn);
  permits_.waits_for(turn->claim) == nullptr ? turn->grant() : turn->explain_later();
  return turn;
}

}  // namespace tablecue
