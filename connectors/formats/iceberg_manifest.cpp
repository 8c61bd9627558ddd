#include "connectors/formats/iceberg_manifest.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/formats/avro.h"
#include "connectors/formats/json.h"
#include "connectors/formats/partitions.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

namespace chrono = std::chrono;

constexpr std::size_t max_manifests = 1'000'000;
constexpr std::size_t max_address_bytes = 4096;
constexpr std::size_t max_decimal_digits = 38;
constexpr std::size_t uuid_bytes = 16;

struct PartitionField {
  std::string name{};
  // A transform in time, or "void"; else the Iceberg type of the values.
  std::string kind{};
};

template <class Type>
std::optional<Type> only(const std::vector<AvroScalar>& scalars) {
  if (scalars.size() != 1 || !std::holds_alternative<Type>(scalars[0])) return std::nullopt;
  return std::get<Type>(scalars[0]);
}

void collect_types(Json structure, std::map<std::int64_t, std::string>& types) {
  for (const Json field : structure["fields"].items()) {
    types[field["id"].integer().value_or(-1)] = field["type"].string();
    collect_types(field["type"], types);
  }
}

std::vector<PartitionField> partition_fields(const AvroFile& file) {
  JsonParser parser;
  std::map<std::int64_t, std::string> types;
  if (!file.header("schema").empty()) collect_types(parse_object(parser, file.header("schema")), types);
  const Json spec = parse_object(parser, fmt::format(R"({{"spec":{}}})", file.header("partition-spec")))["spec"];
  std::vector<PartitionField> fields;
  for (const Json field : (spec.is_array() ? spec : spec["fields"]).items()) {
    const std::string transform = ascii_lower(field["transform"].string());
    const bool keeps_type = transform == "identity" || transform.starts_with("truncate");
    fields.push_back({.name = std::string(field["name"].string()),
                      .kind = keeps_type ? types[field["source-id"].integer().value_or(-1)] : transform});
  }
  return fields;
}

// `count` units after 1970 began; null outside the years 1 to 9999.
std::optional<WallTime> time_after(std::int64_t count, Duration unit) {
  constexpr WallTime first = chrono::sys_days{chrono::year{1} / 1 / 1};
  constexpr WallTime last = chrono::sys_days{chrono::year{9999} / 12 / 31};
  if (count < first.time_since_epoch() / unit || count > last.time_since_epoch() / unit) return std::nullopt;
  return WallTime{count * unit};
}

std::string number_text(std::int64_t number, std::string_view kind) {
  constexpr std::int64_t epoch_year = 1970;
  if (kind == "year" && time_after(number, chrono::years(1))) return fmt::format("{:04}", epoch_year + number);
  if (kind == "month" && time_after(number, chrono::months(1))) {
    const std::int64_t months = (epoch_year * 12) + number;
    return fmt::format("{:04}-{:02}", months / 12, (months % 12) + 1);
  }
  if (const auto day = time_after(number, chrono::days(1)); day && (kind == "day" || kind == "date")) {
    return format_time(*day).substr(0, std::string_view("2026-01-01").size());
  }
  if (const auto hour = time_after(number, chrono::hours(1)); hour && kind == "hour") {
    std::string text = format_time(*hour).substr(0, std::string_view("2026-01-01T05").size());
    std::ranges::replace(text, 'T', '-');
    return text;
  }
  const auto time = time_after(kind.ends_with("_ns") ? number / 1000 : number, Duration(1));
  return time && kind.starts_with("timestamp") ? format_time(*time) : std::to_string(number);
}

// `bytes` is a big-endian two's complement number, and `kind` is "decimal(PRECISION, SCALE)".
std::string decimal_text(std::string_view bytes, std::string_view kind) {
  kind = kind.substr(kind.find(',') + 1);
  const auto scale = static_cast<std::size_t>(to_number(trimmed(kind.substr(0, kind.find(')')))).value_or(-1));
  if (bytes.empty() || bytes.size() > sizeof(__uint128_t) || scale > max_decimal_digits) {
    throw ReadFault::damaged("a decimal in it is not valid");
  }
  const bool negative = static_cast<std::int8_t>(bytes[0]) < 0;
  __uint128_t value = negative ? ~__uint128_t{0} : 0;
  for (const char byte : bytes) value = (value << 8) | static_cast<std::uint8_t>(byte);
  std::string digits = fmt::format("{:0{}}", negative ? 0 - value : value, scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return negative ? "-" + digits : digits;
}

std::string bytes_text(std::string_view bytes, std::string_view kind) {
  if (kind.starts_with("decimal")) return decimal_text(bytes, kind);
  const bool is_uuid = kind == "uuid" && bytes.size() == uuid_bytes;
  if (!is_uuid && kind != "binary" && !kind.starts_with("fixed")) return valid_utf8(bytes);
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (is_uuid && (at == 4 || at == 6 || at == 8 || at == 10)) text += '-';
    text += fmt::format("{:02x}", static_cast<std::uint8_t>(bytes[at]));
  }
  return text;
}

std::optional<std::string> value_text(const AvroScalar& value, std::string_view kind) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return number_text(*number, kind);
  if (const auto* bytes = std::get_if<std::string_view>(&value)) return bytes_text(*bytes, kind);
  if (const auto* flag = std::get_if<bool>(&value)) return fmt::format("{}", *flag);
  if (const auto* real = std::get_if<float>(&value)) return fmt::format("{}", *real);
  if (const auto* real = std::get_if<double>(&value)) return fmt::format("{}", *real);
  return std::nullopt;
}

}  // namespace

std::vector<ListedManifest> parse_manifest_list(std::string_view bytes) {
  std::vector<ListedManifest> manifests;
  AvroFile(bytes).for_each_row({"manifest_path", "added_snapshot_id"}, [&](const AvroRow& row) {
    const auto address = only<std::string_view>(row[0]);
    if (!address || address->empty() || address->size() > max_address_bytes)
      throw ReadFault::damaged("an entry has no valid manifest_path");
    if (manifests.size() == max_manifests)
      throw ReadFault::damaged(fmt::format("it lists over the limit of {} manifests", max_manifests));
    manifests.push_back({std::string(*address), only<std::int64_t>(row[1])});
  });
  return manifests;
}

void parse_manifest(std::string_view bytes, const std::function<void(const ManifestEntry&)>& visit) {
  using Status = ManifestEntry::Status;
  const AvroFile file(bytes);
  const std::vector<PartitionField> fields = partition_fields(file);
  const std::vector<std::string_view> wanted{"status",
                                             "snapshot_id",
                                             "data_file.partition",
                                             "data_file.file_path",
                                             "data_file.content_offset",
                                             "data_file.record_count"};
  file.for_each_row(wanted, [&](const AvroRow& row) {
    const std::int64_t status = only<std::int64_t>(row[0]).value_or(-1);
    if (status < 0 || status > static_cast<int>(Status::deleted) || row[2].size() != fields.size())
      throw ReadFault::damaged("an entry does not fit its partition spec");
    // Several deletion vectors share a file.
    const auto offset = only<std::int64_t>(row[4]);
    ManifestEntry entry{
        .status = static_cast<Status>(status),
        .snapshot = only<std::int64_t>(row[1]),
        .hash = hash_of_file(only<std::string_view>(row[3]).value_or(""), offset ? std::to_string(*offset) : ""),
        .has_rows = only<std::int64_t>(row[5]) != 0};
    for (std::size_t at = 0; at < fields.size(); ++at) {
      if (fields[at].kind != "void") entry.partition[fields[at].name] = value_text(row[2][at], fields[at].kind);
    }
    visit(entry);
  });
}

}  // namespace tablecue
