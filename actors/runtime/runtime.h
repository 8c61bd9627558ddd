#pragma once

#include <memory>
#include <mutex>

#include "actors/runtime/log_reads.h"
#include "actors/runtime/protocols.h"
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

  // For one who sends to every trigger: may wait until few have mail, which bounds the memory that it takes.
  virtual void catch_up() {}
};

// What all actors share.
struct Context {
  Journal& journal;
  const Clock& clock;
  std::string instance{};
  std::string secret{};  // For callback tokens.

  // Held while a request or a look is sent to several tables. Every table then gets the two in the same order, so a
  // look sees all of a request or none of it.
  std::mutex fan_out{};

  LogReads* reads{};  // Needed only if a table is readable.

  // Neither may wait. The first sees each step of each trigger, on that actor's thread, before it is durable.
  std::function<void(const Step&)> on_step{};
  std::function<void()> on_alerts{};  // New ones are durable.
};

}  // namespace tablecue
