// The Parquet files of a Delta checkpoint.

#include "connectors/formats/parquet/parquet.h"

#include <set>

#include "connectors/stores/fault.h"
#include "tests/fuzz/topics.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

bool check_parquet(std::string_view bytes) try {
  const std::vector<std::string_view> fields{
      "add.path",       "add.partitionValues",       "add.size",
      "add.dataChange", "add.deletionVector.offset", "metaData.partitionColumns"};
  const ParquetFile file(bytes.size(), [&](std::uint64_t offset, std::size_t length) {
    INVARIANT(offset <= bytes.size() && length <= bytes.size() - offset);
    return std::string(bytes.substr(offset, length));
  });
  file.for_each_row(fields, [&](const ParquetRow& row) {
    INVARIANT(row.size() == fields.size());
    bool has_any = false;
    for (const ParquetField& field : row) {
      has_any = has_any || field.is_present;
      INVARIANT(field.is_present || field.scalars.empty());
      for (const ParquetScalar& scalar : field.scalars) {
        // Copied, so that the sanitizer sees a view that dangles.
        if (const auto* text = std::get_if<std::string_view>(&scalar)) INVARIANT(std::string(*text) == *text);
      }
    }
    INVARIANT(has_any);
    return true;
  });
  return true;
} catch (const ReadFault& fault) {
  INVARIANT(fault.status() == Reading::Status::damaged && is_one_clean_line(fault.what()));
  return false;
}

}  // namespace

std::vector<FuzzTarget> parquet_targets() {
  // Sorted, so that a seed gives the same mutation everywhere.
  const std::set<std::filesystem::path> paths(
      std::filesystem::directory_iterator(source_path("tests/data/parquet/same-rows")), {});
  FuzzTarget target{"parquet", check_parquet};
  for (const auto& path : paths) target.corpus.push_back(read_file(path));
  return {target};
}

}  // namespace tablecue::testing
