#pragma once
// What a job's runs write: announcing it, and seeing it arrive in the written tables' logs.

#include "rules/chain/state.h"
#include "rules/trigger/step.h"

namespace tablecue {

// Brings the writes up to date with the runs that the step has saved. Doing so twice is harmless.
void note_writes(Step& step);
// Once a step: has the readable tables of runs that succeeded read, and forgets the writes that nobody can wait for.
void close_writes(Step& step);

// After a restart. A table takes an announcement twice as it takes any duplicate.
void resume_writes(Step& step);
void on_announced(Step& step, const RunKey& run, const TableName& table);

// Until when some write of a run that has succeeded is expected: Instant::max() while it is being announced, and
// Instant::min() if none is.
Instant writes_awaited_until(const Chain& chain, const RunKey& run, Duration grace);

// Whether a refresh must take in the written tables too, which it must only while another job waits.
bool follows_writes(const Job& job);
bool is_written(const Job& job, const TableName& table);
void on_written_table(Job& job, const TableName& table, const TableView& view);
// As their namesakes in partition/intake.h.
std::optional<UnreadLog> next_written_log(Step& step);
bool take_written_record(Step& step, const TableName& table, const LogRecord& record);

}  // namespace tablecue
