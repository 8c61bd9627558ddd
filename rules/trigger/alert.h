#pragma once

#include "rules/definition/spec.h"

namespace tablecue {

struct Alert {
  // Stored on disk: add at the end only.
  enum class Kind : std::uint8_t {
    trigger_error,
    trigger_recovered,
    run_failed,
    run_unknown,
    run_started,
    run_succeeded,
    table_late,
    job_late,
    no_partition,
    partition_limit,
    deadline_missed,
    team_refused,
    discovery_failed
  };
  Sequence number{};
  Kind kind{};
  std::string job{};
  std::optional<TableName> table{};
  std::optional<RunKey> run{};
  std::string message{};
  Moment raised{};

  Occasion occasion() const;
};

}  // namespace tablecue
