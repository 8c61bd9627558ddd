#pragma once

#include <concepts>
#include <memory>

namespace tablecue {

// A constant that many owners share. Two of these are equal if their values are.
template <class T>
struct Shared : std::shared_ptr<const T> {
  using std::shared_ptr<const T>::shared_ptr;
  Shared(std::shared_ptr<const T> value) : std::shared_ptr<const T>(std::move(value)) {}  // NOLINT(*-explicit-*)

  template <std::same_as<Shared> Other>
  bool operator==(const Other& other) const {
    return this->get() == other.get() || (*this && other && **this == *other);
  }
};

}  // namespace tablecue
