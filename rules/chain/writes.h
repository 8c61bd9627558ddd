#pragma once

// What a job's runs write: announcing it, and seeing it arrive in the written tables' logs.

#include "rules/trigger/job.h"

namespace tablecue {

// Brings the writes up to date with the runs that the step has saved. Doing so twice is harmless.
void note_writes(Step& step);

// Once a step: has the readable tables of runs that succeeded read, and forgets the writes that nobody can wait for.
void close_writes(Step& step);

// After a restart. A table takes an announcement twice as it takes any duplicate.
void announce_again(Step& step);
void on_announced(Step& step, const RunKey& run, const TableName& table);

// Whether the run has succeeded, and some write of it is still expected. Has the job woken when `grace` runs out.
bool awaits_writes(Step& step, const RunKey& run, Duration grace);

// Whether a look must take in the written tables too, which it must only while another job waits.
bool follows_writes(const Job& job);
void on_written_table(Job& job, const TableName& table, const TableView& view);

// As their namesakes in partition_intake.h.
std::vector<UnreadLog> unread_written_logs(const Job& job);
void take_written_record(Step& step, const TableName& table, const LogRecord& record);

}  // namespace tablecue
