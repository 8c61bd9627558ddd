// What the readers find in a table's own log.

#include <algorithm>
#include <set>

#include "base/text.h"
#include "connectors/catalogs/iceberg_source.h"
#include "connectors/formats/delta_actions.h"
#include "connectors/formats/delta_log.h"
#include "connectors/formats/iceberg_manifest.h"
#include "connectors/formats/iceberg_metadata.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"
#include "connectors/stores/remote_store.h"
#include "connectors/stores/s3_store.h"
#include "tests/fuzz/topics.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

constexpr std::string_view delta_log = "tests/data/delta-orders/_delta_log";
constexpr std::string_view iceberg_log = "tests/data/iceberg-customers/metadata";

// Null at damage or a newer format, which are the only faults that a parser may find.
template <class Parse>
auto unless_damaged(const Parse& parse) -> std::optional<decltype(parse())> try {
  return parse();
} catch (const ReadFault& fault) {
  INVARIANT(fault.status() == Reading::Status::damaged || fault.status() == Reading::Status::unsupported);
  INVARIANT(!std::string_view(fault.what()).empty());
  return std::nullopt;
}

bool check_delta_commit(std::string_view bytes) {
  using Files = std::vector<std::pair<std::uint64_t, std::optional<std::string>>>;
  const auto parse = [&](std::size_t piece_bytes, Files& files) {
    return unless_damaged([&] {
      DeltaJsonParser parser([&](const DeltaFile& file) { files.emplace_back(file.hash, file.partition); });
      for (std::size_t at = 0; at < bytes.size(); at += piece_bytes) parser.feed(bytes.substr(at, piece_bytes));
      return parser.finish();
    });
  };
  Files files;
  Files files_in_pieces;
  const auto whole = parse(bytes.size(), files);
  const auto in_pieces = parse(61, files_in_pieces);
  INVARIANT(whole.has_value() == in_pieces.has_value());
  if (!whole) return false;
  INVARIANT(whole->data_change == in_pieces->data_change && files == files_in_pieces);
  INVARIANT(whole->operation == in_pieces->operation && valid_utf8(whole->operation) == whole->operation);
  INVARIANT(!whole->data_change || !files.empty());
  INVARIANT(!whole->timestamp || format_time(*whole->timestamp).find('-') == 4);
  return true;
}

bool check_delta_checksum(std::string_view bytes) {
  const auto metadata = unless_damaged([&] { return parse_delta_checksum(bytes).metadata; }).value_or(std::nullopt);
  if (metadata) INVARIANT(metadata->id == ascii_lower(metadata->id) && metadata->id.size() <= max_name_bytes);
  return metadata.has_value();
}

bool check_iceberg_metadata(std::string_view bytes) {
  const auto metadata = unless_damaged([&] { return parse_iceberg_metadata(bytes); });
  if (!metadata) return false;
  const std::int64_t current = metadata->current.snapshot;
  INVARIANT(metadata->uuid == ascii_lower(metadata->uuid) && metadata->uuid.size() <= max_name_bytes);
  INVARIANT(current == no_snapshot || metadata->snapshots.contains(current));
  const std::vector<Move> moves = moves_after(*metadata, {});
  INVARIANT((moves.empty() ? no_snapshot : moves.back().snapshot) == current);
  std::int64_t from = no_snapshot;
  for (const Move& move : moves) {
    const auto difference = unless_damaged([&] { return difference_between(*metadata, from, "", move.snapshot); });
    if (difference && !difference->added.empty()) INVARIANT(difference->added.front()->id == move.snapshot);
    from = move.snapshot;
  }
  return true;
}

bool check_manifest_list(std::string_view bytes) {
  const auto manifests = unless_damaged([&] { return parse_manifest_list(bytes); });
  for (const ListedManifest& manifest : manifests.value_or(std::vector<ListedManifest>{}))
    INVARIANT(!manifest.address.empty());
  return manifests && !manifests->empty();
}

bool check_manifest(std::string_view bytes) {
  std::set<std::size_t> widths;
  const auto is_read = unless_damaged([&] {
    parse_manifest(bytes, [&](const ManifestEntry& entry) { widths.insert(entry.partition.size()); });
    return true;
  });
  INVARIANT(widths.size() <= 1);
  return is_read.has_value();
}

bool check_s3_reply(std::string_view xml) {
  const bool is_error = !parse_error_code(xml).empty();
  const auto listing = unless_damaged([&] { return parse_s3_listing(xml, "t/"); });
  if (!listing) return is_error;
  INVARIANT(std::ranges::is_sorted(listing->files, {}, &StoredFile::name));
  for (const StoredFile& file : listing->files) INVARIANT(!file.tag.empty() && !contains(file.tag, "\""));
  return true;
}

// One folder, listed two names a page. An input gives its hint on the first line, and then a name a line.
class HintedFolder final : public Store {
 public:
  HintedFolder(std::string folder, const std::string& hint_name, std::string_view input, std::string_view content)
      : folder_(std::move(folder)) {
    if (const std::string hint = take_line(input); !hint.empty()) files_[hint_name] = hint;
    while (!input.empty()) files_.emplace(take_line(input), content);
  }

  Listing list(const ListQuery& query) override {
    INVARIANT(query.folder == folder_);
    Listing listing;
    auto file = files_.upper_bound(std::max(query.after, query.page));
    for (; file != files_.end() && listing.files.size() < 2; ++file)
      listing.files.push_back({.name = file->first, .size = file->second.size(), .tag = "e"});
    if (file != files_.end()) listing.next_page = listing.files.back().name;
    return listing;
  }

