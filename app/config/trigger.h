#pragma once

#include "app/config/reader.h"
#include "app/config/tables.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// One item of `passed`. Only once every job is known can it be checked.
struct NamedGate {
  Value job{};
  std::vector<TableName> tables{};  // Of its node.
};

struct JobTrigger {
  TriggerSpec spec{{.kind = TriggerNode::Kind::any_of}};
  std::vector<TableName> watched{};  // Sorted.
  std::vector<NamedGate> gates{};
  std::string file_arrival{};    // See RunSpec.
  bool may_have_other_tables{};  // A catalog has yet to say which tables a view stands for.
  bool has_secret_names{};
};

// With `has_deadline`, partition_by needs a period, as it does with a schedule.
JobTrigger read_trigger(Reader& reader, Tables& tables, const Value& map, bool has_deadline);

}  // namespace tablecue::config
