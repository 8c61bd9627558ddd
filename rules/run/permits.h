#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/names.h"
#include "base/time.h"

namespace tablecue {

// A bound on how many may do something at once. Equal names are one limit.
struct Limit {
  std::string name{};
  std::size_t slots{};
};

// The lowest gets a free slot first.
struct Rank {
  bool is_backfill{};
  std::int64_t negated_priority{};
  Instant since{};
  Sequence run{};

  auto operator<=>(const Rank&) const = default;
};

// Hands out the slots under any number of limits, by rank. A claim gets a slot under all its limits or
// under none, and one that waits holds up no claim on other limits. A call costs the claims that it moves.
class PermitQueue {
 public:
  enum class Claim : std::uint64_t {};

  // Granted at once if there is room, or if it is `forced`, as for what is running already.
  Claim claim(std::vector<Limit> limits, Rank rank, bool forced = false);
  // The limit that the claim waits under; null once it is granted.
  const Limit* waits_for(Claim claim) const;
  // Ends a claim, granted or not. Returns those that are granted in its place, in order.
  std::vector<Claim> release(Claim claim);

  // From now on the limit has that many slots, whatever claims say. Returns those that are granted.
  std::vector<Claim> resize(const Limit& limit);
  std::size_t taken_under(const std::string& limit) const;
  std::vector<Claim> waiting_under(const std::string& limit) const;

 private:
  struct Entry {
    std::vector<Limit> limits{};
    Rank rank{};
    const Limit* waits_for{};
  };
  struct Use {
    std::size_t taken{};
    std::optional<std::size_t> slots{};
    std::set<std::pair<Rank, Claim>> waiting{};
  };
  bool is_full(const Limit& limit) const;
  bool grant_or_queue(Claim claim, Entry& entry, bool forced);
  std::vector<Claim> hand_out(const std::vector<Limit>& freed);

  std::map<Claim, Entry> claims_;
  std::map<std::string, Use> uses_;
  std::uint64_t last_claim_{};
};

}  // namespace tablecue
