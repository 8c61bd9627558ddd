#include <algorithm>

#include <fmt/format.h>

#include "app/config/load.h"
#include "tests/simulation/made_up_log.h"
#include "tests/simulation/player.h"
#include "tests/simulation/rollup_model.h"
#include "tests/simulation/simulation.h"

namespace tablecue::simulation::rollup {
namespace {

using std::chrono::hours;
using std::chrono::seconds;

constexpr std::size_t steps_per_round = 25;
// Past this, the daemon is taken to be going round in circles.
constexpr std::size_t max_turns = 10'000;

class RollupSimulation final : public Player {
 public:
  RollupSimulation(std::uint64_t seed, bool print_steps) : Player(seed, print_steps, 300) {
    world_.reads = &log_;
    world_.disk.on_write = [this](const Batch& batch) {
      report_.note(batch);
      model_.on_write(batch);
    };
    world_.machine.on_start = [this](const Attempt& attempt) {
      say("start {}", attempt.document);
      model_.on_start(attempt);
    };
  }

 private:
  enum class Request : std::uint8_t { commit, backfill, overlap, cancel };

  void begin() override {
    world_.items_per_step = dice_.pick<std::ptrdiff_t>({3, 20, 200, 200});
    say("{} items a step, and\n{}", world_.items_per_step, setup_.yaml());
    config_ = load_config_text(setup_.yaml(), "/tablecue.yaml", {});
    set_clock(hours(6));
    // Day 0 is whole, so no backfill is for days older than all that a job has seen of a table.
    std::array<Write, 2> first{Write{clicks}, Write{rates}};
    const std::size_t days_per_gap = dice_.pick<std::size_t>({4, 12, 40});
    const int late_region_from = dice_.pick({0, 6, day_count, day_count});
    for (const Piece& piece : missing_pieces()) {
      const bool is_late = piece.region == region_count - 1 && piece.day < late_region_from;
      if (is_late || (piece.day > 0 && dice_.one_in(days_per_gap * shift_count))) continue;
      first.at(piece.region == no_region ? 1 : 0).pieces.push_back(piece);
    }
    if (dice_.one_in(2)) std::swap(first[0], first[1]);
    const std::vector<Notice> notices{add_write(first[0]), add_write(first[1])};
    if (setup_.readable) report_.count(Fault::present_partitions_read);
    start_daemon();
    rest();
    for (const Notice& notice : notices) {
      if (notice.table != setup_.readable) send({notice});
    }
    settle();
  }

  void take_step() override {
    if (step_ % steps_per_round == 0) begin_round();
    const std::size_t roll = dice_.below(100);
    if (!plan_.empty() && roll < 15) {
      make_next_request();
    } else if (roll < 75) {
      end_an_attempt();
    } else if (roll < 85) {
      advance(seconds(1));
    } else if (roll < 98) {
      ask_progress();
    } else {
      jump_clock();
    }
    dice_.one_in(3) ? rest() : work(dice_.below(40));
    if ((step_ + 1) % steps_per_round == 0) settle();
  }

  void finish() override { settle(); }

  void begin_round() {
    using enum Request;
    if (setup_.waits_for_day_end && today_ < day_count && dice_.one_in(4)) {
      ++today_;
      jump_clock();
      model_.on_day_ended();
      advance(hours(1));
      return;
    }
    plan_ = dice_.pick<std::deque<Request>>({{commit},
                                             {commit},
                                             {commit, commit, commit},
                                             {backfill},
                                             {backfill, commit},
                                             {commit, backfill},
                                             {backfill, overlap},
                                             {backfill, cancel},
                                             {backfill, overlap, cancel},
                                             {backfill, commit, cancel}});
    make_next_request();
  }

  void make_next_request() {
    const Request request = plan_.front();
    plan_.pop_front();
    switch (request) {
      case Request::commit: return send_commits();
      case Request::backfill: return start_backfill(static_cast<Stage>(dice_.pick({0, 0, 0, 1, 1, 2, 3})));
      case Request::overlap: return start_backfill(backfills_.back().second.stage);
      case Request::cancel: return cancel_backfill();
    }
  }

  void settle() {
    while (!plan_.empty()) make_next_request();
    for (std::size_t turn = 0;; ++turn) {
      REQUIRE(turn < max_turns, "runs never stop starting");
      const Model::Order before = model_.order();
      end_an_attempt();
      rest();
      if (dice_.one_in(4)) ask_progress();
      if (!world_.machine.running().empty()) continue;
      advance(seconds(model_.order() == before ? 40 : 1));
      if (model_.order() == before) break;
    }
    say("the round ends");
    model_.end_round();
    for (; reported_ < backfills_.size(); ++reported_) {
      const std::string& id = backfills_[reported_].first;
      REQUIRE(is_reported_done(id) != model_.has_waiting_runs(id), "backfill {} has the wrong state at rest", id);
    }
  }

  // The daemon and its machine ----------------------------------------------------------------------------------------

