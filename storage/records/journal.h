#pragma once

// The one way to the disk. Whatever stands behind it keeps the order in which batches are handed in, so that what
// survives a crash is a prefix of them.

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/names.h"

namespace tablecue {

// The data directory is damaged or unusable. The message says what to do.
class StorageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Written whole or not at all.
struct Batch {
  struct Write {
    std::string key{};
    std::optional<std::string> value{};  // Null erases.
  };

  std::vector<Write> writes{};

  void put(std::string key, std::string value) { writes.push_back({std::move(key), std::move(value)}); }
  void erase(std::string key) { writes.push_back({std::move(key), std::nullopt}); }
};

// Walks the keys that start with one prefix. A move returns false when it leaves them.
class KeyIterator {
 public:
  virtual ~KeyIterator() = default;

  virtual bool seek_at_or_after(std::string_view key) = 0;
  virtual bool seek_at_or_before(std::string_view key) = 0;
  virtual bool next() = 0;
  virtual bool previous() = 0;

  // Valid until the next move.
  virtual std::string_view key() const = 0;
  virtual std::string_view value() const = 0;
};

// Sees what is durable, from any thread. Throws a StorageError on damage.
class Reader {
 public:
  virtual ~Reader() = default;

  virtual std::optional<std::string> get(const std::string& key) const = 0;
  virtual std::unique_ptr<KeyIterator> iterate(const std::string& prefix) const = 0;
};

// Safe from any thread, and no call waits for a sync.
class Journal {
 public:
  virtual ~Journal() = default;

  // `on_durable`, if any, is called once this batch and all before it are synced, so an empty batch is a barrier.
  // The calls come one at a time, in order. A batch that cannot be written ends the process.
  virtual void submit(Batch batch, std::function<void()> on_durable) = 0;

  // Sees batches that are handed in but not yet durable. Only for keys that are keys::is_read_back.
  virtual std::optional<std::string> get_latest(const std::string& key) const = 0;

  virtual const Reader& durable() const = 0;

  // Above every sequence in any durable batch.
  virtual Sequence next_sequence() = 0;
};

}  // namespace tablecue
