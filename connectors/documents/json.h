#pragma once

// The JSON of the API's resources. Programs rely on these fields: add, but never rename or remove.

#include <boost/json/object.hpp>
#include <boost/json/value.hpp>

#include "connectors/documents/run_document.h"
#include "rules/run/pools.h"
#include "rules/table/table.h"
#include "rules/trigger/job.h"
#include "rules/trigger/status.h"

namespace tablecue {

// The run document plus state and times.
boost::json::object to_json(const Run& run, Moment now);

// Adds `files` and `files_truncated` to a run.
void add_files(boost::json::object& document, const RunFiles& files);

boost::json::object to_json(const JobStatus& job);
boost::json::array to_json(Problems problems);
boost::json::object to_json(const AuditEntry& entry);
boost::json::object to_json(const PoolStatus& pool);
boost::json::object to_json(const TableStatus& table);
boost::json::object to_json(const Alert& alert);
boost::json::object to_json(const CommitEntry& entry);
boost::json::object to_json(const Receipt& receipt);
boost::json::object to_json(const BackfillStatus& backfill);
boost::json::object to_json(const PartitionState& state);

}  // namespace tablecue
