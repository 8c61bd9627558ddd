#pragma once

#include "actors/runtime/runtime.h"
#include "rules/table/read_schedule.h"

namespace tablecue {

// The part of a readable table's actor that orders its readings: one at a time, when its ReadSchedule says so.
class LogFollower {
 public:
  LogFollower(Context& context, const Table& table, TableMailbox& self)
      : context_(context), table_(table), self_(self) {}

  const TableSpec& spec() const { return *spec_; }

  void follow(Follow follow);
  void stop();

  // Disowns the reading under way, forgets past failures, and reads at once.
  void start_over();

  void prompt(const Expectation& expected);
  void wake(Instant at);

  bool is_reading() const { return state_ == State::reading; }

  // A reading has come back. False if it is disowned; otherwise the next two calls follow, around take_reading.
  bool accept_reading();
  bool has_lasted(Reading::Status status, Duration took);
  // Returns what to call once the reading is durable, if anything.
  std::function<void()> end_reading(const ReadResult& result, std::any carried, bool is_stored,
                                    const ReadArchive& archive);
  void on_stored();

 private:
  enum class State { idle, reading, disowned, storing };

  void disown();
  void advance();
  void arm();
  Instant now() const { return context_.clock.now().instant; }

  Context& context_;
  const Table& table_;
  TableMailbox& self_;
  std::shared_ptr<const TableSpec> spec_;
  Duration max_read_failure_{};
  ReadSchedule schedule_;
  std::any carried_;
  State state_{};
  std::optional<Instant> wake_at_;
};

}  // namespace tablecue
