#include "connectors/targets/engines/removal.h"

#include <spdlog/spdlog.h>

#include "base/backoff.h"
#include "connectors/targets/engines/conversation.h"
#include "connectors/targets/resending.h"

namespace tablecue::engines {
namespace {

constexpr std::size_t max_waiting_removals = 10'000;  // Past this, a run is removed without its wait.
constexpr int max_removal_tries = 30;                 // Some ten minutes. Then it is left, with a warning.

class Removal {
 public:
  Removal(Network& network, const Attempt& attempt, std::list<Pending>::iterator place)
      : network_(network),
        place_(place),
        attempt_{.id = attempt.id,
                 .target = attempt.target,
                 .idempotency_key = attempt.idempotency_key,
                 .job = attempt.job,
                 .rank = attempt.rank},
        engine_(make_engine(attempt_)),
        conversation_(network, *engine_, [](const std::string&) {}) {}

  void ask() {
    conversation_.ask(removes_itself_ ? engine_->remove() : engine_->expire(),
                      [this](const Finding& finding) { on_answer(finding); });
  }

 private:
  void on_answer(const Finding& finding) {
    if (finding.kind == Finding::Kind::obstacle && ++tries_ < max_removal_tries) {
      return ask_after(with_jitter(backoff_.next()));
    }
    if (finding.kind != Finding::Kind::agreed) {
      if (!std::exchange(removes_itself_, true)) {
        tries_ = 0;
        const bool has_room = network_.removals.size() <= max_waiting_removals;
        return ask_after(has_room ? engine_->keep_time().value_or(Duration{}) : Duration{});
      }
      spdlog::warn("run {}: it cannot be removed from {}: {}", attempt_.id.key, engine_->name(), finding.detail);
    }
    // Not from within the conversation, which this destroys.
    network_.loop.post([&removals = network_.removals, place = place_] { removals.erase(place); });
  }

  void ask_after(Duration delay) {
    timer_ = network_.loop.after(delay, [this] { ask(); });
  }

  Network& network_;
  std::list<Pending>::iterator place_;
  Attempt attempt_;
  std::unique_ptr<Engine> engine_;
  Conversation conversation_;
  Backoff backoff_{first_resend, longest_resend};
  int tries_{};
  bool removes_itself_{};
  Pending timer_;
};

}  // namespace

void remove_later(Network& network, const Attempt& attempt) {
  const auto place = network.removals.emplace(network.removals.end());
  const auto removal = std::make_shared<Removal>(network, attempt, place);
  *place = removal;
  removal->ask();
}

}  // namespace tablecue::engines