  void check_at_rest() override { model_.on_rest(); }

  void crash() override {
    kill_daemon();
    ++lives_;
    model_.on_crash();
    if (dice_.one_in(2)) end_an_attempt();
    world_.monotonic += dice_.pick({seconds(0), seconds(0), seconds(2), seconds(40)});
    start_daemon();
  }

  void advance(Duration duration) {
    say("advance {}", format_duration(duration));
    for (rest(); duration > Duration::zero(); rest()) duration -= world_.advance_at_most(duration);
  }

  void set_clock(Duration time_of_day) { world_.wall_error += setup_.start_of(today_) + time_of_day - world_.wall(); }

  void jump_clock() {
    const WallTime before = world_.wall();
    set_clock(dice_.pick({hours(3), hours(9), hours(15)}));
    say("the wall clock jumps to {}", format_time(world_.wall()));
    report_.count(world_.wall() > before ? Fault::clock_jumped_forward : Fault::clock_jumped_back);
  }

  void end_an_attempt() {
    const Attempt* const attempt = any_running_attempt();
    if (attempt == nullptr) return;
    const RunState state = dice_.one_in(12) ? RunState::failed : RunState::succeeded;
    if (state == RunState::failed) report_.count(Fault::attempt_failed);
    say("{} ends as {}", attempt->id.key, name_of(state));
    world_.machine.end(attempt->id, {.state = state});
  }

  // Sends a request again after each crash, until it has its answer.
  template <class Answer>
  Answer ask(const std::function<void(Reply<Answer>)>& request) {
    std::optional<Result<Answer>> result;
    for (std::size_t turn = 0, asked_life = 0; !result; ++turn) {
      REQUIRE(turn < max_turns, "a request is never answered");
      if (std::exchange(asked_life, lives_) != lives_)
        request([&](Result<Answer> given) { result = std::move(given); });
      work(1);
    }
    if (const auto* const refusal = std::get_if<Refusal>(&*result)) throw Violation(refusal->what());
    return std::get<Answer>(*std::move(result));
  }

  // Senders -----------------------------------------------------------------------------------------------------------

  int any_below(int limit) { return static_cast<int>(dice_.below(static_cast<std::size_t>(limit))); }

  std::vector<Piece> missing_pieces() const {
    std::vector<Piece> pieces;
    for (int day = 0; day < day_count; ++day) {
      pieces.push_back({no_region, day});
      for (int part = 0; part < region_count * shift_count; ++part)
        pieces.push_back({part / shift_count, day, part % shift_count});
    }
    std::erase_if(pieces, [&](const Piece& piece) { return model_.has(piece); });
    return pieces;
  }

  Notice add_write(const Write& write) {
    Notice notice{write.table,
                  {.version = Version{std::ssize(writes_)}, .partitions = setup_.partitions_of(write.pieces)}};
    std::string text;
    for (const auto& [region, day, shift] : write.pieces)
      text += fmt::format(" {}/{}", day,
                          region == no_region ? "" : fmt::format("{}/{}", regions.at(std::size_t(region)), shift));
    say("version {} of {} has{}", writes_.size(), write.table, text);
    writes_.push_back(write);
    if (write.table == setup_.readable) log_.append(notice.commit);
    return notices_.emplace_back(std::move(notice));
  }

  // It fills a gap, or is late data.
  Write any_write(const TableName& table) {
    std::vector<Piece> gaps = missing_pieces();
    const bool adds_region = dice_.one_in(4);
    std::erase_if(gaps, [&](const Piece& piece) {
      return (piece.region == no_region) != (table == rates) || (piece.region == region_count - 1) != adds_region;
    });
    Piece piece{table == rates ? no_region : any_below(region_count), any_below(day_count), any_below(shift_count)};
    if (!gaps.empty() && !dice_.one_in(3)) piece = gaps[dice_.one_in(2) ? 0 : dice_.below(gaps.size())];
    if (table == rates || dice_.one_in(2)) return {table, {piece}};
    return {table, {{piece.region, piece.day, 0}, {piece.region, piece.day, 1}, {piece.region, piece.day, 2}}};
  }

  void send_commits() {
    const TableName table = dice_.pick({clicks, clicks, rates});
    std::vector<Notice> request;
    for (std::size_t count = 1 + dice_.below(3); count > 0; --count) {
      if (const std::size_t old = dice_.below(notices_.size()); old > 1 && dice_.one_in(2)) {
        const bool is_repeat = model_.has_stored(*notices_[old].commit.version);
        report_.count(is_repeat ? Fault::notice_repeated : Fault::notice_reordered);
        request.push_back(notices_[old]);
      }
      Notice notice = add_write(any_write(table));
      const bool is_held_back = count > 1 && dice_.one_in(3);
      if (!is_held_back) request.push_back(std::move(notice));
    }
    if (dice_.one_in(3)) std::ranges::reverse(request);
    send(request);
  }

