#pragma once

#include <memory>
#include <string>

namespace tablecue {

// An optional whose value lives on the heap, for a large part that most of its many owners lack.
template <class T>
class Boxed {
 public:
  Boxed() = default;
  Boxed(T value) : value_(std::make_unique<T>(std::move(value))) {}  // NOLINT(google-explicit-constructor)
  Boxed(const Boxed& other) : value_(other ? std::make_unique<T>(*other) : nullptr) {}
  Boxed(Boxed&&) noexcept = default;
  Boxed& operator=(Boxed other) noexcept {
    value_ = std::move(other.value_);
    return *this;
  }
  ~Boxed() = default;

  bool has_value() const { return value_ != nullptr; }
  explicit operator bool() const { return has_value(); }
  void reset() { value_.reset(); }
  T& emplace() { return *(value_ = std::make_unique<T>()); }

  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return value_.get(); }
  const T* operator->() const { return value_.get(); }

 private:
  std::unique_ptr<T> value_;
};

// A part that most of its many owners leave at its default, which then takes one pointer.
template <class T>
class Rare {
 public:
  const T& operator*() const {
    static const T usual;
    return value_ ? *value_ : usual;
  }
  const T* operator->() const { return &**this; }
  T& edit() { return value_ ? *value_ : value_.emplace(); }

  bool operator==(const Rare& other) const { return **this == *other; }

 private:
  Boxed<T> value_;
};

// The fields of a stored record that a later release has added. They are written back as they were read.
using UnknownFields = Boxed<std::string>;

}  // namespace tablecue
