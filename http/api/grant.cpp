#include "http/api/grant.h"

#include "base/glob.h"

namespace tablecue {

bool Grant::may_ingest(const TableName& table) const {
  return !token || token->tables.empty() || matches_any_glob(token->tables, table.value);
}

bool Grant::may_see(const std::string& job) const {
  return !is_limited_to_jobs() || matches_any_glob(token->jobs, job);
}

}  // namespace tablecue
