#pragma once

// The actions of a Delta log, from its JSON and Parquet files. All of it throws a ReadFault at damage.

#include <functional>
#include <string>
#include <string_view>

#include "connectors/formats/json.h"
#include "connectors/formats/parquet/parquet.h"
#include "rules/definition/spec.h"
#include "rules/table/notice.h"

namespace tablecue {

struct DeltaMetadata {
  std::string id{};   // In lower case.
  TextMap columns{};  // Each partition column's physical name to its logical one.
};

struct DeltaProtocol {
  std::int64_t reader_version{};
  std::vector<std::string> reader_features{};

  bool is_catalog_managed() const;
  // Why such a table is not read; empty if it is.
  std::string refusal(bool has_its_catalog) const;
};

// An add or a remove.
struct DeltaFile {
  std::string_view path{};
  std::uint64_t hash{};                    // Of the path and the deletion vector, which together name a file.
  std::optional<std::string> partition{};  // A partition_key, by physical names. A remove may have none.
  bool is_added{};
  bool changes_rows{};
};

using DeltaFileVisitor = std::function<void(const DeltaFile&)>;

// What one file of the log says, apart from its adds and removes.
struct DeltaActions {
  struct Sidecar {
    std::string name{};
    std::uint64_t size{};
  };

  bool data_change{};
  bool removes_files{};
  std::string operation{};
  std::optional<WallTime> timestamp{};
  std::optional<DeltaMetadata> metadata{};
  std::optional<DeltaProtocol> protocol{};
  std::vector<Sidecar> sidecars{};
};

// Takes a commit or a checkpoint in JSON piece by piece, and holds one line at a time. The visitor may be empty.
class DeltaJsonParser {
 public:
  explicit DeltaJsonParser(DeltaFileVisitor visit = {}) : visit_(std::move(visit)) {}

  void feed(std::string_view piece);
  DeltaActions finish();

 private:
  void take_line();
  void take_file(Json action, bool is_added);

  DeltaFileVisitor visit_;
  JsonParser json_;
  std::string line_;
  std::size_t line_number_{};
  bool has_action_{};
  DeltaActions actions_;
};

// The metadata and the protocol in a version's checksum file, N.crc, as far as its writer put them there.
DeltaActions parse_delta_checksum(std::string_view bytes);

// With a visitor, it reads only the adds and the sidecars; without one, only the metadata and the protocol.
DeltaActions parse_delta_parquet(const ParquetFile& file, const DeltaFileVisitor& visit);

}  // namespace tablecue
