#include "launch/engine_check.h"

namespace tablecue {

std::vector<std::string> check_engines(const Config&) { return {}; }

}  // namespace tablecue
