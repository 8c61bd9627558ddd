#pragma once

#include <deque>
#include <map>

#include "actors/runtime/runtime.h"

namespace tablecue {

// Runs an actor only when it is told to, and its timers on the caller's monotonic time and wall clock.
class ManualRuntime final : public Runtime {
 public:
  ManualRuntime(const Duration& monotonic, const Clock& clock) : monotonic_(monotonic), clock_(clock) {}

  TableMailbox& spawn(std::unique_ptr<Actor<TableMessage>> actor) override { return add(std::move(actor)); }
  TriggerMailbox& spawn(std::unique_ptr<Actor<TriggerMessage>> actor) override { return add(std::move(actor)); }
  DispatcherMailbox& spawn(std::unique_ptr<Actor<DispatcherMessage>> actor) override { return add(std::move(actor)); }

  // How many actors have mail.
  std::size_t runnable() const { return runnable_.size(); }

  // Lets one of those take one message.
  void deliver(std::size_t index) {
    Cell* const cell = runnable_.at(index);
    runnable_.erase(runnable_.begin() + static_cast<std::ptrdiff_t>(index));
    cell->take_one();
  }

  std::optional<Duration> next_timer() const {
    if (timers_.empty() && ticks_.empty()) return std::nullopt;
    return std::min(timers_.empty() ? Duration::max() : timers_.begin()->first,
                    ticks_.empty() ? Duration::max() : monotonic_ + (ticks_.begin()->first - clock_.now().wall));
  }

  void send_due_timers() {
    while (!timers_.empty() && timers_.begin()->first <= monotonic_) timers_.extract(timers_.begin()).mapped()();
    while (!ticks_.empty() && ticks_.begin()->first <= clock_.now().wall) ticks_.extract(ticks_.begin()).mapped()();
  }

 private:
  struct Cell {
    virtual ~Cell() = default;
    virtual void take_one() = 0;
  };

  template <class Message>
  class ActorCell final : public Cell, public Mailbox<Message> {
   public:
    ActorCell(ManualRuntime& runtime, std::unique_ptr<Actor<Message>> actor)
        : runtime_(runtime), actor_(std::move(actor)) {}

    void send(Message message) override {
      if (mail_.empty()) runtime_.runnable_.push_back(this);
      mail_.push_back(std::move(message));
    }

    void prime(Message message) override { actor_->receive(std::move(message), *this); }

    void send_after(Duration delay, Message message) override {
      runtime_.timers_.emplace(runtime_.monotonic_ + delay, [this, message = std::move(message)] { send(message); });
    }

    void send_at(WallTime time, Message message) override {
      runtime_.ticks_.emplace(time, [this, message = std::move(message)] { send(message); });
    }

    void take_one() override {
      Message message = std::move(mail_.front());
      mail_.pop_front();
      if (!mail_.empty()) runtime_.runnable_.push_back(this);
      actor_->receive(std::move(message), *this);
    }

   private:
    ManualRuntime& runtime_;
    std::unique_ptr<Actor<Message>> actor_;
    std::deque<Message> mail_;
  };

  template <class Message>
  Mailbox<Message>& add(std::unique_ptr<Actor<Message>> actor) {
    auto cell = std::make_unique<ActorCell<Message>>(*this, std::move(actor));
    Mailbox<Message>& mailbox = *cell;
    cells_.push_back(std::move(cell));
    return mailbox;
  }

  const Duration& monotonic_;
  const Clock& clock_;
  std::vector<std::unique_ptr<Cell>> cells_;
  std::deque<Cell*> runnable_;
  std::multimap<Duration, std::function<void()>> timers_;
  std::multimap<WallTime, std::function<void()>> ticks_;
};

}  // namespace tablecue
