#pragma once

// A node's part in a scheduler whose journal is in PostgreSQL: it follows, and at some point it may lead.

#include <stop_token>

#include "app/cluster/lease_keeper.h"
#include "http/api/cluster_status.h"
#include "rules/definition/spec.h"
#include "storage/log/group_journal.h"

namespace tablecue {

class Member final : public Log {
 public:
  // `on_deposed` must end the process or replace it, soon: threads that need the lease wait for that.
  Member(const Config& config, DataDirectory& directory, Database& database,
         std::function<void(const std::string& cause)> on_deposed);
  ~Member() override;

  // Returns true once it leads, or false if it is stopped. With `refuses_mistakes`, a wrong set-up that the first
  // answer of the database shows is thrown as a LogError. Any other is waited out.
  bool follow(bool refuses_mistakes, const std::stop_token& stop);

  // The rest is for the leader.
  void append(std::span<const Batch> batches, Sequence sequence, Moment moment) override;
  void barrier() override;

  // See DataDirectory::restore_note.
  std::optional<std::string> restore_note() const;
  void clear_restore_note();

  // Takes snapshots and the reports of other nodes, until it is stopped.
  void keep_house(const std::function<void(const CommandReport&)>& on_report, const std::stop_token& stop);

  // These are safe from any thread.
  void release_lease() { lease_.release(); }
  ClusterStatus status() const;
  const std::string& node() const { return node_; }

 private:
  bool may_take_lease(const Replica::Progress& progress) const;
  bool take_lease();
  void note_answer(const Replica::Progress& progress);
  void note_error(const LogError& error);
  // Until it has an answer. If that is false, it never returns.
  void insist(const std::function<bool()>& call);

  JournalSpec spec_;
  std::string instance_;
  std::string data_dir_;
  std::string node_;
  std::unique_ptr<LocalStore> store_;
  Replica replica_;
  std::unique_ptr<SharedLog> log_;
  std::string restore_note_;
  Duration answering_since_{Duration::max()};

  mutable std::mutex mutex_;
  ClusterStatus status_;

  LeaseKeeper lease_;
};

}  // namespace tablecue
