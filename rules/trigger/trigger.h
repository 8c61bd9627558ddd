#pragma once

// When a job fires.

#include "rules/trigger/job.h"

namespace tablecue {

// A table's word to a trigger that something has happened to it.
struct TableChanged {
  TableName table{};
  TableView view{};
  std::optional<Version> lowest_data_version{};  // In the record that caused it.
};

// Applies a new definition, or null to remove the job. Every table in use must be looked at before the next settle.
void configure(Step& step, std::shared_ptr<const JobSpec> spec, Neighbours neighbours);

void on_table_changed(Step& step, const TableChanged& bump);

// A table's answer to a look. The first one starts the watch, and returns true: the trigger must then be saved.
bool on_look(Job& job, const TableName& table, const TableView& view);

// Whether the input needs a bump for late commits too, because they may move the start of its first range.
bool follows_late_commits(const Job& job, const Input& input);

void set_paused(Step& step, bool paused);

// Does what is due, and says when to wake. It fires only if `views_are_current`, which means that
// they come from one look, with no request cut in two; otherwise it asks for such a look.
void settle(Step& step, bool views_are_current);

// Ends every step, once, before its effects are carried out.
void close_step(Step& step);

// What the timers of a ready job or partition count from.
struct Timing {
  Instant ready{};
  Instant last_change{};
  std::optional<Instant> last_fired{};
  std::optional<Instant> last_ended{};
  bool is_running{};
};

std::optional<Instant> due_time(const TriggerSpec& spec, const Timing& timing);

// The setting that gives this due time.
std::string_view holding_timer(const TriggerSpec& spec, const Timing& timing, Instant due);

// When the timers let the job fire. Null until it is ready, or while the minimum interval waits for a run's end.
std::optional<Instant> due_time(const Job& job);

// The entries that keep ALL_UPDATED from holding at `time`.
std::vector<TableName> missing_entries(const Job& job, Instant time);

std::vector<TableName> required_without_data(const Job& job);

// A sentence about each table in use that is dropped or out of reach.
std::vector<std::string> table_errors(const Job& job);

}  // namespace tablecue
