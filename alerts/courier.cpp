#include "alerts/courier.h"

namespace tablecue {

std::unique_ptr<Courier> make_courier(Journal&, const Clock&) { return nullptr; }

}  // namespace tablecue
