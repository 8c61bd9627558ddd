#pragma once

// {{job...}} references in a job's command, environment, URL, headers and parameters.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rules/definition/spec.h"
#include "rules/run/run.h"

namespace tablecue {

// What a job's references may name.
struct ReferenceScope {
  std::span<const TableName> tables{};  // Its base tables.
  const TextMap* parameters{};          // Null inside a parameter, which cannot name another.
  std::span<const std::string> dimensions{};
  bool may_have_other_tables{};
};

// One sentence for each reference in `text` that cannot be expanded, with the nearest valid spelling.
std::vector<std::string> check_references(std::string_view text, const ReferenceScope& scope);

// Of those whose names start with `prefix`.
bool has_reference(std::string_view text, std::string_view prefix = {});

// Where a value lands, which decides how it is escaped.
enum class Landing { plain, url, header, json_string };

// Expands in one pass, so a value is never expanded again. A table that the run does not have gives empty text.
std::string expand_references(std::string_view text, const Run& run, Landing landing);

// The target with every reference expanded.
Target expand_references(const Target& target, const Run& run);

// The value of {{job.trigger.table_update.updated_tables}}: a JSON list without spaces.
std::string updated_tables_json(const Run& run);

}  // namespace tablecue
