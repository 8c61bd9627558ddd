#pragma once
// `passed`: a job that is named there stores how far it has succeeded on each table, and tells the jobs that name it.
// They read that back, so a lost message or a restart loses nothing.

#include "rules/trigger/step.h"

namespace tablecue {

// Follows a new definition.
void configure_gates(Job& job, const Neighbours& neighbours);

// Once a step, for a job that others name: stores what its runs that succeeded have passed.
void note_passes(Step& step);

// See on_gate_passed. For a job with partitions.
void on_passed(Step& step, const std::string& partition);

// For a gated table: as far as all its gates have passed it, in its present life.
Pass pass_of(const Step& step, const TableName& table, const std::string& partition);

// What a job without partitions sees of a gated table.
TableView gated_view(const Step& step, const Inputs::Item& input);
// The names of the jobs that it waits for, if the table has changed beyond that.
std::vector<std::string> awaited_gates(const Input& input);

}  // namespace tablecue
