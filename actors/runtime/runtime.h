#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "actors/runtime/log_reads.h"
#include "actors/runtime/protocols.h"
#include "rules/chain/activity.h"
#include "storage/records/journal.h"

namespace tablecue {

template <class Message>
class Actor {
 public:
  virtual ~Actor() = default;

  // One message at a time. It must not wait, and an exception ends the process.
  virtual void receive(Message message, Mailbox<Message>& self) = 0;
};

// What runs the actors: CAF in the daemon, a seeded scheduler in the simulation.
class Runtime {
 public:
  virtual ~Runtime() = default;
  virtual TableMailbox& spawn(std::unique_ptr<Actor<TableMessage>> actor) = 0;
  virtual TriggerMailbox& spawn(std::unique_ptr<Actor<TriggerMessage>> actor) = 0;
  virtual DispatcherMailbox& spawn(std::unique_ptr<Actor<DispatcherMessage>> actor) = 0;
};

// Activity, for any thread.
class SharedActivity {
 public:
  // Those to several tables, until all have them. One may yet bring work to any job.
  std::atomic<std::size_t> spread_requests{};

  bool is_at_rest(JobId job) const {
    if (spread_requests > 0) return false;
    const std::lock_guard lock(mutex_);
    return activity_.is_at_rest(job);
  }
  void set_upstream(JobId job, const Neighbours& neighbours) {
    const std::lock_guard lock(mutex_);
    activity_.set_upstream(job, neighbours);
  }
  void add(JobId job, int reasons) {
    const std::lock_guard lock(mutex_);
    activity_.add(job, reasons);
  }

 private:
  mutable std::mutex mutex_;
  Activity activity_;
};

// What all actors share.
struct Context {
  Journal& journal;
  const Clock& clock;
  Surroundings daemon{};
  SharedActivity activity{};
  // Held while a request or a refresh is sent to several tables. Every table then gets the two in the same order, so
  // the views hold all of a request or none of it.
  std::mutex fan_out{};

  // The scheduler sets these two.
  DispatcherMailbox* dispatcher{};
  std::function<TableMailbox&(const TableName&)> table_named{};

  // While more are awake, each that can goes to sleep after its message: see rules/trigger/sleep.h.
  std::size_t max_awake_triggers{4000};
  std::atomic<std::size_t> awake_triggers{};

  LogReads* reads{};  // Needed only if a table is readable.

  // Neither may wait. The first sees each step of each trigger, on that actor's thread, before it is durable.
  std::function<void(const Step&)> on_step{};
  std::function<void()> on_alerts{};  // New ones are durable.
};

}  // namespace tablecue
