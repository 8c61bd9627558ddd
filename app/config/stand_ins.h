#pragma once

// Made-up values for the variables that `check --offline` does not have. What a variable holds is not known, so the
// configuration is read several times, and a variable gets the next kind of value while a mistake is found where it is
// used.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "app/config/mistakes.h"

namespace tablecue::config {

class StandIns {
 public:
  std::string text_for(const std::string& name, Place used_at);

  // The value at `whole` holds that at `part`.
  void pass_on(Place part, Place whole);

  // Whether a stand-in may be the cause of a mistake at `place`. If so, `mistake` is kept for `unchecked`.
  bool excuse(Place place, const std::string& mistake);

  // After a reading. False if there is no other value left to try.
  bool try_others();

  // Of the last reading: a sentence for each value that no stand-in fits.
  std::vector<std::string> unchecked() const { return {unchecked_.begin(), unchecked_.end()}; }

 private:
  struct StandIn {
    std::size_t number{};  // No two are equal, since some values may not repeat.
    std::size_t kind{};
  };

  std::map<std::string, StandIn> stand_ins_;
  std::map<Place, std::set<std::string>> uses_;
  std::set<std::string> refused_;
  std::set<std::string> unchecked_;
};

}  // namespace tablecue::config
