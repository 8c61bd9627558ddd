#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tablecue {

// Strings and bytes are views, which last as long as the callback that gets them.
using ParquetScalar = std::variant<std::monostate, bool, std::int64_t, std::string_view>;

struct ParquetField {
  bool is_present{};  // False if it, or a group above it, is null, or the schema lacks it.
  // One for a plain value, a list's elements, or a map's keys and values in turn.
  std::vector<ParquetScalar> scalars{};
};

using ParquetRow = std::vector<ParquetField>;

// Exactly `length` bytes from `offset`; it throws otherwise.
using ReadBytes = std::function<std::string(std::uint64_t offset, std::size_t length)>;

// Reads what a Delta checkpoint needs of Parquet: booleans, signed integers and strings, and lists and maps of them.
// Damage, a feature that is not supported and a file past the limits in bounds.h all throw ReadFault::damaged. What
// `read` and `take` throw passes through.
class ParquetFile {
 public:
  // Reads the footer. It keeps the last MiB, so a file no larger than that costs one read in all.
  ParquetFile(std::uint64_t size, ReadBytes read);

  // `fields` are paths such as "add.partitionValues". Rows in which none is present are skipped. `take` returns false
  // to stop. The file decides each scalar's type, and how many a field has.
  void for_each_row(const std::vector<std::string_view>& fields,
                    const std::function<bool(const ParquetRow&)>& take) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tablecue
