#include "bench/poller.h"

#include <array>

#include <sys/epoll.h>
#include <sys/timerfd.h>

namespace tablecue::bench {

Poller::Poller()
    : epoll_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      timer_(checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "timerfd_create")) {
  watch(timer_.get(), [] {});  // Arming it again clears it.
}

void Poller::watch(int descriptor, std::function<void()> on_ready) {
  if (std::ssize(handlers_) <= descriptor) handlers_.resize(descriptor + 1);
  handlers_[descriptor] = std::move(on_ready);
  control(EPOLL_CTL_ADD, descriptor, EPOLLIN);
}

void Poller::watch_writes(int descriptor, bool wanted) {
  control(EPOLL_CTL_MOD, descriptor, wanted ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

void Poller::turn(Time deadline) {
  throw_if_interrupted();
  if (std::exchange(armed_for_, deadline) != deadline) {
    const auto nanos = std::chrono::nanoseconds(deadline.time_since_epoch()).count();
    const itimerspec when{.it_interval = {}, .it_value = {nanos / std::nano::den, nanos % std::nano::den}};
    checked(timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &when, nullptr), "timerfd_settime");
  }
  std::array<epoll_event, 256> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), -1);
  if (count < 0 && errno != EINTR) checked(count, "epoll_wait");
  for (int index = 0; index < count; ++index) {
    const auto handler = handlers_[events[index].data.fd];  // A copy, since it may call `watch`.
    handler();
  }
}

void Poller::run_for(Span span) {
  for (const Time end = now() + span; now() < end;) turn(end);
}

void Poller::control(int operation, int descriptor, std::uint32_t events) {
  epoll_event event{.events = events, .data = {.fd = descriptor}};
  checked(epoll_ctl(epoll_.get(), operation, descriptor, &event), "epoll_ctl");
}

}  // namespace tablecue::bench
