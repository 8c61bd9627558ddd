#pragma once

// The scheduler at work. A node with the embedded journal is always one, and a node that shares its journal becomes one
// when it takes the lease.

#include <memory>
#include <stop_token>

#include "app/cluster/member.h"
#include "app/config/load.h"
#include "app/daemon/node_store.h"
#include "app/daemon/security.h"
#include "http/api/auth.h"
#include "http/server/server.h"
#include "storage/store/database.h"

namespace tablecue {

// What a node has before it leads. All of it outlives the leader.
struct Node {
  const ConfigSource& source;
  const ServeOptions& options;
  Secrets& secrets;
  Authority& authority;
  Server& server;
  NodeStore& store;
  DataDirectory& directory;
  Database& database;
  Member* member{};  // Null with the embedded journal.
  WallTime started_at{};
};

class Leader {
 public:
  virtual ~Leader() = default;

  // A Handler.
  virtual void handle(Request request, Respond respond) = 0;

  // These return at once.
  virtual void reload_on_signal() = 0;
  virtual void take_report(const CommandReport& report) = 0;
  virtual void cut_background_work_short() = 0;

  // Starts no more commands, and waits that long for those that run. Returns how many still do.
  virtual std::size_t drain(Duration longest, const std::stop_token& stop) = 0;
};

// Returns once the jobs are under way. `config` may be only the settings: see Secrets::load_for_start.
std::unique_ptr<Leader> start_leader(const Node& node, Config config);

}  // namespace tablecue
