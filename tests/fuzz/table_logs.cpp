// What the readers find in a table's own log.

#include <algorithm>
#include <set>

#include "base/text.h"
#include "connectors/formats/delta_commit.h"
#include "connectors/formats/iceberg_manifest.h"
#include "connectors/formats/iceberg_metadata.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"
#include "connectors/stores/s3_store.h"
#include "tests/fuzz/topics.h"
#include "tests/support/support.h"

namespace tablecue::testing {
namespace {

constexpr std::string_view delta_log = "tests/data/delta-orders/_delta_log";
constexpr std::string_view iceberg_log = "tests/data/iceberg-customers/metadata";

// Null at damage, which is the only fault that a parser may find.
template <class Parse>
auto unless_damaged(const Parse& parse) -> std::optional<decltype(parse())> try {
  return parse();
} catch (const ReadFault& fault) {
  INVARIANT(fault.status() == Reading::Status::damaged && !std::string_view(fault.what()).empty());
  return std::nullopt;
}

bool check_delta_commit(std::string_view bytes) {
  const auto whole = unless_damaged([&] { return parse_delta_commit(bytes); });
  const auto in_pieces = unless_damaged([&] {
    constexpr std::size_t piece_bytes = 61;
    DeltaCommitParser parser;
    for (std::size_t at = 0; at < bytes.size(); at += piece_bytes) parser.feed(bytes.substr(at, piece_bytes));
    return parser.finish();
  });
  INVARIANT(whole.has_value() == in_pieces.has_value());
  if (!whole) return false;
  INVARIANT(whole->data_change == in_pieces->data_change && whole->partitions == in_pieces->partitions);
  INVARIANT(whole->operation == in_pieces->operation && valid_utf8(whole->operation) == whole->operation);
  INVARIANT(whole->data_change || whole->partitions.empty());
  INVARIANT(!whole->timestamp || format_time(*whole->timestamp).find('-') == 4);
  return true;
}

bool check_delta_checksum(std::string_view bytes) {
  const auto metadata = unless_damaged([&] { return parse_delta_checksum(bytes); }).value_or(std::nullopt);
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
    const auto difference = unless_damaged([&] { return difference_between(*metadata, from, 0, move.snapshot); });
    if (difference && !difference->added.empty()) INVARIANT(difference->added.front()->id == move.snapshot);
    from = move.snapshot;
  }
  return true;
}

// The input of both Avro targets is a snapshot's id, a space, and the file.
std::pair<std::int64_t, std::string_view> snapshot_and_file(std::string_view input) {
  const std::size_t space = input.find(' ');
  return {to_number(input.substr(0, space)).value_or(0), input.substr(space + 1)};
}

bool check_manifest_list(std::string_view input) {
  const auto parts = snapshot_and_file(input);
  const auto addresses = unless_damaged([&] { return parse_manifest_list(parts.second, parts.first); });
  if (addresses) INVARIANT(addresses->size() <= max_snapshot_manifests);
  return addresses && !addresses->empty();
}

bool check_manifest(std::string_view input) {
  const auto parts = snapshot_and_file(input);
  const auto partitions = unless_damaged([&] { return parse_manifest(parts.second, parts.first); });
  if (!partitions) return false;
  for (const PartitionValues& partition : *partitions) {
    INVARIANT(!partition.empty() && partition.size() == partitions->begin()->size());
  }
  return true;
}

bool check_s3_reply(std::string_view xml) {
  const bool is_error = !parse_s3_error_code(xml).empty();
  const auto listing = unless_damaged([&] { return parse_s3_listing(xml, "t/"); });
  if (!listing) return is_error;
  INVARIANT(std::ranges::is_sorted(listing->files, {}, &StoredFile::name));
  for (const StoredFile& file : listing->files) INVARIANT(!file.tag.empty() && !contains(file.tag, "\""));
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

struct AvroCorpora {
  std::vector<std::string> lists{};
  std::vector<std::string> manifests{};
};

// Each captured snapshot's list, and the manifests that it wrote.
AvroCorpora captured_avro_files() {
  const auto file_at = [](const std::filesystem::path& address) {
    return read_file(source_path(iceberg_log) / address.filename());
  };
  std::map<std::int64_t, Snapshot> snapshots;
  for (const std::string& text : captured(iceberg_log, ".json"))
    snapshots.merge(parse_iceberg_metadata(text).snapshots);
  AvroCorpora corpora;
  for (const auto& [id, snapshot] : snapshots) {
    const std::string list = file_at(snapshot.manifest_list);
    corpora.lists.push_back(fmt::format("{} {}", id, list));
    for (const std::string& address : parse_manifest_list(list, id)) {
      corpora.manifests.push_back(fmt::format("{} {}", id, file_at(address)));
    }
  }
  return corpora;
}

const std::vector<std::string> delta_checksums{
    R"({"numFiles": 1, "metadata": {"id": "AB-12", "partitionColumns": ["day"], )"
    R"("configuration": {"delta.columnMapping.mode": "name"}, "schemaString": "{\"type\": \"struct\", \"fields\": )"
    R"([{\"name\": \"day\", \"metadata\": {\"delta.columnMapping.physicalName\": \"col-1\"}}]}"}})"};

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
  const AvroCorpora avro = captured_avro_files();
  return {{"delta-commit", check_delta_commit, captured(delta_log, ".json")},
          {"delta-checksum", check_delta_checksum, delta_checksums},
          {"iceberg-metadata", check_iceberg_metadata, captured(iceberg_log, ".json")},
          {"iceberg-manifest-list", check_manifest_list, avro.lists},
          {"iceberg-manifest", check_manifest, avro.manifests},
          {"s3-reply", check_s3_reply, s3_replies}};
}

}  // namespace tablecue::testing
