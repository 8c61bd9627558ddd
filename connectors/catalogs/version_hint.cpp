#include <algorithm>

#include "base/text.h"
#include "connectors/catalogs/iceberg_source.h"
#include "connectors/formats/json.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"
#include "connectors/stores/store.h"

namespace tablecue {
namespace {

constexpr std::string_view hint_name = "version-hint.text";
constexpr auto hint_path = "metadata/version-hint.text";
constexpr std::size_t max_hint_bytes = 1024;

// A listing also gives the time, which tells a table that was made again and has reached the same number.
StoredFile find_hint(Store& store, const std::string& location) {
  const Listing listing = store.list({.folder = "metadata/", .after = "version-hint."});
  const auto hint = std::ranges::find(listing.files, hint_name, &StoredFile::name);
  if (hint != listing.files.end()) return *hint;
  const auto is_metadata = [](const StoredFile& file) { return file.name.find(".metadata.json") != std::string::npos; };
  ListQuery query{.folder = "metadata/"};
  for (bool more = true; more;) {
    const Listing page = store.list(query);
    // Writers replace the hint by deleting it first, so its absence alone is no drop.
    if (std::ranges::any_of(page.files, is_metadata)) {
      throw ReadFault::failing(fmt::format("{} has no {}; if a catalog keeps the table, name it", location, hint_path));
    }
    more = turn_page(query, page);
  }
  throw ReadFault::missing(fmt::format("{}/metadata holds no table", location));
}

// Hadoop's tables give a number, and some other writers a file's name.
std::vector<std::string> names_for(std::string_view hint) {
  if (hint.empty() || hint.find('/') != std::string_view::npos || has_control_character(hint)) {
    throw ReadFault::damaged(fmt::format("{} holds {}, which names no version", hint_path, quote(hint)));
  }
  if (hint.find(".metadata.json") != std::string_view::npos) return {std::string(hint)};
  const std::string stem = to_number(hint) ? fmt::format("v{}", *to_number(hint)) : std::string(hint);
  return {stem + ".metadata.json", stem + ".gz.metadata.json", stem + ".metadata.json.gz"};
}

IcebergMetadata follow_hint(Store& store) {
  const auto hint = get_whole(store, hint_path, max_hint_bytes);
  if (!hint) throw ReadFault::failing(fmt::format("{} was listed, and is gone", hint_path));
  std::optional<ReadFault> refusal;
  for (const std::string& name : names_for(bare_text(*hint))) {
    try {
      const auto bytes = get_whole(store, "metadata/" + name, max_metadata_bytes);
      if (bytes) return parse_iceberg_metadata(*bytes);
    } catch (const ReadFault& fault) {
      // Under some policies, S3 forbids a key that is merely absent.
      if (fault.status() != Reading::Status::forbidden) throw fault.in("metadata/" + name);
      if (!refusal) refusal = fault;
    }
  }
  if (refusal) throw ReadFault(*refusal);
  throw ReadFault::failing(fmt::format("{} names {}, which has no metadata file", hint_path, quote(bare_text(*hint))));
}

}  // namespace

std::optional<LoadedMetadata> load_from_version_hint(const ReadRequest& request, const std::string& validator) {
  const auto store = open_store(*request.table, request.table->location, request.stop);
  const StoredFile hint = find_hint(*store, request.table->location);
  if (request.only_probe || hint.writing() == validator) return std::nullopt;
  // Clocks are coarse: a hint this fresh may be written again with no change in its size or time.
  const bool is_fresh = std::chrono::abs(std::chrono::floor<Duration>(std::chrono::system_clock::now()) -
                                         hint.modified) < std::chrono::seconds(2);
  try {
    return LoadedMetadata{follow_hint(*store), is_fresh ? "" : hint.writing()};
  } catch (const ReadFault& fault) {
    if (fault.status() != Reading::Status::damaged || !may_be_half_written(*store, hint)) throw;
    throw ReadFault::failing(fmt::format("a file seems half written: {}", fault.what()));
  }
}

}  // namespace tablecue
