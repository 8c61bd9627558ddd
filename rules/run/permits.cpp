#include "rules/run/permits.h"

#include <algorithm>

namespace tablecue {

PermitQueue::Claim PermitQueue::claim(std::vector<Limit> limits, bool forced) {
  const Claim claim{++last_claim_};
  grant_or_queue(claim, claims_[claim] = {std::move(limits)}, forced);
  return claim;
}

const Limit* PermitQueue::waits_for(Claim claim) const { return claims_.at(claim).waits_for; }

std::vector<PermitQueue::Claim> PermitQueue::release(Claim claim) {
  const auto ended = claims_.extract(claim);
  const Entry& entry = ended.mapped();
  if (entry.waits_for != nullptr) {
    uses_.at(entry.waits_for->name).waiting.erase(claim);
    return {};
  }
  for (const Limit& limit : entry.limits) --uses_.at(limit.name).taken;
  std::vector<Claim> granted;
  for (const Limit& limit : entry.limits) {
    Use& use = uses_.at(limit.name);
    while (!use.waiting.empty() && use.taken < waits_for(*use.waiting.begin())->slots) {
      const Claim next = use.waiting.extract(use.waiting.begin()).value();
      if (grant_or_queue(next, claims_.at(next), false)) granted.push_back(next);
    }
    if (use.taken == 0 && use.waiting.empty()) uses_.erase(limit.name);
  }
  std::ranges::sort(granted);
  return granted;
}

bool PermitQueue::grant_or_queue(Claim claim, Entry& entry, bool forced) {
  const auto full = std::ranges::find_if(entry.limits, [&](const Limit& limit) {
    const auto use = uses_.find(limit.name);
    return !forced && use != uses_.end() && use->second.taken >= limit.slots;
  });
  entry.waits_for = full == entry.limits.end() ? nullptr : &*full;
  if (entry.waits_for != nullptr) {
    uses_.at(full->name).waiting.insert(claim);
    return false;
  }
  for (const Limit& limit : entry.limits) ++uses_[limit.name].taken;
  return true;
}

}  // namespace tablecue
