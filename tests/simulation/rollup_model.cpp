#include "tests/simulation/rollup_model.h"

#include <algorithm>

#include "storage/records/keys.h"
#include "storage/records/records.h"

namespace tablecue::simulation::rollup {

using std::ranges::all_of;
using std::ranges::any_of;

void Model::Reasons::add(const Reasons& other) {
  is_live = is_live || other.is_live;
  is_mixed = is_mixed || other.is_mixed;
  backfills.insert(other.backfills.begin(), other.backfills.end());
  doubtful.insert(other.doubtful.begin(), other.doubtful.end());
}

Model::Model(const Setup& setup, const std::vector<Write>& writes, Report& report, const testing::World& world)
    : setup_(setup), writes_(writes), report_(report), world_(world) {
  for (int region = 0; region < region_count; ++region) {
    Cell* previous = nullptr;
    for (int day = 0; day < day_count; ++day) {
      Cell& cell = add_cell(regional, region, {day, day + 1}, {day, day + 1});
      if (setup.depends_on_past) cell.previous = std::exchange(previous, &cell);
    }
  }
  for (int day = 0; day < day_count; ++day) add_cell(total, no_region, {day, day + 1}, {day, day + 1});
  for (int day = setup.rolling_start; day < day_count; ++day)
    add_cell(rolling, no_region, {day, day + 1}, {day + setup.offsets.first, day + setup.offsets.second + 1});
  for (int day = setup.weeks_start_on_sunday ? 0 : -6; day < day_count; day += 7)
    add_cell(weekly, no_region, {day, day + 7}, {day, day + 7});
}

Model::Cell& Model::add_cell(Stage stage, int region, std::pair<int, int> own, std::pair<int, int> read) {
  const std::string name = fmt::format("{} {}", job_names.at(stage), setup_.name_of(stage, region, own.first));
  Cell& cell = *(named_[name] = &cells_.emplace_back(Cell{stage, region, own.first, name, own, read}));
  for (Cell& above : cells_) {
    if (stage == regional || above.stage != (stage == total ? regional : total)) continue;
    if (above.day < read.first || above.day >= read.second) continue;
    cell.inputs.push_back(&above);
    const bool is_optional = stage == rolling ? above.day < setup_.rolling_start : above.region == region_count - 1;
    if (!is_optional) cell.needed.push_back(&above);
  }
  return cell;
}

// What holds of a partition -------------------------------------------------------------------------------------------

const Model::Cell& Model::regional_cell(int region, int day) const {
  return cells_.at(static_cast<std::size_t>((region * day_count) + day));
}

bool Model::has(const Piece& piece) const {
  if (piece.region == no_region) return rates_.contains(piece.day);
  return regional_cell(piece.region, piece.day).shifts.test(static_cast<std::size_t>(piece.shift));
}

int Model::first_day_of(int region) const {
  int day = 0;
  while (day < day_count && regional_cell(region, day).shifts.none()) ++day;
  return day;
}

bool Model::is_over(int day) const {
  return !setup_.waits_for_day_end || setup_.start_of(day + 1) + std::chrono::hours(1) <= world_.wall();
}

bool Model::has_waiting_runs(const std::string& backfill) const {
  return any_of(cells_, [&](const Cell& cell) { return cell.asked_by.contains(backfill); });
}

bool Model::has_first_table(const Cell& cell) const {
  if (cell.stage == regional) return cell.shifts.all();
  const bool needs_other_days = cell.read.second > day_count || (cell.stage == weekly && cell.read.first < 0);
  return !needs_other_days && all_of(cell.needed, &Cell::is_written);
}

bool Model::is_whole(const Cell& cell) const {
  return has_first_table(cell) && (cell.stage != regional || rates_.contains(cell.day));
}

// Whether its changes can run it. One that has run needs only the table that changed.
bool Model::is_ready(const Cell& cell, bool has_run) const {
  return is_whole(cell) || (has_run && (has_first_table(cell) || cell.has_new_rates));
}

bool Model::ignores_changes(const Cell& cell) const {
  return cell.stage == weekly && setup_.ignores_late_data && cell.has_succeeded;
}

// What happens within a round -----------------------------------------------------------------------------------------

void Model::on_write(const Batch& batch) {
  ++order_;
  std::vector<Run> runs;
  for (const auto& [key, value] : batch.writes) {
    if (!value) continue;
    const auto kind = static_cast<keys::Kind>(key.front());
    if (kind == keys::Kind::run) runs.push_back(decode<Run>(*value));
    if (kind != keys::Kind::log) continue;
    const LogRecord record = decode<LogEntry>(*value).record;
    // A notice to a readable table only has it read.
    if (keys::table_of(key) == setup_.readable && record.source != log_source) continue;
    bool has_changes = false;
    for (const auto& [commit, life, verdict] : record.commits) {
      if (record.source == job_source) {
        on_announcement({commit.id});
      } else if (commit.data_change && on_commit(*commit.version, verdict != Verdict::history)) {
        has_changes = true;
      }
    }
    if (!has_changes) continue;
    ++waves_;
    ++live_waves_;
  }
  // What has ended comes first, since it makes room for what starts.
  std::ranges::sort(runs, {}, [](const Run& run) { return std::pair(run.unfinished(), run.number); });
  for (Run& run : runs) on_run(std::move(run));
}

bool Model::on_commit(Version version, bool is_live) {
  if (!stored_.insert(version).second) return false;
  bool has_changes = false;
  for (const auto& [region, day, shift] : writes_.at(static_cast<std::size_t>(version.value)).pieces) {
    const bool is_of_rates = region == no_region;
    bool is_change = is_of_rates && (!rates_.contains(day) || rates_.at(day) < version);
    if (is_change) rates_[day] = version;
    for (Cell& cell : cells_) {
      if (cell.stage != regional || cell.day != day || (!is_of_rates && cell.region != region)) continue;
      if (!is_of_rates) {
        is_change = !has({region, day, shift}) || cell.version < version;
        cell.shifts.set(static_cast<std::size_t>(shift));
        cell.version = std::max(cell.version, version);
      }
      if (!is_change || !is_live) continue;
      has_changes = cell.changes.is_live = cell.changes.is_mixed = true;
      cell.has_new_rates = cell.has_new_rates || (is_of_rates && first_day_of(cell.region) <= day);
      cell.changed = order_;
    }
  }
  return has_changes;
}

void Model::on_announcement(const RunKey& key) {
  RunModel& known = runs_.at(key);
  REQUIRE(known.run.phase == Phase::succeeded, "{} is announced, but has not succeeded", known.cell->name);
  known.is_announced = known.cell->is_written = true;
  for (Cell& cell : cells_) {
    if (std::ranges::count(cell.inputs, known.cell) > 0) cell.changed = order_;
  }
}

void Model::on_run(Run run) {
  const std::string name = fmt::format("{} {}", run.job, run.partition.value_or(""));
  REQUIRE(named_.contains(name), "{} has a run, but is no partition that can have one", name);
  RunModel& known = runs_[run.key];
  Cell& cell = *(known.cell = named_.at(name));
  known.run = std::move(run);
  if (!known.run.unfinished() && known.ended == 0) known.ended = order_;
  if ((known.ended > 0 || known.run.cancel_requested) && known.stopped == 0) known.stopped = order_;
  if (!known.run.admitted_at || known.admitted > 0) return;
  known.admitted = order_;
  known.rested = rested_;
  check_admission(known);
  ++report_.runs;
  ++cell.revision;
  cell.runs.push_back(&known);
}

void Model::check_admission(const RunModel& admitted) const {
  const Run& run = admitted.run;
  const Cell& cell = *admitted.cell;
  const auto is_running = [](const Cell& other) { return !other.runs.empty() && other.runs.back()->ended == 0; };
  REQUIRE(!is_running(cell), "{} runs beside itself", cell.name);
  REQUIRE(run.revision == cell.revision + 1, "{} has revision {} after {}", cell.name, run.revision, cell.revision);
  REQUIRE(run.cause == Cause::backfill || run.cause == (cell.revision > 0 ? Cause::late_data : Cause::table_update),
          "{} has the cause {}", cell.name, name_of(run.cause));
  // A forced run may stand in for one that another backfill has made.
  const auto is_forced = [&](const auto& item) { return item.second.order.is_forced; };
  if (run.cause == Cause::backfill && (run.ignores_missing || any_of(backfills_, is_forced))) return;
  REQUIRE(is_whole(cell) || cell.revision > 0, "{} runs before it is whole", cell.name);
  REQUIRE(cell.stage != regional || is_over(cell.day), "{} runs before its day is over", cell.name);
  const auto succeeded = [](const RunModel* other) { return other->run.phase == Phase::succeeded; };
  for (const Cell* before = cell.previous; before != nullptr; before = before->previous) {
    REQUIRE(!is_running(*before) && (before->has_succeeded || any_of(before->runs, succeeded)),
            "{} runs before {} is done", cell.name, before->name);
  }
}

void Model::on_start(const Attempt& attempt) {
  REQUIRE(runs_.contains(attempt.id.key), "{} starts before it is stored", attempt.id.key);
  const Cell& cell = *runs_.at(attempt.id.key).cell;
  REQUIRE(started_.insert(attempt.id).second, "an attempt of {} starts twice", cell.name);
  const auto at = [&](int day) { return format_time(setup_.start_of(day)); };
  const std::string expected =
      fmt::format("{} {} {} {} {} {}", cell.name, at(cell.own.first), at(cell.own.second), at(cell.read.first),
                  at(cell.read.second), cell.stage == regional ? regions.at(std::size_t(cell.region)) : "");
  const std::string told = attempt.job + " " + std::get<CommandTarget>(attempt.target).arguments.back();
  REQUIRE(told == expected, "a run is told '{}', not '{}'", told, expected);
}

void Model::on_backfill(const std::string& id, const BackfillOrder& order, std::size_t partitions) {
  const auto is_of_round = [&](const std::string& other) {
    return !is_cancelled(other) && backfills_.at(other).accepted > round_began_;
  };
  std::size_t expected = 0;
  for (Cell& cell : cells_) {
    if (cell.stage != order.stage || cell.own.second <= order.from || cell.own.first > order.to) continue;
    const bool is_chosen = order.where.empty() ? cell.stage != regional || first_day_of(cell.region) < day_count
                                               : std::ranges::count(order.where, cell.region) > 0;
    if (!is_chosen) continue;
    ++expected;
    if (cell.runs.empty() && any_of(cell.asked_by, is_of_round)) ++cell.shared;
    cell.asked_by.insert(id);
  }
  REQUIRE(partitions == expected, "backfill {} has {} partitions, not {}", id, partitions, expected);
  backfills_[id] = {order, order_};
  ++waves_;
}

void Model::on_cancelled(const std::string& id) {
  if (!is_cancelled(id)) backfills_.at(id).cancelled = order_;
  ++cancels_;
}

void Model::on_reported_done(const std::string& id) {
  BackfillModel& backfill = backfills_.at(id);
  if (!backfill.reported_done) backfill.reported_done = order_;
}

// What was owed at its end --------------------------------------------------------------------------------------------

void Model::end_round() {
  const auto is_blocked = [&](const Cell& cell) {
    return is_behind(cell) && (cell.changes.is_live || !cell.asked_by.empty());
  };
  // No job waits for one that is blocked.
  const bool is_awaited = !is_staggered_ && !was_blocked_ && std::ranges::none_of(cells_, is_blocked) &&
                          (!setup_.depends_on_past || waves_ <= 1);
  for (Cell& cell : cells_) {
    gather_changes(cell);
    Reasons reasons = cell.changes;
    reasons.is_live = reasons.is_live && is_ready(cell, cell.had_run()) && !ignores_changes(cell);
    if (!is_ready(cell, cell.had_run())) reasons.doubtful = reasons.backfills;
    reasons.add({.backfills = cell.asked_by});
    check_count(cell, is_awaited || (cell.stage == regional && !is_staggered_));
    check_backfills(cell, reasons);
    count_events(cell);
    close(cell, reasons);
  }
  for (const Cell& cell : cells_) check_yielding(cell);
  for (Cell& cell : cells_) cell.runs.clear();
  for (auto& [id, backfill] : backfills_) backfill.reported_done.reset();
  was_blocked_ = any_of(cells_, is_blocked);
  waves_ = live_waves_ = cancels_ = 0;
  is_staggered_ = false;
  round_began_ = order_;
}

void Model::gather_changes(Cell& cell) const {
  for (const Cell* const input : cell.inputs) cell.changes.add(input->passed_on);
  if (cell.previous == nullptr || cell.previous->runs.empty() || !cell.has_succeeded) return;
  cell.changes.add(cell.previous->passed_on);
  cell.changes.is_mixed = true;
  report_.count(Fault::correction_carried_within_value);
}

bool Model::is_due(const Cell& cell, bool counts_cancelled) const {
  const auto counts = [&](const std::string& id) { return counts_cancelled || !is_cancelled(id); };
  const auto forces = [&](const std::string& id) { return counts(id) && backfills_.at(id).order.is_forced; };
  if (any_of(cell.asked_by, forces)) return true;
  if (is_behind(cell) || (cell.stage == regional && !is_over(cell.day))) return false;
  const bool has_run = counts_cancelled ? cell.revision > 0 : cell.had_run();
  if (any_of(cell.asked_by, counts) && (is_whole(cell) || has_run)) return true;
  if (!is_ready(cell, has_run)) return false;
  const auto has_changed = [&](const std::string& id) {
    return counts(id) && (counts_cancelled || !cell.changes.doubtful.contains(id));
  };
  if (!ignores_changes(cell)) return cell.changes.is_live || any_of(cell.changes.backfills, has_changed);
  // A run above that was live work too may have been nobody's.
  const auto insists = [&](const std::string& id) { return counts(id) && backfills_.at(id).order.has_downstream; };
  return any_of(cell.changes.backfills, insists) && (counts_cancelled || !cell.changes.is_mixed);
}

void Model::check_count(const Cell& cell, bool is_exact) {
  const std::size_t count = cell.runs.size();
  const auto cancelled = [&](const std::string& id) { return is_cancelled(id); };
  const auto forces = [&](const std::string& id) { return backfills_.at(id).order.is_forced; };
  REQUIRE(count == 0 || is_due(cell, true), "{} ran, though nothing asked for it", cell.name);
  REQUIRE(cell.had_run() || count == 0 || is_whole(cell) || any_of(cell.asked_by, forces),
          "{} ran, though it is not whole", cell.name);
  // A stopped run that others want starts again.
  const bool may_restart = cell.changes.is_mixed || cell.asked_by.size() + cell.changes.backfills.size() > 1;
  const std::size_t most = std::max<std::size_t>(waves_ - cell.shared, 1) + (may_restart ? cancels_ : 0);
  REQUIRE(!is_exact || count <= most, "{} ran {} times, where {} would do", cell.name, count, most);
  for (const RunModel* const known : cell.runs) {
    const bool has_succeeded = known->run.phase == Phase::succeeded;
    REQUIRE(has_succeeded || (known->ended > 0 && cancels_ > 0), "{} is left {}", cell.name,
            name_of(known->run.state()));
    REQUIRE(!has_succeeded || cell.stage > total || known->is_announced, "{} was never announced", cell.name);
  }
  if (!is_due(cell, false)) return;
  REQUIRE(any_of(cell.runs, [](const RunModel* known) { return known->run.phase == Phase::succeeded; }),
          "{} was due, and did not run", cell.name);
  const bool may_drop_changes = !is_whole(cell) || (cell.stage == weekly && setup_.ignores_late_data) ||
                                any_of(cell.changes.backfills, cancelled);
  REQUIRE(may_drop_changes || cell.runs.back()->admitted > cell.changed, "{} did not run after its last change",
          cell.name);
}

void Model::check_backfills(const Cell& cell, const Reasons& reasons) {
  for (const RunModel* const known : cell.runs) {
    const Run& run = known->run;
    REQUIRE(run.cause != Cause::backfill || !cell.asked_by.empty(), "{} has the cause backfill", cell.name);
    if (reasons.is_mixed) continue;
    REQUIRE(reasons.backfills.contains(run.backfill), "{} carries '{}', and not the id of its backfill", cell.name,
            run.backfill);
    const auto is_unwanted_by = [&](Order order) {
      return all_of(reasons.backfills,
                    [&](const std::string& id) { return is_cancelled(id) && *backfills_.at(id).cancelled < order; });
    };
    REQUIRE(!is_unwanted_by(known->admitted), "{} started after its backfill was cancelled", cell.name);
    REQUIRE(!is_unwanted_by(known->stopped), "{} went on after its backfill was cancelled", cell.name);
    if (cell.asked_by.empty()) report_.count(Fault::backfill_carried_down);
    const BackfillModel& backfill = backfills_.at(run.backfill);
    if (reasons.backfills.size() > 1 || !backfill.reported_done || backfill.cancelled) continue;
    REQUIRE(known->ended <= *backfill.reported_done || (!backfill.order.has_downstream && cell.asked_by.empty()),
            "backfill {} was reported done before {} was", run.backfill, cell.name);
  }
}

// Once its job has seen all that it waited for, no run that is only a backfill's may take a slot before it.
void Model::check_yielding(const Cell& cell) {
  const bool is_only_live = cell.passed_on.is_live && cell.passed_on.backfills.empty() && cell.runs.size() == 1;
  if (!is_only_live || cancels_ > 0 || live_waves_ != 1 || is_staggered_ || setup_.depends_on_past) return;
  const RunModel& live = *cell.runs.front();
  for (const Cell& other : cells_) {
    if (other.stage != cell.stage || other.passed_on.is_mixed) continue;
    for (const RunModel* const known : other.runs) {
      if (known->rested < cell.changed) continue;
      REQUIRE(known->admitted >= live.admitted, "{} of a backfill did not yield to {}", other.name, cell.name);
      report_.count(Fault::backfill_yielded);
    }
  }
}

void Model::count_events(const Cell& cell) {
  const auto count_if = [&](bool holds, Fault fault) { holds ? report_.count(fault) : void(); };
  const bool has_run = !cell.runs.empty();
  const bool has_changed = cell.changed > round_began_;
  const auto cancelled = [&](const std::string& id) { return is_cancelled(id); };
  count_if(has_run && setup_.start_of(cell.own.second) - setup_.start_of(cell.own.first) !=
                          std::chrono::days(cell.own.second - cell.own.first),
           Fault::clocks_changed_in_window);
  count_if(has_run && cell.stage == weekly, Fault::week_ran);
  count_if(has_run && cell.has_new_rates && cell.has_succeeded, Fault::shared_table_reran_value);
  count_if(has_run && cell.stage == regional && is_staggered_, Fault::day_end_awaited);
  count_if(has_run && cell.stage == rolling && cell.has_succeeded, Fault::window_reran);
  count_if(has_changed && cell.stage == rolling && !is_whole(cell), Fault::window_awaited);
  count_if(has_changed && cell.stage == total && !is_whole(cell), Fault::value_awaited);
  count_if(has_changed && ignores_changes(cell) && cell.asked_by.empty(),
           has_run ? Fault::downstream_overrode_ignore : Fault::week_skipped);
  count_if(has_run && cell.shared > 0, Fault::backfills_shared_run);
  count_if(has_run && !is_whole(cell) && !cell.has_succeeded, Fault::backfill_forced);
  count_if(!has_run && is_whole(cell) && any_of(cell.changes.backfills, cancelled), Fault::cancel_reached_down);
}

void Model::close(Cell& cell, const Reasons& reasons) {
  const auto cancelled = [&](const std::string& id) { return is_cancelled(id); };
  const bool has_output = any_of(cell.runs, &RunModel::is_announced);
  cell.passed_on = has_output ? reasons : Reasons{};
  cell.shared = 0;
  std::erase_if(cell.asked_by, cancelled);
  std::erase_if(cell.changes.backfills, cancelled);
  if (cell.runs.empty() && !(ignores_changes(cell) && is_whole(cell))) return;
  // A change may have come after a forced run, and still wait.
  const bool still_waits = !is_whole(cell) && !cell.runs.empty() && cell.changed > cell.runs.back()->admitted;
  cell.changes = {.is_mixed = !is_whole(cell),
                  .backfills = still_waits ? cell.changes.backfills : std::set<std::string>{}};
  cell.has_new_rates = false;
  cell.asked_by.clear();
  if (!cell.runs.empty()) cell.has_succeeded = cell.runs.back()->run.phase == Phase::succeeded;
}

}  // namespace tablecue::simulation::rollup
