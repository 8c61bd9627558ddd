#include "app/config/stand_ins.h"

#include <array>

#include <fmt/format.h>

namespace tablecue::config {
namespace {

// The first is also long enough for a token, and is base64. It comes again at the end, for a variable that none fits.
constexpr std::array stand_in_kinds{"unset{:011}",
                                    "https://unset{}.invalid",
                                    "1",
                                    "100",
                                    "s3://unset{}",
                                    "127.0.0.1:1",
                                    "smtp://unset{}.invalid",
                                    "true",
                                    "UTC",
                                    "unset{}@unset.invalid",
                                    "sv=1&sig={}",
                                    "@daily",
                                    "unset{:011}"};

}  // namespace

std::string StandIns::text_for(const std::string& name, Place used_at) {
  uses_[used_at].insert(name);
  const StandIn& stand_in = stand_ins_.try_emplace(name, StandIn{stand_ins_.size()}).first->second;
  return fmt::format(fmt::runtime(stand_in_kinds.at(stand_in.kind)), stand_in.number);
}

void StandIns::pass_on(Place part, Place whole) {
  if (const auto found = uses_.find(part); found != uses_.end() && part != whole)
    uses_[whole].insert(found->second.begin(), found->second.end());
}

bool StandIns::excuse(Place place, const std::string& mistake) {
  const auto found = uses_.find(place);
  if (found == uses_.end()) return false;
  refused_.insert(found->second.begin(), found->second.end());
  unchecked_.insert(
      fmt::format("{}. That may be only because {} has no value here.", mistake, fmt::join(found->second, " or ")));
  return true;
}

bool StandIns::try_others() {
  bool has_changed = false;
  for (const std::string& name : std::exchange(refused_, {})) {
    std::size_t& kind = stand_ins_.at(name).kind;
    if (kind + 1 == stand_in_kinds.size()) continue;
    ++kind;
    has_changed = true;
  }
  if (has_changed) unchecked_.clear();
  return has_changed;
}

}  // namespace tablecue::config
