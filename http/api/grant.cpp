#include "http/api/grant.h"

#include <algorithm>

#include <fnmatch.h>

namespace tablecue {

bool Grant::may_ingest(const TableName& table) const {
  if (!token || token->tables.empty()) return true;
  return std::ranges::any_of(token->tables, [&](const std::string& glob) {
    return fnmatch(glob.c_str(), table.value.c_str(), FNM_NOESCAPE) == 0;
  });
}

}  // namespace tablecue
