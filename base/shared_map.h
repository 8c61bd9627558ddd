#pragma once

#include <atomic>
#include <map>
#include <memory>

namespace tablecue {

// A map whose copies share their items. One that is changed takes a copy of its own first, unless it was never copied.
template <class Key, class Value>
class SharedMap {
 public:
  using Map = std::map<Key, Value>;

  SharedMap() = default;
  SharedMap(std::initializer_list<typename Map::value_type> items) { edit() = items; }
  SharedMap(const SharedMap& other) : items_(other.items_) {
    if (items_) items_->is_shared = true;
  }
  SharedMap(SharedMap&&) noexcept = default;
  SharedMap& operator=(SharedMap other) noexcept {
    items_ = std::move(other.items_);
    return *this;
  }
  ~SharedMap() = default;

  Map& edit() {
    if (!items_ || items_->is_shared) items_ = std::make_shared<Items>(map());
    return items_->map;
  }

  auto begin() const { return map().begin(); }
  auto end() const { return map().end(); }
  auto find(const Key& key) const { return map().find(key); }
  const Value& at(const Key& key) const { return map().at(key); }
  bool contains(const Key& key) const { return map().contains(key); }
  std::size_t size() const { return map().size(); }
  bool empty() const { return map().empty(); }

 private:
  struct Items {
    explicit Items(Map copy) : map(std::move(copy)) {}
    Map map;
    std::atomic<bool> is_shared{};
  };

  const Map& map() const {
    static const Map none;
    return items_ ? items_->map : none;
  }

  std::shared_ptr<Items> items_;
};

}  // namespace tablecue
