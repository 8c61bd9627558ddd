#pragma once
// What an operator or a callback decides about a run. A function that throws a Refusal has changed nothing.

#include "rules/trigger/step.h"

namespace tablecue {

// Somebody's word on how a run ended.
struct Ruling {
  RunState state{};  // succeeded or failed.
  std::string message{};
  // That of a callback, which reports an outcome. Only an operator overrules one, or lifts a block.
  std::string callback_token{};
};

// The run as it stands. Retention may have removed it a moment ago, which is a Refusal.
Run latest_run(const Step& step, const RunKey& key);

// Each takes the key of a run of this job.
void retry_run(Step& step, const RunKey& key);
void cancel_run(Step& step, const RunKey& key);
void resolve_run(Step& step, const RunKey& key, const Ruling& ruling);
// For one that is unfinished, or that a restore has made unknown while it stood in line.
void cancel_open_run(Step& step, Run& run);

// For a data directory that may have forgotten what it started: pauses the job, and makes its unfinished runs unknown.
void pause_after_restore(Step& step, const std::string& message);

}  // namespace tablecue
