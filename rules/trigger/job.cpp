#include "rules/trigger/job.h"

#include <algorithm>

namespace tablecue {

bool Job::tells_of(Occasion occasion) const {
  return spec && std::ranges::count(spec->recipients, occasion, &Recipient::occasion) > 0;
}

Occasion Alert::occasion() const {
  switch (kind) {
    case Kind::run_started: return Occasion::start;
    case Kind::run_succeeded: return Occasion::success;
    case Kind::run_failed:
    case Kind::run_unknown: return Occasion::failure;
    case Kind::table_late:
    case Kind::job_late: return Occasion::late;
    case Kind::trigger_error:
    case Kind::trigger_recovered:
    case Kind::no_partition: break;
  }
  return Occasion::trigger_error;
}

}  // namespace tablecue
