#pragma once

// Bounds the memory of requests in flight. For the server's thread only.

#include <cstddef>

namespace tablecue {

// Large requests share three quarters of the limit, so that a few slow ones cannot shut out the small ones. A request
// that is alone always fits.
class Budget {
 public:
  explicit Budget(std::size_t limit);

  // Replaces a request's charge of `held` bytes with a larger one. False, with nothing changed, if that does not fit.
  bool try_raise(std::size_t held, std::size_t wanted);

  void release(std::size_t held) { total_for(held) -= held; }

 private:
  std::size_t& total_for(std::size_t charge) { return charge > largest_small_ ? large_total_ : small_total_; }

  std::size_t limit_;
  std::size_t large_limit_;
  std::size_t largest_small_;
  std::size_t small_total_{};
  std::size_t large_total_{};
};

// What one connection's request holds of the budget.
class Charge {
 public:
  explicit Charge(Budget& budget) : budget_(budget) {}
  ~Charge() { release(); }
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;

  // Throws an unavailable Refusal if there is no room.
  void raise_to(std::size_t bytes);

  void release() {
    budget_.release(held_);
    held_ = 0;
  }

 private:
  Budget& budget_;
  std::size_t held_{};
};

}  // namespace tablecue
