#include "connectors/formats/delta_log.h"

#include <limits>

#include "base/text.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr auto log_folder = "_delta_log/";
constexpr std::size_t version_digits = 20;
constexpr std::size_t part_digits = 10;
constexpr std::size_t uuid_length = 36;
constexpr std::size_t piece_bytes = std::size_t{4} << 20;
constexpr std::size_t max_hint_file_bytes = std::size_t{4} << 20;
constexpr std::int64_t highest_version = std::numeric_limits<std::int64_t>::max() - 1;
// A file that is written in place can look whole between two lines, so it is left alone for this long first.
constexpr Duration local_quiet = std::chrono::milliseconds(100);

std::optional<std::int64_t> version_of(std::string_view name) {
  if (name.find_first_not_of("0123456789") != version_digits || name[version_digits] != '.') return {};
  const auto version = to_number(name.substr(0, version_digits));
  return version <= highest_version ? version : std::nullopt;
}

// N.checkpoint.parquet and N.checkpoint.UUID.{json,parquet} have one; N.checkpoint.PART.PARTS.parquet says.
std::optional<std::int64_t> parts_of_checkpoint(std::string_view ending) {
  constexpr std::string_view start = "checkpoint.";
  if (!ending.starts_with(start)) return std::nullopt;
  ending.remove_prefix(start.size());
  const std::string_view after_uuid = ending.find('.') == uuid_length ? ending.substr(uuid_length) : "";
  if (ending == "parquet" || after_uuid == ".json" || after_uuid == ".parquet") return 1;
  if (ending.find('.') != part_digits || ending.rfind('.') != (2 * part_digits) + 1 || !ending.ends_with(".parquet"))
    return std::nullopt;
  return to_number(ending.substr(part_digits + 1, part_digits));
}

void add_version(std::vector<StoredFile> files, std::deque<LogVersion>& versions) {
  if (files.empty()) return;
  LogVersion found{.version = *version_of(files.front().name)};
  std::map<std::int64_t, Checkpoint> by_parts;
  for (StoredFile& file : files) {
    const std::string ending = file.name.substr(version_digits + 1);
    found.has_checksum = found.has_checksum || ending == "crc";
    if (ending == "json") {
      found.commit = std::move(file);
    } else if (const auto parts = parts_of_checkpoint(ending)) {
      by_parts[*parts].push_back(std::move(file));
      if (std::ssize(by_parts[*parts]) == *parts) found.checkpoints.push_back(std::exchange(by_parts[*parts], {}));
    }
  }
  if (found.commit || !found.checkpoints.empty()) versions.push_back(std::move(found));
}

}  // namespace

DeltaLog::Versions DeltaLog::from(std::int64_t version) {
  return {.next = ListQuery{.folder = log_folder, .after = fmt::format("{:020}", version)}};
}

const LogVersion* DeltaLog::first_of(Versions& versions) {
  while (versions.listed.empty() && versions.next) {
    Listing listing = store_.list(*versions.next);
    // No version sorts after a name such as _last_checkpoint.
    if (!turn_page(*versions.next, listing) || (!listing.files.empty() && listing.files.back().name > "1"))
      versions.next.reset();
    for (StoredFile& file : listing.files) {
      const auto version = version_of(file.name);
      if (!version) continue;
      if (!versions.split.empty() && version != version_of(versions.split.front().name))
        add_version(std::exchange(versions.split, {}), versions.listed);
      versions.split.push_back(std::move(file));
    }
    if (!versions.next) add_version(std::exchange(versions.split, {}), versions.listed);
  }
  return versions.listed.empty() ? nullptr : &versions.listed.front();
}

std::int64_t DeltaLog::newest(Versions known) {
  if (first_of(known) == nullptr) throw ReadFault::failing("the log changes while it is listed");
  std::int64_t low = known.listed.back().version;
  if (!known.next) return low;
  // The first stride goes to the last checkpoint, as far as that hint is right.
  JsonParser parser;
  const auto hint = parser.parse(get_if_any("_last_checkpoint").value_or("")).value_or(Json{})["version"].integer();
  constexpr std::int64_t usual_stride = 256;
  std::int64_t stride = hint > low ? *hint - low : usual_stride;
  for (std::int64_t high = highest_version; low < high;) {
    // Strides double until one overshoots, and from there the range is halved.
    stride = std::min(stride, ((high - low) / 2) + 1);
    Versions later = from(low + stride);
    if (first_of(later) == nullptr) {
      high = low + stride - 1;
      continue;
    }
    low = later.listed.back().version;
    if (!later.next) break;
    stride = std::min(stride, highest_version / 2) * 2;
  }
  return low;
}

