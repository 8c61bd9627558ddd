#pragma once

#include <deque>

#include "connectors/formats/delta_commit.h"
#include "connectors/stores/store.h"

namespace tablecue {

struct CommitFile {
  std::int64_t version{};
  StoredFile file{};
};

// The folder _delta_log of one table. Its methods throw a ReadFault.
class DeltaLog {
 public:
  struct Page {
    std::deque<CommitFile> commits{};  // Oldest first; empty only if there are no more.
    bool has_more{};
  };

  struct Content {
    DeltaCommit commit{};
    std::string digest{};  // The same for a copy of the file.
  };

  DeltaLog(Store& store, std::stop_token stop) : store_(store), stop_(std::move(stop)) {}

  Page list_from(std::int64_t version);

  // The newest version, in a number of requests that grows with the logarithm of the log's length.
  std::int64_t newest(const Page& known);

  Content read(const CommitFile& commit);

  // What a version's checksum file says of the table; null if it is absent or of no use.
  std::optional<DeltaMetadata> metadata_at(std::int64_t version);

 private:
  Store& store_;
  std::stop_token stop_;
};

}  // namespace tablecue
