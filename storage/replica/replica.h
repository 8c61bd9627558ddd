#pragma once

// One node's copy of the shared journal. It has no thread and no clock, so the simulation plays it as it is.

#include <mutex>
#include <span>

#include "storage/records/journal.h"
#include "storage/records/records.h"
#include "storage/replica/shared_log.h"

namespace tablecue {

// The node's own disk.
class LocalStore {
 public:
  virtual ~LocalStore() = default;

  // Its iterators see one moment, and take the empty prefix too.
  virtual const Reader& reader() const = 0;
  virtual JournalMark mark() const = 0;
  // All at once. A power cut may lose the writes since the last sync, the newest first.
  virtual void write(std::span<const Batch> batches, const Batch& last, Sequence sequence, Moment moment) = 0;
  virtual void sync() = 0;
  // Keeps a copy of it all, and says where.
  virtual std::string set_aside() = 0;

  // See DataDirectory::restore_note.
  virtual std::optional<std::string> restore_note() const = 0;
  virtual void clear_restore_note() = 0;
};

// Each call may throw the log's LogError, and can then be made again. A StorageError is final.
class Replica {
 public:
  enum class Standing {
    behind,
    current,
    ahead,    // The log lacks what this copy has, as an empty one does. To take over puts it there.
    partial,  // It was being built from a log that is now empty, so only another node can lead.
  };
  struct Progress {
    LogStatus log{};
    Standing standing{};
  };

  explicit Replica(LocalStore& store);

  // Applies some rows, or builds the store anew from the snapshot.
  Progress follow(SharedLog& log);

  // Whether the store holds anything that a scheduler has done.
  bool has_history() const;

  // Once the lease is taken: catches up, and opens the term. False if the lease is lost, or it cannot lead.
  bool take_over(SharedLog& log, const Term& term);

  // As the leader. True once the group is committed and in the store; false if this node leads no longer. After a
  // LogError, the next call must have the same arguments.
  bool append(SharedLog& log, std::span<const Batch> batches, Sequence sequence, Moment moment);
  // The same, for a group without writes.
  bool barrier(SharedLog& log) const;

  // These two are safe from any thread.
  void write_snapshot(SharedLog& log) const;
  RowId last_row() const;

 private:
  void refuse_foreign_store() const;
  void note_lost_writes(SharedLog& log);
  bool apply_rows(SharedLog& log);
  void rebuild(SharedLog& log, const std::string& cluster);
  bool seed(SharedLog& log, const LogStatus& status, const Term& term);
  void move_to(ReplicaPosition position, std::span<const Batch> batches = {});

  LocalStore& store_;
  ReplicaPosition position_;
  mutable std::mutex mutex_;  // For changes to the position.
};

// Whether the records are a node's copy of a shared journal, and may so be behind it.
bool is_replica(const Reader& reader);
bool is_partial_replica(const Reader& reader);

// Makes them an embedded journal's.
Batch leave_cluster();

}  // namespace tablecue
