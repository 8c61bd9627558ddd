#include "http/server/budget.h"

#include <algorithm>

#include "base/refusal.h"

namespace tablecue {
namespace {

constexpr std::size_t max_small_request_bytes = std::size_t{64} << 10;

}  // namespace

Budget::Budget(std::size_t limit)
    : limit_(limit), large_limit_(limit - limit / 4), largest_small_(std::min(max_small_request_bytes, limit / 8)) {}

bool Budget::try_raise(std::size_t held, std::size_t wanted) {
  release(held);
  const bool alone = small_total_ + large_total_ == 0;
  // A lone request that has outgrown the share of the large ones still leaves the small ones theirs.
  const bool within_limit = small_total_ + std::min(large_total_, large_limit_) + wanted <= limit_;
  const bool within_share = wanted <= largest_small_ || large_total_ + wanted <= large_limit_;
  const bool fits = alone || (within_limit && within_share);
  const std::size_t charge = fits ? wanted : held;
  total_for(charge) += charge;
  return fits;
}

void Charge::raise_to(std::size_t bytes) {
  if (bytes <= held_) return;
  if (!budget_.try_raise(held_, bytes)) {
    throw Refusal(Refusal::Kind::unavailable, "the server has too many bytes of requests in flight. Send this again.");
  }
  held_ = bytes;
}

}  // namespace tablecue
