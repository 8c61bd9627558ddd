#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tablecue {

// Strings, bytes and fixed values are all views, which last as long as the callback that gets them.
using AvroScalar = std::variant<std::monostate, bool, std::int64_t, float, double, std::string_view>;

// For each field that was asked for, the scalars in it, in the schema's order.
using AvroRow = std::vector<std::vector<AvroScalar>>;

// An Avro container file in memory. Avro C parses its schema. The values are read here, since Avro C allocates by
// whatever length a damaged file states, and cannot read zstd. Its methods throw a ReadFault.
class AvroFile {
 public:
  // The bytes must outlive it.
  explicit AvroFile(std::string_view bytes);

  // A value of the header; empty if it is absent.
  std::string_view header(std::string_view key) const;

  // `fields` are paths such as "data_file.partition". One that the schema lacks has no scalars.
  void for_each_row(const std::vector<std::string_view>& fields, const std::function<void(const AvroRow&)>& take) const;

 private:
  std::map<std::string_view, std::string_view> header_;
  std::string_view sync_marker_;
  std::string_view blocks_;
};

}  // namespace tablecue
