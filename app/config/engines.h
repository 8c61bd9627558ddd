#pragma once

#include "app/config/reader.h"
#include "app/config/surroundings.h"
#include "rules/definition/spec.h"

namespace tablecue::config {

// Reads run.airflow and its like. `check_references` sees each value in which references are expanded.
EngineTarget read_engine(Reader& reader, EngineTarget::Kind kind, const Value& map, const Surroundings& around,
                         const ReadValue& check_references);

}  // namespace tablecue::config
