#include "app/simulate.h"

#include "rules/refusal.h"

namespace tablecue {

std::string simulate_request(const std::string&, const Reader&) {
  throw Refusal(Refusal::Kind::not_found, "simulate is not supported by this version");
}

}  // namespace tablecue
