#include "tests/world/machine.h"

#include <algorithm>

namespace tablecue::testing {

void Machine::launch(Attempt attempt, AttemptObserver observer) {
  if (has_lease && !work_.contains(attempt.id) && !attempt.only_adopt && !has_lease()) return;
  const auto [entry, is_first] = work_.try_emplace(attempt.id);
  Work& work = entry->second;
  const bool is_new = is_first || !std::exchange(work.has_files, true);
  if (is_new) work.outcome.reset();
  if (is_new && attempt.only_adopt) work.outcome = {.state = RunState::unknown, .message = "its files are gone"};
  work.attempt = std::move(attempt);
  work.observer = std::move(observer);
  if (work.outcome) {
    work.observer.on_ended(*work.outcome);
  } else if (work.attempt.cancelled) {
    cancel(work.attempt.id);
  } else {
    if (const auto& hook = is_new ? on_start : on_adopt) hook(work.attempt);
    work.observer.on_started();
  }
}

void Machine::cancel(const AttemptId& id) { end(id, {.state = RunState::cancelled, .message = "cancelled"}); }

std::vector<const Machine::Work*> Machine::running() const {
  std::vector<const Work*> running;
  for (const auto& [id, work] : work_) {
    if (!work.outcome) running.push_back(&work);
  }
  return running;
}

void Machine::end(const AttemptId& id, Outcome outcome) {
  const auto found = work_.find(id);
  if (found == work_.end() || found->second.outcome) return;
  Work& work = found->second;
  work.outcome = std::move(outcome);
  if (on_end) on_end(work.attempt, work.outcome->state);
  if (work.observer.on_ended) work.observer.on_ended(*work.outcome);
}

void Machine::lose_daemon() {
  // A request leaves no trace, so the next daemon sends it again.
  std::erase_if(work_, [](const auto& entry) { return !entry.second.is_command(); });
  for (auto& [id, work] : work_) work.observer = {};
}

void Machine::lose_power() {
  lose_daemon();
  for (const auto& [id, work] : work_) end(id, {.state = RunState::unknown, .message = "the machine died"});
}

void Machine::lose_files() {
  ++losses_;
  for (auto& [id, work] : work_) work.has_files = false;
}

std::set<AttemptId> Machine::remove_all_but(const std::set<AttemptId>& open) {
  std::erase_if(work_, [&](const auto& entry) { return entry.second.outcome && !open.contains(entry.first); });
  std::set<AttemptId> launched;
  std::ranges::copy_if(open, std::inserter(launched, launched.end()),
                       [&](const auto& id) { return work_.contains(id) && work_.at(id).has_files; });
  return launched;
}

}  // namespace tablecue::testing
