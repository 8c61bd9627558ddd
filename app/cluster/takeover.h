#pragma once

// Which definitions a node puts in force when it takes over. Its file may be older than what the last leader had.

#include "rules/definition/spec.h"
#include "storage/records/journal.h"

namespace tablecue {

struct Takeover {
  Config config{};
  bool has_own_file{true};  // Whether all that the node's file defines is in it.
};

// Of what the file defines, wherever it lies.
std::string digest_of_file(const Config& config);

// `config`, with the tables and jobs that are to be in force:
// - its own, if this node led last and its file has been edited since;
// - the stored ones, if such a file has been in force before;
// - otherwise its own, and those of the stored ones that it lacks.
// Throws a ConfigError if that needs stored definitions which do not load here.
Takeover definitions_to_take_over(Config config, const Reader& reader, const std::string& node);

// To be written once the definitions are durable. With `is_in_force`, they include those of the file.
Batch note_file(const Reader& reader, const std::string& node, const std::string& digest, bool is_in_force);

}  // namespace tablecue
