#pragma once
// The events of a job's tables and definition, and `settle`, which follows every event.

#include "rules/table/watchers.h"
#include "rules/trigger/step.h"

namespace tablecue {

// Applies a new definition, or null to remove the job. All views must be refreshed before the next settle.
void configure(Step& step, std::shared_ptr<const JobSpec> spec, Neighbours neighbours);

void on_table_changed(Step& step, const TableChanged& change);
// A job under `passed` has succeeded on more of that partition, or with an empty name, of whole tables.
void on_gate_passed(Step& step, const std::string& partition);
// A table's answer to a refresh. The first one starts the watch, and returns true: its cursor must then be saved.
bool on_view(Step& step, const TableName& table, const TableView& view);
// What the job must hear of from this table.
Interest interest_in(const Job& job, const TableName& table);
// How good the views are between refreshes.
Views present_views(const Job& job);

// With `only_if_by`, a resume is refused unless that is who paused the job.
void set_paused(Step& step, bool paused, const std::string& by = "", const std::optional<std::string>& only_if_by = {});

// Does what is due, and says when to wake, and what views it needs to do more.
void settle(Step& step, Views views);
// Ends every step, once, before its effects are carried out.
void close_step(Step& step);

// When a timer must be set, given the one that is set already. Commits move the deadline, not the timer: an early wake
// finds the new deadline, and sleeps again.
std::optional<Instant> timer_for(const Step& step, std::optional<Instant> set);

}  // namespace tablecue
