#include "connectors/client/event_loop.h"

#include <deque>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace tablecue {
namespace {

namespace asio = boost::asio;

// A longer delay would overflow the clock's nanoseconds.
constexpr Duration longest_delay = std::chrono::years(100);

struct Watch {
  asio::posix::stream_descriptor descriptor;
  std::function<void(EventLoop::Ready)> on_ready;

  Watch(asio::io_context& io, int watched, std::function<void(EventLoop::Ready)> callback)
      : descriptor(io, watched), on_ready(std::move(callback)) {}
  ~Watch() { descriptor.release(); }
};

void await(const std::shared_ptr<Watch>& watch, EventLoop::Ready wanted) {
  using Descriptor = asio::posix::stream_descriptor;
  const auto kind = wanted == EventLoop::Ready::to_read ? Descriptor::wait_read : Descriptor::wait_write;
  watch->descriptor.async_wait(kind, [weak = std::weak_ptr(watch), wanted](boost::system::error_code) {
    if (weak.expired()) return;
    // A copy, and no owner: the callback may end this watch and start another on the same descriptor.
    const auto on_ready = weak.lock()->on_ready;
    on_ready(wanted);
    if (const auto alive = weak.lock()) await(alive, wanted);
  });
}

}  // namespace

struct EventLoop::Context {
  asio::io_context io{1};
  asio::executor_work_guard<asio::io_context::executor_type> work{io.get_executor()};
  // Makes Asio open its own descriptors here, and not in the middle of a later shortage.
  asio::steady_timer first_timer{io};
  std::deque<std::weak_ptr<std::function<void()>>> turns;

  void post_turn() {
    asio::post(io, [this] {
      if (const auto task = turns.front().lock()) (*task)();
      turns.pop_front();
      if (!turns.empty()) post_turn();
    });
  }
};

EventLoop::EventLoop() : context_(std::make_unique<Context>()) {}

EventLoop::~EventLoop() = default;

void EventLoop::run() { context_->io.run(); }

void EventLoop::stop() { context_->io.stop(); }

void EventLoop::post(std::function<void()> task) { asio::post(context_->io, std::move(task)); }

Pending EventLoop::after(Duration delay, std::function<void()> task) {
  auto timer = std::make_shared<asio::steady_timer>(context_->io, std::min(delay, longest_delay));
  timer->async_wait([weak = std::weak_ptr(timer), task = std::move(task)](boost::system::error_code) {
    if (!weak.expired()) task();
  });
  return timer;
}

Pending EventLoop::in_turn(std::function<void()> task) {
  auto pending = std::make_shared<std::function<void()>>(std::move(task));
  context_->turns.push_back(pending);
  if (context_->turns.size() == 1) context_->post_turn();
  return pending;
}

Pending EventLoop::watch(int descriptor, std::initializer_list<Ready> wanted, std::function<void(Ready)> on_ready) {
  auto watch = std::make_shared<Watch>(context_->io, descriptor, std::move(on_ready));
  for (const Ready kind : wanted) await(watch, kind);
  return watch;
}

}  // namespace tablecue
