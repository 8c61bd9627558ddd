#pragma once

#include "app/simulate/memory_journal.h"
#include "storage/records/keys.h"
#include "storage/replica/replica.h"
#include "tests/simulation/faults.h"

namespace tablecue::simulation {

// A node's disk, which keeps for certain only what has been synced.
class MemoryStore final : public LocalStore {
 public:
  std::function<void()> before_write{};
  std::function<void()> after_write{};

  explicit MemoryStore(MemoryDisk& disk) : disk_(disk) {}

  const Reader& reader() const override { return disk_; }
  JournalMark mark() const override { return {.sequence = disk_.sequence, .moment = disk_.moment}; }
  void sync() override { unsynced_.clear(); }
  std::string set_aside() override { return "aside"; }
  std::optional<std::string> restore_note() const override { return std::nullopt; }
  void clear_restore_note() override {}

  void write(std::span<const Batch> batches, const Batch& last, Sequence sequence, Moment moment) override {
    before_write();
    Undo& undo = unsynced_.emplace_back(Undo{.mark = mark()});
    const auto apply = [&](const Batch& batch) {
      for (const auto& [key, value] : batch.writes) undo.writes.push_back({key, exchange(key, value)});
    };
    std::ranges::for_each(batches, apply);
    apply(last);
    set_mark({.sequence = sequence, .moment = moment});
    after_write();
  }

  // Returns how many writes are lost.
  std::size_t lose_power(Dice& dice) {
    const std::size_t lost = dice.below(unsynced_.size() + 1);
    for (std::size_t left = lost; left > 0; --left, unsynced_.pop_back()) {
      const auto& [writes, mark] = unsynced_.back();
      for (auto write = writes.rbegin(); write != writes.rend(); ++write) exchange(write->key, write->value);
      set_mark(mark);
    }
    sync();
    return lost;
  }

  // A new data directory.
  void format(const std::string& secret) {
    disk_.keys.clear();
    digest_ = 0;
    set_mark({});
    exchange(keys::secret(), secret);
    sync();
  }

  ReplicaPosition position() const { return decode<ReplicaPosition>(disk_.get(position_key_).value_or("")); }
  // Of all records but that.
  std::size_t digest() const { return digest_; }

 private:
  struct Undo {
    std::vector<Batch::Write> writes{};
    JournalMark mark{};
  };

  std::optional<std::string> exchange(const std::string& key, const std::optional<std::string>& value) {
    auto before = disk_.get(key);
    if (key != position_key_) digest_ += hash_of(key, value) - hash_of(key, before);
    disk_.keys.erase(key);
    if (value) disk_.keys.emplace(key, *value);
    return before;
  }

  static std::size_t hash_of(const std::string& key, const std::optional<std::string>& value) {
    return value ? std::hash<std::string>{}(key + *value) : 0;
  }

  void set_mark(const JournalMark& mark) {
    disk_.sequence = mark.sequence;
    disk_.moment = mark.moment;
  }

  MemoryDisk& disk_;
  std::string position_key_{keys::meta("replica")};
  std::vector<Undo> unsynced_;
  std::size_t digest_{};
};

}  // namespace tablecue::simulation