  void send(const std::vector<Notice>& request) {
    for (const Notice& notice : request) say("send {} {}", notice.table, *notice.commit.version);
    report_.commits_acknowledged += ask<Tally>([&](Reply<Tally> reply) {
                                      world_.scheduler().ingest(request, commits_source, std::move(reply));
                                    }).accepted;
    // A readable table has it only once it is read.
    const auto is_stored = [&](const Notice& notice) { return model_.has_stored(*notice.commit.version); };
    for (int waited = 0; !std::ranges::all_of(request, is_stored); ++waited) {
      REQUIRE(waited < 10, "a commit is acknowledged, but never stored");
      advance(seconds(1));
    }
  }

  // The operator ------------------------------------------------------------------------------------------------------

  BackfillOrder any_backfill(Stage stage) {
    BackfillOrder order{.stage = stage, .from = any_below(day_count), .has_downstream = dice_.one_in(2)};
    if (!backfills_.empty() && dice_.one_in(2)) order.from = backfills_.back().second.from;
    if (stage == rolling) order.from = std::max(order.from, setup_.rolling_start);
    order.to = std::min(order.from + any_below(4), day_count - 1);
    // Otherwise work would be left pending above a partition that is whole, or a value's days would have a gap.
    order.is_forced = dice_.one_in(4) && model_.is_over(order.to) && !setup_.depends_on_past;
    if (stage != regional) return order;
    // It keeps to the values that are known by its first day.
    const int late_region_from = model_.first_day_of(region_count - 1);
    const bool has_late_region = late_region_from <= order.from;
    if (dice_.one_in(2) && (has_late_region || late_region_from == day_count)) return order;
    const int first = any_below(has_late_region ? region_count : region_count - 1);
    order.where = first > 0 && dice_.one_in(3) ? std::vector{0, first} : std::vector{first};
    report_.count(Fault::backfill_narrowed);
    return order;
  }

  void start_backfill(Stage stage) {
    const BackfillOrder order = any_backfill(stage);
    ForceRequest request{.token = std::to_string(backfills_.size()),
                         .named_by_token = true,
                         .partitions = std::pair(setup_.date_of(order.from), setup_.date_of(order.to)),
                         .ignores_missing = order.is_forced};
    request.reaches_down = order.has_downstream;
    for (const int region : order.where) request.where["region"].emplace_back(regions.at(std::size_t(region)));
    say("backfill {} from day {} to {}, regions [{}], force {}, downstream {}", job_names.at(stage), order.from,
        order.to, fmt::join(order.where, " "), order.is_forced, order.has_downstream);
    const auto forced = ask<Forced>([&](Reply<Forced> reply) {
      world_.scheduler().force(std::string(job_names.at(stage)), {request, std::move(reply)});
    });
    say("it is {}", forced.id);
    model_.on_backfill(forced.id, order, forced.total);
    backfills_.emplace_back(forced.id, order);
  }

  const std::pair<std::string, BackfillOrder>& recent_backfill() {
    return backfills_[backfills_.size() - 1 - (backfills_.size() > 1 && dice_.one_in(3) ? 1 : 0)];
  }

  void cancel_backfill() {
    const auto& backfill = recent_backfill();
    // There, a stopped run holds all later ones until an operator has ruled on it.
    if (backfill.second.stage == regional && setup_.depends_on_past) return;
    say("cancel {}", backfill.first);
    report_.count(Fault::backfill_cancelled);
    ask<bool>([&](Reply<bool> reply) { world_.scheduler().cancel_backfill({backfill.first, std::move(reply)}); });
    say("it is cancelled");
    model_.on_cancelled(backfill.first);
  }

  bool is_reported_done(const std::string& id) {
    const auto work = ask<BackfillWork>(
        [&](Reply<BackfillWork> reply) { world_.scheduler().describe_backfill(id, std::move(reply)); });
    say("{} has {} waiting, under way {}", id, work.waiting, work.is_under_way);
    return work.waiting == 0 && !work.is_under_way;
  }

  void ask_progress() {
    if (reported_ == backfills_.size()) return;
    const auto& [id, order] = recent_backfill();
    if (is_reported_done(id)) {
      model_.on_reported_done(id);
    } else if (order.has_downstream) {
      report_.count(Fault::downstream_awaited);
    }
  }

  Setup setup_{dice_};
  std::vector<Write> writes_;  // These two are by version.
  std::vector<Notice> notices_;
  Model model_{setup_, writes_, report_, world_};
  MadeUpLog log_;
  int today_{day_of_change};
  std::size_t lives_{1};
  std::deque<Request> plan_;  // What is left of this round's.
  std::vector<std::pair<std::string, BackfillOrder>> backfills_;
  std::size_t reported_{};  // The backfills before this one are of earlier rounds.
};

}  // namespace
}  // namespace tablecue::simulation::rollup

namespace tablecue::simulation {

Report simulate_rollup(std::uint64_t seed, std::size_t steps, bool print_steps) {
  return rollup::RollupSimulation(seed, print_steps).play(steps);
}

}  // namespace tablecue::simulation
