#pragma once

// The partitions that a commit changes or a state holds, in bounded memory however many they are. A table remembers a
// digest of each partition's files, so that when commits are gone, two states still tell which partitions differ.

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "connectors/formats/read.h"
#include "connectors/stores/cursor.h"

namespace tablecue {

// A reading names or remembers about this many. More of one commit follow in further readings.
constexpr std::size_t max_reading_partitions = 10'000;

// Keys and hashes are stored, so neither ever changes.
std::string partition_key(const PartitionValues& values);
std::uint64_t hash_of_file(std::string_view path, std::string_view part);

// Files, added up by partition. It holds the lowest keys after a given one, as many as fit.
class PartitionSums {
 public:
  explicit PartitionSums(std::string after = {}) : after_(std::move(after)) {}

  // A file that goes is added with its hash negated.
  void add(const std::string& key, std::uint64_t hash, bool changes_rows);
  void clear() { *this = PartitionSums(after_); }

 private:
  friend class PartitionLedger;

  struct Sum {
    std::uint64_t digest{};
    bool changes_rows{};
  };

  std::string after_;
  std::optional<std::string> left_out_;  // The lowest key that did not fit.
  std::map<std::string, Sum> sums_;
  std::size_t bytes_{};
};

// Part of a cursor: whether the table's digests hold, and how far the partitions of one step have been given.
class PartitionLedger {
 public:
  enum class State { unknown, known, unreadable };

  enum class Use {
    name,     // The files are a commit's. Name the partitions whose rows they change,
    add,      // and add them to the digests too.
    replace,  // The files are all of a state. Make the digests theirs,
    compare   // and name the partitions that differ too. For both, the reading must have remembered none yet.
  };

  struct Source {
    Use use{};
    std::function<void(PartitionSums&)> collect{};  // Called again for what did not fit.
    std::function<PartitionValues(const PartitionValues&)> rename{};
    bool is_partitioned{};
  };

  static PartitionLedger from(const CursorFields& fields);
  void add_to(TextMap& fields) const;

  // What the table remembers, or will once the reading is stored.
  static std::uint64_t digest_of(const std::string& key, const ReadRequest& request, const Reading& reading);

  bool is_within(std::string_view step) const { return step_ == step && !after_.empty(); }
  bool is_within_a_step() const { return !after_.empty(); }

  // Goes on with `step` if it is within it, and otherwise begins it. The caller then collects the sums for `give`,
  // unless this returns null since they are at hand.
  PartitionSums* open(const std::string& step);

  // Gives as many partitions as fit to the commit and the reading, or nothing if it throws. True if that was all.
  bool give(const Source& source, const ReadRequest& request, Commit& commit, Reading& reading);

  // Opens the step, collects and gives. Null, with the cause in the commit, if the files cannot be read and another
  // try would not help.
  std::optional<bool> try_to_give(const std::string& step, const Source& source, const ReadRequest& request,
                                  Commit& commit, Reading& reading);

  State state{};

 private:
  std::string step_;
  std::string after_;
  std::optional<PartitionSums> sums_;
};

// Adds the commit to the reading, unless it is a rest that names nothing.
void add_commit(Reading& reading, Commit commit);

}  // namespace tablecue
