#include "rules/run/permits.h"

#include <algorithm>

#include "base/seams.h"

namespace tablecue {

PermitQueue::Claim PermitQueue::claim(std::vector<Limit> limits, Rank rank, bool forced) {
  const Claim claim{++last_claim_};
  if (TC_PLANTED("priority-ignored")) rank.negated_priority = 0;
  grant_or_queue(claim, claims_[claim] = {std::move(limits), rank}, forced);
  return claim;
}

const Limit* PermitQueue::waits_for(Claim claim) const { return claims_.at(claim).waits_for; }

std::vector<PermitQueue::Claim> PermitQueue::release(Claim claim) {
  const auto ended = claims_.extract(claim);
  const Entry& entry = ended.mapped();
  if (entry.waits_for != nullptr) {
    uses_.at(entry.waits_for->name).waiting.erase({entry.rank, claim});
    return {};
  }
  for (const Limit& limit : entry.limits) --uses_.at(limit.name).taken;
  return hand_out(entry.limits);
}

std::vector<PermitQueue::Claim> PermitQueue::resize(const Limit& limit) {
  uses_[limit.name].slots = limit.slots;
  return hand_out({limit});
}

std::size_t PermitQueue::taken_under(const std::string& limit) const {
  return uses_.contains(limit) ? uses_.at(limit).taken : 0;
}

std::vector<PermitQueue::Claim> PermitQueue::waiting_under(const std::string& limit) const {
  std::vector<Claim> claims;
  if (!uses_.contains(limit)) return claims;
  for (const auto& [rank, claim] : uses_.at(limit).waiting) claims.push_back(claim);
  return claims;
}

bool PermitQueue::is_full(const Limit& limit) const {
  const auto use = uses_.find(limit.name);
  return use == uses_.end() ? limit.slots == 0 : use->second.taken >= use->second.slots.value_or(limit.slots);
}

bool PermitQueue::grant_or_queue(Claim claim, Entry& entry, bool forced) {
  const auto full = std::ranges::find_if(entry.limits, [&](const Limit& limit) { return !forced && is_full(limit); });
  entry.waits_for = full == entry.limits.end() ? nullptr : &*full;
  if (entry.waits_for != nullptr) {
    uses_[full->name].waiting.emplace(entry.rank, claim);
    return false;
  }
  for (const Limit& limit : entry.limits) ++uses_[limit.name].taken;
  return true;
}

// The lowest rank under any of the limits goes first, since it may need the others too.
std::vector<PermitQueue::Claim> PermitQueue::hand_out(const std::vector<Limit>& freed) {
  std::vector<Claim> granted;
  while (true) {
    Use* first = nullptr;
    for (const Limit& limit : freed) {
      Use& use = uses_.at(limit.name);
      if (use.waiting.empty() || is_full(*waits_for(use.waiting.begin()->second))) continue;
      if (first == nullptr || *use.waiting.begin() < *first->waiting.begin()) first = &use;
    }
    if (first == nullptr) break;
    const Claim next = first->waiting.extract(first->waiting.begin()).value().second;
    if (grant_or_queue(next, claims_.at(next), false)) granted.push_back(next);
  }
  for (const Limit& limit : freed) {
    const Use& use = uses_.at(limit.name);
    if (use.taken == 0 && use.waiting.empty() && !use.slots) uses_.erase(limit.name);
  }
  return granted;
}

}  // namespace tablecue
