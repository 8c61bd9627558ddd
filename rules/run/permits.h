#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace tablecue {

// A bound on how many may do something at once. Equal names are one limit.
struct Limit {
  std::string name{};
  std::size_t slots{};
};

// Hands out the slots under any number of limits, the longest wait first. A claim gets a slot under all its limits or
// under none, and one that waits holds up no claim on other limits. A call costs the claims that it moves.
class PermitQueue {
 public:
  enum class Claim : std::uint64_t {};

  // Granted at once if there is room, or if it is `forced`, as for what is running already.
  Claim claim(std::vector<Limit> limits, bool forced = false);
  // The limit that the claim waits under; null once it is granted.
  const Limit* waits_for(Claim claim) const;
  // Ends a claim, granted or not. Returns those that are granted in its place, in order.
  std::vector<Claim> release(Claim claim);

 private:
  struct Entry {
    std::vector<Limit> limits{};
    const Limit* waits_for{};
  };
  struct Use {
    std::size_t taken{};
    std::set<Claim> waiting{};
  };
  bool grant_or_queue(Claim claim, Entry& entry, bool forced);

  std::map<Claim, Entry> claims_;
  std::map<std::string, Use> uses_;
  std::uint64_t last_claim_{};
};

}  // namespace tablecue
