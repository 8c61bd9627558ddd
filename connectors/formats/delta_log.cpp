#include "connectors/formats/delta_log.h"

#include <limits>

#include "base/text.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"

namespace tablecue {
namespace {

constexpr std::size_t version_digits = 20;
constexpr std::size_t piece_bytes = std::size_t{4} << 20;
constexpr std::size_t max_checksum_bytes = std::size_t{4} << 20;
constexpr std::int64_t highest_version = std::numeric_limits<std::int64_t>::max() - 1;
// A file that is written in place can look whole between two lines, so it is left alone for this long first.
constexpr Duration local_quiet = std::chrono::milliseconds(100);

std::string path_of(std::int64_t version, std::string_view ending = "json") {
  return fmt::format("_delta_log/{:020}.{}", version, ending);
}

std::optional<std::int64_t> version_of(std::string_view name) {
  if (name.find_first_not_of("0123456789") != version_digits || name.substr(version_digits) != ".json") return {};
  const auto version = to_number(name.substr(0, version_digits));
  return version <= highest_version ? version : std::nullopt;
}

}  // namespace

DeltaLog::Page DeltaLog::list_from(std::int64_t version) {
  // That name sorts after the version's checkpoints and just before its commit.
  ListQuery query{.folder = "_delta_log/", .after = fmt::format("{:020}.j", version)};
  Page page;
  do {
    const Listing listing = store_.list(query);
    for (const StoredFile& file : listing.files) {
      if (const auto found = version_of(file.name)) page.commits.push_back({*found, file});
    }
    // No commit sorts after a name such as _last_checkpoint.
    const bool past_commits = !listing.files.empty() && listing.files.back().name > "1";
    page.has_more = turn_page(query, listing) && !past_commits;
  } while (page.has_more && page.commits.size() < 2);  // The first may be one that the caller knows.
  return page;
}

std::int64_t DeltaLog::newest(const Page& known) {
  std::int64_t low = known.commits.back().version;
  std::int64_t high = known.has_more ? highest_version : low;
  std::int64_t stride = 512;
  while (low < high) {
    // Strides double until one overshoots, and from there the range is halved.
    stride = std::min(stride, ((high - low) / 2) + 1);
    const Page page = list_from(low + stride);
    if (page.commits.empty()) {
      high = low + stride - 1;
      continue;
    }
    low = page.commits.back().version;
    if (!page.has_more) break;
    stride = std::min(stride, highest_version / 2) * 2;
  }
  return low;
}

DeltaLog::Content DeltaLog::read(const CommitFile& commit) {
  const std::string path = path_of(commit.version);
  if (store_.shows_partial_files()) wait_until_aged(commit.file, local_quiet, stop_);
  DeltaCommitParser parser;
  std::string digest;
  try {
    for (std::uint64_t offset = 0;;) {
      const auto piece = store_.get(path, offset, piece_bytes);
      if (!piece) throw ReadFault::failing("it was listed, and is gone");
      offset += piece->size();
      const bool is_last = piece->size() < piece_bytes;
      if (offset > commit.file.size || (is_last && offset != commit.file.size)) {
        throw ReadFault::failing("its size is not the one that was listed");
      }
      digest = fingerprint(digest + fingerprint(*piece));
      parser.feed(*piece);
      if (is_last) return {parser.finish(), digest};
    }
  } catch (const ReadFault& fault) {
    if (fault.status() == Reading::Status::damaged && may_be_half_written(store_, commit.file)) {
      throw ReadFault::failing(fmt::format("{} seems half written: {}", path, fault.what()));
    }
    throw fault.in(path);
  }
}

std::optional<DeltaMetadata> DeltaLog::metadata_at(std::int64_t version) {
  try {
    const auto bytes = get_whole(store_, path_of(version, "crc"), max_checksum_bytes);
    return bytes ? parse_delta_checksum(*bytes) : std::nullopt;
  } catch (const ReadFault& fault) {
    if (fault.status() == Reading::Status::failing) throw;
    return std::nullopt;  // Under some policies, S3 forbids a key that is merely absent.
  }
}

}  // namespace tablecue
