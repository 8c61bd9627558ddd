#pragma once

#include <memory>

#include "rules/definition/spec.h"

namespace tablecue {

// What a request may do within the route that it was let into. The default has no limit.
struct Grant {
  std::shared_ptr<const TokenSpec> token{};
  bool rests_on_callback_token{};  // Which is unchecked, since that takes a read of the run.

  // Whether the table is among the token's `tables`.
  bool may_ingest(const TableName& table) const;

  bool is_limited_to_jobs() const { return token && !token->jobs.empty(); }
  bool may_see(const std::string& job) const;
};

}  // namespace tablecue