  std::optional<std::string> get(const std::string& path, std::uint64_t offset, std::size_t length) override {
    // No hint leads to another folder.
    INVARIANT(path.starts_with(folder_) && path.find('/', folder_.size()) == path.npos && !has_control_character(path));
    const auto file = files_.find(path.substr(folder_.size()));
    return file == files_.end() ? std::nullopt : std::optional(file->second.substr(offset, length));
  }

  bool shows_partial_files() const override { return false; }

 private:
  std::string folder_;
  TextMap files_;
};

bool check_version_hint(std::string_view text) {
  HintedFolder store("metadata/", "version-hint.text", text,
                     R"({"format-version": 2, "table-uuid": "u", "last-updated-ms": 1})");
  std::optional<LoadedMetadata> first;
  try {
    first = load_from_version_hint(store, "s3://lake/t", "");
    const auto again = load_from_version_hint(store, "s3://lake/t", first.value().validator);
    INVARIANT(first->metadata.uuid == "u" && (!again || again->validator == first->validator));
    return true;
  } catch (const ReadFault& fault) {
    INVARIANT(!first && is_one_clean_line(fault.what()));
    return false;
  }
}

// Whatever _last_checkpoint says, the search for the newest version ends where a walk through all of them does.
bool check_delta_listing(std::string_view text) {
  HintedFolder store("_delta_log/", "_last_checkpoint", text, "");
  DeltaLog log(store, {});
  std::int64_t last = -1;
  for (auto versions = DeltaLog::from(0); const LogVersion* const version = log.first_of(versions);
       versions.listed.pop_front()) {
    INVARIANT(version->version > last && version->file().name.starts_with(fmt::format("{:020}.", version->version)));
    last = version->version;
  }
  if (last < 0) return false;
  INVARIANT(log.newest(DeltaLog::from(0)) == last);
  return true;
}

// Sorted, so that a seed gives the same mutation everywhere.
std::set<std::filesystem::path> captured_files(std::string_view folder, std::string_view ending) {
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(source_path(folder))) {
    if (entry.path().string().ends_with(ending)) files.insert(entry.path());
  }
  return files;
}

std::vector<std::string> captured(std::string_view folder, std::string_view ending) {
  std::vector<std::string> contents;
  for (const auto& file : captured_files(folder, ending)) contents.push_back(read_file(file));
  return contents;
}

const std::vector<std::string> delta_checksums{
    R"({"numFiles": 1, "metadata": {"id": "AB-12", "partitionColumns": ["day"], )"
    R"("configuration": {"delta.columnMapping.mode": "name"}, "schemaString": "{\"type\": \"struct\", \"fields\": )"
    R"([{\"name\": \"day\", \"metadata\": {\"delta.columnMapping.physicalName\": \"col-1\"}}]}"}})"};

const std::vector<std::string> version_hints{
    "2\r\nv1.metadata.json\nv2.metadata.json\nv3.gz.metadata.json\nsnap-1-a.avro",
    "00011-3a4947bd\n00011-3a4947bd.metadata.json", "v7.metadata.json.gz\nv7.metadata.json.gz",
    "\nv1.metadata.json\nv9223372036854775806.metadata.json\nv9223372036854775807.metadata.json"};

const std::vector<std::string> delta_listings{R"({"version": 10, "size": 4, "parts": 2}
00000000000000000009.json
00000000000000000010.checkpoint.0000000001.0000000002.parquet
00000000000000000010.checkpoint.0000000002.0000000002.parquet
00000000000000000011.crc
00000000000000000011.json
00000000000000000900.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json)",
                                              "\n00000000000000000000.json"};

const std::vector<std::string> s3_replies{
    R"(<?xml version="1.0" encoding="UTF-8"?><ListBucketResult><IsTruncated>true</IsTruncated>
<NextContinuationToken>n</NextContinuationToken><EncodingType>url</EncodingType>
<Contents><Key>t/day%3D1/b+c</Key><Size>7</Size><LastModified>2026-01-01T09:00:00.000Z</LastModified>
<ETag>&quot;e&quot;</ETag></Contents>
<Contents><Key>t/a</Key><Size>0</Size><LastModified>2026-01-01T09:00:01Z</LastModified></Contents></ListBucketResult>)",
    "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>",
    "<Error><Code>NoSuchBucket</Code><Message>none</Message></Error>"};

}  // namespace

std::vector<FuzzTarget> table_log_targets() {
  std::vector<std::string> lists;
  std::vector<std::string> manifests;
  for (const auto& file : captured_files(iceberg_log, ".avro"))
    (file.filename().string().starts_with("snap-") ? lists : manifests).push_back(read_file(file));
  return {{"delta-commit", check_delta_commit, captured(delta_log, ".json")},
          {"delta-checksum", check_delta_checksum, delta_checksums},
          {"delta-listing", check_delta_listing, delta_listings},
          {"iceberg-version-hint", check_version_hint, version_hints},
          {"iceberg-metadata", check_iceberg_metadata, captured(iceberg_log, ".json")},
          {"iceberg-manifest-list", check_manifest_list, lists},
          {"iceberg-manifest", check_manifest, manifests},
          {"s3-reply", check_s3_reply, s3_replies}};
}

}  // namespace tablecue::testing