std::optional<LogVersion> DeltaLog::first_checkpoint(Versions versions) {
  for (; const LogVersion* const version = first_of(versions); versions.listed.pop_front()) {
    if (!version->checkpoints.empty()) return *version;
  }
  return std::nullopt;
}

void DeltaLog::walk_back(std::int64_t version, const std::function<bool(const LogVersion&)>& visit) {
  for (std::int64_t stride = 128; version >= 0; stride *= 2) {
    const std::int64_t first = std::max<std::int64_t>(version - stride, 0);
    std::vector<LogVersion> stretch;
    for (Versions versions = from(first); first_of(versions) != nullptr && versions.listed.front().version <= version;
         versions.listed.pop_front()) {
      stretch.push_back(std::move(versions.listed.front()));
    }
    for (auto found = stretch.rbegin(); version >= first; ++found, --version) {
      if (found == stretch.rend() || found->version != version || !visit(*found) || !found->commit) return;
    }
  }
}

DeltaLog::Content DeltaLog::read_json(const StoredFile& file, const DeltaFileVisitor& visit) {
  const std::string path = log_folder + file.name;
  if (store_.shows_partial_files()) wait_until_aged(file, local_quiet, stop_);
  DeltaJsonParser parser(visit);
  std::string digest;
  try {
    for (std::uint64_t offset = 0;;) {
      const auto piece = store_.get(path, offset, piece_bytes);
      if (!piece) throw ReadFault::failing("it was listed, and is gone");
      offset += piece->size();
      const bool is_last = piece->size() < piece_bytes;
      if (offset > file.size || (is_last && offset != file.size)) {
        throw ReadFault::failing("its size is not the one that was listed");
      }
      digest = fingerprint(digest + fingerprint(*piece));
      parser.feed(*piece);
      if (is_last) return {parser.finish(), digest};
    }
  } catch (const ReadFault& fault) {
    if (fault.status() == Reading::Status::damaged && may_be_half_written(file)) {
      throw ReadFault::failing(fmt::format("{} seems half written: {}", path, fault.what()));
    }
    throw fault.in(path);
  }
}

DeltaActions DeltaLog::read_parquet(const std::string& name, std::uint64_t size, const DeltaFileVisitor& visit) try {
  const auto read = [&](std::uint64_t offset, std::size_t length) {
    auto bytes = length == 0 ? "" : store_.get(log_folder + name, offset, length);
    if (!bytes) throw ReadFault::damaged("there is no such file");
    if (bytes->size() != length) throw ReadFault::damaged("it is shorter than it should be");
    return *std::move(bytes);
  };
  return parse_delta_parquet(ParquetFile(size, read), visit);
} catch (const ReadFault& fault) {
  throw fault.in(log_folder + name);
}

DeltaActions DeltaLog::read_checkpoint(const Checkpoint& checkpoint, const DeltaFileVisitor& visit) {
  // A checkpoint's removes are only a record of what may be vacuumed.
  const DeltaFileVisitor visit_adds = [&](const DeltaFile& file) {
    if (file.is_added) visit(file);
  };
  DeltaActions all;
  for (const StoredFile& part : checkpoint) {
    DeltaActions actions = part.name.ends_with(".json") ? read_json(part, visit ? visit_adds : visit).actions
                                                        : read_parquet(part.name, part.size, visit);
    if (actions.metadata) all.metadata = std::move(actions.metadata);
    if (actions.protocol) all.protocol = std::move(actions.protocol);
    if (!visit && all.metadata && all.protocol) break;
    for (const auto& [name, size] : actions.sidecars) {
      if (visit) read_parquet("_sidecars/" + name, size, visit);
    }
  }
  if (!visit && !all.metadata) throw ReadFault::damaged(log_folder + checkpoint.front().name + " has no metaData");
  return all;
}

DeltaActions DeltaLog::read_checksum(std::int64_t version) {
  const auto bytes = get_if_any(fmt::format("{:020}.crc", version));
  try {
    return bytes ? parse_delta_checksum(*bytes) : DeltaActions{};
  } catch (const ReadFault&) {
    return {};  // The log itself says the same.
  }
}

bool DeltaLog::has_file(const std::string& name) try {
  return store_.get(log_folder + name, 1, 1).has_value();  // From an offset, a store sends only what is asked for.
} catch (const ReadFault& fault) {
  if (fault.status() == Reading::Status::failing) throw;
  return false;  // Under some policies, S3 forbids a key that is merely absent.
}

std::optional<std::string> DeltaLog::get_if_any(const std::string& name) try {
  return get_whole(store_, log_folder + name, max_hint_file_bytes);
} catch (const ReadFault& fault) {
  if (fault.status() == Reading::Status::failing) throw;
  return std::nullopt;
}

}  // namespace tablecue
