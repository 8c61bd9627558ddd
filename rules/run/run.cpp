#include "rules/run/run.h"

#include <algorithm>
#include <array>

namespace tablecue {
namespace {

constexpr std::array<std::string_view, 7> state_names{"queued",    "running", "succeeded", "failed",
                                                      "cancelled", "unknown", "skipped"};

}  // namespace

std::string_view name_of(RunState state) { return state_names.at(static_cast<std::size_t>(state)); }

std::string_view name_of(Cause cause) {
  constexpr std::array names{"table_update", "manual", "late_data", "backfill", "fingerprint", "schedule", "deadline"};
  return names.at(static_cast<std::size_t>(cause));
}

std::optional<RunState> parse_run_state(std::string_view name) {
  const auto* const found = std::ranges::find(state_names, name);
  if (found == state_names.end()) return std::nullopt;
  return static_cast<RunState>(found - state_names.begin());
}

Phase phase_after(RunState outcome) {
  constexpr std::array phases{Phase::queued,    Phase::running, Phase::succeeded, Phase::failed,
                              Phase::cancelled, Phase::unknown, Phase::skipped};
  return phases.at(static_cast<std::size_t>(outcome));
}

RunState Run::state() const {
  switch (phase) {
    case Phase::running: return RunState::running;
    case Phase::succeeded: return RunState::succeeded;
    case Phase::failed: return RunState::failed;
    case Phase::cancelled: return RunState::cancelled;
    case Phase::unknown: return RunState::unknown;
    case Phase::skipped: return RunState::skipped;
    default: return RunState::queued;
  }
}

bool Run::closed() const {
  if (phase == Phase::succeeded || phase == Phase::skipped || covered_by) return true;
  if (unfinished()) return false;
  if (is_past_tick() && phase != Phase::unknown) return resolved || !admitted_at;
  if (is_repeat) return phase != Phase::unknown || cause == Cause::fingerprint;
  return is_in_line() && phase != Phase::unknown;
}

bool Run::has_files() const {
  return std::ranges::any_of(tables, [](const auto& item) { return item.second.has_files; });
}

bool Run::yields() const {
  return (cause == Cause::backfill || is_derived()) && !origin.has_live_work && !holds_up_live_work;
}

Rank Run::rank() const { return {yields(), -spec->priority, dispatched_at, number}; }

std::vector<TableName> Run::updated_tables() const {
  std::vector<TableName> updated;
  for (const auto& [table, range] : tables) {
    if (range.updated) updated.push_back(table);
  }
  return updated;
}

std::optional<std::string> probed_value(std::string_view id) {
  const auto mark = id.find('@');
  return mark == std::string_view::npos ? std::nullopt : std::optional(std::string(id.substr(mark + 1)));
}

std::string snapshot_of(std::string_view id) {
  const std::string_view snapshot = id.substr(0, id.find('@'));
  const std::string_view digits = snapshot.substr(snapshot.starts_with('-') ? 1 : 0);
  const bool is_number = !digits.empty() && digits.find_first_not_of("0123456789") == std::string_view::npos;
  return is_number ? std::string(snapshot) : "";
}

}  // namespace tablecue
