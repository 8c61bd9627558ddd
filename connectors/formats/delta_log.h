#pragma once

#include <deque>

#include "connectors/formats/delta_actions.h"
#include "connectors/stores/store.h"

namespace tablecue {

// The parts of one checkpoint, all there.
using Checkpoint = std::vector<StoredFile>;

// The files of one version. It has a commit, or a checkpoint, or both.
struct LogVersion {
  std::int64_t version{};
  std::optional<StoredFile> commit{};
  std::vector<Checkpoint> checkpoints{};
  bool has_checksum{};

  const StoredFile& file() const { return commit ? *commit : checkpoints.front().front(); }
};

// The folder _delta_log of one table. Its methods throw a ReadFault.
class DeltaLog {
 public:
  // Versions from one on, oldest first, as far as they have been listed.
  struct Versions {
    std::deque<LogVersion> listed{};
    std::optional<ListQuery> next{};
    std::vector<StoredFile> split{};  // Of a version that the next page may go on with.
  };

  struct Content {
    DeltaActions actions{};
    std::string digest{};  // The same for a copy of the file.
  };

  DeltaLog(Store& store, std::stop_token stop) : store_(store), stop_(std::move(stop)) {}

  static Versions from(std::int64_t version);
  // The first that is left of them, which may take a listing; null at the log's end.
  const LogVersion* first_of(Versions& versions);

  // The newest version, in a number of requests that grows with the logarithm of the log's length.
  std::int64_t newest(Versions known);
  std::optional<LogVersion> first_checkpoint(Versions versions);

  // Visits `version` and those before it, until one is missing or the visitor returns false.
  void walk_back(std::int64_t version, const std::function<bool(const LogVersion&)>& visit);

  Content read_json(const StoredFile& file, const DeltaFileVisitor& visit = {});
  // As parse_delta_parquet, for all its parts and sidecars.
  DeltaActions read_checkpoint(const Checkpoint& checkpoint, const DeltaFileVisitor& visit = {});
  // Empty if it is of no use.
  DeltaActions read_checksum(std::int64_t version);

  bool has_file(const std::string& name);
  bool may_be_half_written(const StoredFile& file) const { return tablecue::may_be_half_written(store_, file); }

 private:
  DeltaActions read_parquet(const std::string& name, std::uint64_t size, const DeltaFileVisitor& visit);
  // For a file that only saves work: null if it is absent, forbidden or too long.
  std::optional<std::string> get_if_any(const std::string& name);

  Store& store_;
  std::stop_token stop_;
};

}  // namespace tablecue
