#pragma once

// Which partitions of the rollup must run, and that no others may. It knows only what reaches the disk and the machine,
// and what the operator is told.
//
// It works in rounds: some requests, and then time for everything to settle. At a round's end it goes down the chain,
// and works out what each job owed from what the one above it has done.

#include <bitset>
#include <map>
#include <set>

#include "tests/simulation/rollup.h"
#include "tests/world/world.h"

namespace tablecue::simulation::rollup {

struct BackfillOrder {
  Stage stage{};
  int from{};
  int to{};
  std::vector<int> where{};
  bool is_forced{};
  bool has_downstream{};
};

class Model {
 public:
  // `writes` is by version, for both tables.
  Model(const Setup& setup, const std::vector<Write>& writes, Report& report, const testing::World& world);

  void on_write(const Batch& batch);
  void on_start(const Attempt& attempt);
  void on_rest() { rested_ = order_; }
  // A job then asks upstream again, and its live work may be slow to claim a slot.
  void on_crash() { rested_ = 0; }
  // These three are called when the answer comes.
  void on_backfill(const std::string& id, const BackfillOrder& order, std::size_t partitions);
  void on_cancelled(const std::string& id);
  void on_reported_done(const std::string& id);
  // The clock has passed a day's end, and each partition that waited for it may notice at another time.
  void on_day_ended() { is_staggered_ = true; }
  // Once nothing runs, and no timer is left.
  void end_round();

  // Counts the batches on the disk.
  using Order = std::uint64_t;
  Order order() const { return order_; }
  bool has_stored(Version version) const { return stored_.contains(version); }
  bool has(const Piece& piece) const;
  // The oldest day that has been named with it, or day_count.
  int first_day_of(int region) const;
  bool is_over(int day) const;
  bool has_waiting_runs(const std::string& backfill) const;

 private:
  struct Cell;

  struct RunModel {
    Cell* cell{};
    Run run{};
    Order admitted{};
    Order rested{};   // The last rest before that.
    Order stopped{};  // It ended, or was told to.
    Order ended{};
    bool is_announced{};
  };

  // Why a partition is to run.
  struct Reasons {
    bool is_live{};
    // Live work may have a share in it, so its runs need not carry a backfill's id.
    bool is_mixed{};
    std::set<std::string> backfills{};
    std::set<std::string> doubtful{};  // Those of them whose change could start nothing, but may be in a forced run.

    void add(const Reasons& other);
  };

  // A partition of a job.
  struct Cell {
    Stage stage{};
    int region{};
    int day{};
    std::string name{};
    std::pair<int, int> own{};   // Days, the second left out.
    std::pair<int, int> read{};  // Likewise.
    std::vector<Cell*> inputs{};
    std::vector<Cell*> needed{};  // Of those.
    Cell* previous{};             // Under depends_on_past.

    std::bitset<shift_count> shifts{};  // These two are of clicks.
    Version version{no_version};
    bool has_new_rates{};

    Reasons changes{};
    Order changed{};
    std::set<std::string> asked_by{};  // The backfills that name it, until it runs.
    std::size_t shared{};              // How often one of this round found another's run in line.
    std::vector<RunModel*> runs{};     // Of this round, as they got their slots.
    Reasons passed_on{};               // By those.
    std::uint32_t revision{};
    bool has_succeeded{};  // Its last run of the earlier rounds has.
    bool is_written{};

    bool had_run() const { return revision > runs.size(); }  // Before this round.
  };

  struct BackfillModel {
    BackfillOrder order{};
    Order accepted{};
    std::optional<Order> cancelled{};
    std::optional<Order> reported_done{};
  };

  Cell& add_cell(Stage stage, int region, std::pair<int, int> own, std::pair<int, int> read);
  const Cell& regional_cell(int region, int day) const;
  bool on_commit(Version version, bool is_live);
  void on_announcement(const RunKey& key);
  void on_run(Run run);
  void check_admission(const RunModel& admitted) const;

  void gather_changes(Cell& cell) const;
  bool is_due(const Cell& cell, bool counts_cancelled) const;
  void check_count(const Cell& cell, bool is_exact);
  void check_backfills(const Cell& cell, const Reasons& reasons);
  void check_yielding(const Cell& cell);
  void count_events(const Cell& cell);
  void close(Cell& cell, const Reasons& reasons);

  bool has_first_table(const Cell& cell) const;
  bool is_whole(const Cell& cell) const;
  bool is_ready(const Cell& cell, bool has_run) const;
  bool is_behind(const Cell& cell) const { return cell.previous != nullptr && !cell.previous->is_written; }
  bool ignores_changes(const Cell& cell) const;
  bool is_cancelled(const std::string& backfill) const { return backfills_.at(backfill).cancelled.has_value(); }

  const Setup& setup_;
  const std::vector<Write>& writes_;
  Report& report_;
  const testing::World& world_;
  std::deque<Cell> cells_;  // Each after all that it depends on.
  std::map<std::string, Cell*> named_;
  std::map<int, Version> rates_;  // By day.
  std::set<Version> stored_;
  std::map<RunKey, RunModel> runs_;
  std::set<AttemptId> started_;
  std::map<std::string, BackfillModel> backfills_;
  Order order_{};
  Order rested_{};
  Order round_began_{};
  // The records with changes and the backfills of this round. Each runs a partition once at most.
  std::size_t waves_{};
  std::size_t live_waves_{};
  std::size_t cancels_{};
  bool is_staggered_{};
  bool was_blocked_{};
};

}  // namespace tablecue::simulation::rollup
