#pragma once

#include <functional>
#include <memory>

#include "base/time.h"

namespace tablecue {

// Keeps something pending. Once it is destroyed or replaced, its callback is never called; the callback itself may
// do that. It must not outlive what gave it out.
using Pending = std::shared_ptr<void>;

// An Asio io_context behind a plain header. All but `post` belongs to the thread that calls `run`.
class EventLoop {
 public:
  enum class Ready { to_read, to_write };

  EventLoop();
  ~EventLoop();

  // Returns after `stop`.
  void run();
  void stop();

  // Safe from any thread. Tasks run in the order posted.
  void post(std::function<void()> task);

  [[nodiscard]] Pending after(Duration delay, std::function<void()> task);
  // For slow tasks: they run in order, and all other work that is ready comes between two of them.
  [[nodiscard]] Pending in_turn(std::function<void()> task);

  // Calls back for as long as the descriptor is ready. One watch to a descriptor, ended before that is closed.
  [[nodiscard]] Pending watch(int descriptor, std::initializer_list<Ready> wanted, std::function<void(Ready)> on_ready);

 private:
  struct Context;
  std::unique_ptr<Context> context_;
};

}  // namespace tablecue
