#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "connectors/targets/launcher.h"
#include "storage/records/journal.h"
#include "storage/replica/shared_log.h"

namespace tablecue {

// The commands that a follower was to start while it led. Only it has their files, so it follows them to their end and
// tells the leader. It starts none.
class LeftCommands {
 public:
  LeftCommands(std::string data_dir, const Reader& reader);

  // Call it often, whenever the records are up to date with that term.
  void look_after(SharedLog& log, const Term& term);

 private:
  void find_and_adopt();
  void remove_old_output() const;

  std::string data_dir_;
  const Reader& reader_;
  std::string files_id_;
  Duration next_look_{};
  Duration next_sweep_{};
  bool has_looked_{};
  std::set<AttemptId> open_;
  std::set<AttemptId> launched_;

  std::mutex mutex_;
  std::map<AttemptId, Outcome> outcomes_;

  std::unique_ptr<Launcher> launcher_;
};

}  // namespace tablecue
