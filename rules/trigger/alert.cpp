#include "rules/trigger/alert.h"

namespace tablecue {

Occasion Alert::occasion() const {
  switch (kind) {
    case Kind::run_started: return Occasion::start;
    case Kind::run_succeeded: return Occasion::success;
    case Kind::run_failed:
    case Kind::run_unknown: return Occasion::failure;
    case Kind::table_late:
    case Kind::deadline_missed:
    case Kind::job_late: return Occasion::late;
    case Kind::trigger_error:
    case Kind::trigger_recovered:
    case Kind::team_refused:
    case Kind::discovery_failed:
    case Kind::no_partition:
    case Kind::partition_limit: break;
  }
  return Occasion::trigger_error;
}

}  // namespace tablecue
