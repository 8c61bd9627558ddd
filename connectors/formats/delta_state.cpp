#include "connectors/formats/delta_state.h"

#include <set>
#include <unordered_set>

#include "connectors/stores/fault.h"

namespace tablecue {

DeltaDescription describe_version(DeltaLog& log, std::int64_t version) {
  DeltaDescription found;
  const auto is_whole = [&] { return found.metadata && found.protocol; };
  // Returns whether the file could be read.
  const auto take = [&](const auto& read) {
    try {
      DeltaActions actions = read();
      if (!found.metadata) found.metadata = std::move(actions.metadata);
      if (!found.protocol) found.protocol = std::move(actions.protocol);
      return true;
    } catch (const ReadFault& fault) {
      if (fault.status() == Reading::Status::failing) throw;
      found.damage = fault.what();
      return false;
    }
  };
  log.walk_back(version, [&](const LogVersion& at) {
    if (at.has_checksum) take([&] { return log.read_checksum(at.version); });
    for (const Checkpoint& checkpoint : at.checkpoints) {
      if (is_whole() || take([&] { return log.read_checkpoint(checkpoint); })) return false;
    }
    if (!is_whole() && at.commit) take([&] { return log.read_json(*at.commit).actions; });
    return !is_whole();
  });
  return found;
}

void visit_files_at(DeltaLog& log, std::int64_t version, const std::function<void()>& start_again,
                    const DeltaFileVisitor& visit) {
  std::set<std::string> damaged;
  ReadFault cause =
      ReadFault::damaged(fmt::format("the log has neither a checkpoint nor all its commits up to version {}", version));
  for (bool is_whole = version < 0; !is_whole;) {
    // Going back, the first action on a file is its last.
    std::unordered_set<std::uint64_t> decided;
    const std::size_t damaged_before = damaged.size();
    log.walk_back(version, [&](const LogVersion& at) {
      for (const Checkpoint& checkpoint : at.checkpoints) {
        if (damaged.contains(checkpoint.front().name)) continue;
        try {
          log.read_checkpoint(checkpoint, [&](const DeltaFile& file) {
            if (!decided.contains(file.hash)) visit(file);
          });
          is_whole = true;
        } catch (const ReadFault& fault) {
          if (fault.status() == Reading::Status::failing) throw;
          damaged.insert(checkpoint.front().name);
          cause = log.may_be_half_written(checkpoint.back()) ? ReadFault::failing(fault.what()) : fault;
        }
        return false;
      }
      if (!at.commit) return false;
      // Within a commit, an add outlasts a remove of the same file.
      std::vector<std::uint64_t> removed;
      log.read_json(*at.commit, [&](const DeltaFile& file) {
        if (!file.is_added) return removed.push_back(file.hash);
        if (decided.insert(file.hash).second) visit(file);
      });
      decided.insert(removed.begin(), removed.end());
      is_whole = at.version == 0;
      return true;
    });
    if (is_whole) return;
    if (damaged.size() == damaged_before) throw ReadFault(cause);
    start_again();
  }
}

}  // namespace tablecue
