#pragma once

#include <memory>

#include "rules/definition/spec.h"
#include "storage/replica/shared_log.h"

namespace tablecue {

// It connects when it is first used, and again after each failure, and makes its tables if they are missing. A call
// fails if the server is silent for `patience`.
std::unique_ptr<SharedLog> make_postgres_log(JournalSpec spec, std::string instance, Duration patience);

// Throws a LogError if the server is out of reach, or could not keep the journal. It stores nothing.
void check_postgres(const JournalSpec& spec);

}  // namespace tablecue
