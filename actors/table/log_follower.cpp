#include "actors/table/log_follower.h"

#include <algorithm>

#include "base/check.h"
#include "storage/records/archives.h"

namespace tablecue {
namespace {

bool reads_alike(const TableSpec& one, const TableSpec& other) {
  return log_identity(one) == log_identity(other) && one.poll == other.poll && one.include == other.include &&
         one.exclude == other.exclude && one.allow_missing == other.allow_missing && one.stores == other.stores &&
         one.catalog == other.catalog && one.found == other.found && one.probe == other.probe;
}

}  // namespace

void LogFollower::follow(Follow follow) {
  TC_CHECK(context_.reads != nullptr);
  const bool is_edited = !spec_ || !reads_alike(*spec_, *follow.spec);
  spec_ = std::move(follow.spec);
  max_read_failure_ = follow.max_read_failure;
  if (is_edited) start_over();
}

void LogFollower::stop() {
  disown();
  spec_.reset();
  wake_at_.reset();
}

void LogFollower::start_over() {
  disown();
  schedule_ = first_schedule(table_.log->is_prompted, now());
  advance();
}

void LogFollower::disown() {
  carried_.reset();
  if (state_ != State::reading) return;
  state_ = State::disowned;
  context_.reads->abandon(spec_->name);
}

void LogFollower::prompt(const Expectation& expected) {
  const bool is_first = !schedule_.is_prompted;
  on_prompt(schedule_, expected, now());
  if (state_ == State::reading && is_first) context_.reads->hurry(spec_->name);
  advance();
}

void LogFollower::wake(Instant at) {
  if (at != wake_at_) return;
  wake_at_.reset();
  advance();
}

bool LogFollower::accept_reading() {
  if (std::exchange(state_, State::idle) == State::reading) return true;
  if (spec_) advance();
  return false;
}

bool LogFollower::has_lasted(Reading::Status status, Duration took) {
  return note_failure(schedule_, status, took, now()) >= max_read_failure_;
}

std::function<void()> LogFollower::end_reading(const ReadResult& result, std::any carried, bool is_stored,
                                               const ReadArchive& archive) {
  schedule_.expected = still_expected(std::move(schedule_.expected), table_, archive);
  on_read(schedule_, *spec_, result, now());
  carried_ = std::move(carried);
  // The next reading must see what this one has stored. And a long log is read no faster than it is stored.
  if (is_stored || (schedule_.due && *schedule_.due <= now())) {
    state_ = State::storing;
    wake_at_.reset();
    return [&self = self_] { self.send({ReadStored{}}); };
  }
  arm();
  return {};
}

void LogFollower::on_stored() {
  if (state_ != State::storing) return;
  state_ = State::idle;
  if (spec_) advance();
}

void LogFollower::advance() {
  if (state_ != State::idle) return;
  if (!schedule_.due || *schedule_.due > now()) {
    arm();
    return;
  }
  state_ = State::reading;
  const auto on_done = [&self = self_](Reading reading, Duration took) {
    self.send({ReadDone{std::make_shared<Reading>(std::move(reading)), took}});
  };
  context_.reads->read(
      {.start = {.table = spec_,
                 .cursor = table_.log->cursor,
                 .known = std::make_shared<StoredKnownTable>(context_.journal, spec_->name, table_.view.position.life),
                 .is_history = table_.log->history != LogState::History::none,
                 .carried = std::exchange(carried_, {})},
       .is_prompted = begin_read(schedule_),
       .is_retry = schedule_.faults > 0,
       .patience = max_read_failure_,
       .on_done = on_done,
       .on_stalled = [&self = self_](std::string cause) { self.send({ReadStalled{std::move(cause)}}); }});
}

// An early wake finds the real deadline, and sleeps again.
void LogFollower::arm() {
  if (!schedule_.due) return;
  const Instant time = now();
  const Instant at = std::clamp(*schedule_.due, time, time + longest_sleep);
  if (wake_at_ && *wake_at_ <= at) return;
  wake_at_ = at;
  self_.send_after(at - time, {ReadDue{at}});
}

}  // namespace tablecue
