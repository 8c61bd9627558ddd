// A table without a catalog commits by making vN.metadata.json. The hint is written afterwards, so it may lag.

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "connectors/catalogs/iceberg_source.h"
#include "connectors/formats/json.h"
#include "connectors/stores/cursor.h"
#include "connectors/stores/fault.h"
#include "connectors/stores/store.h"

namespace tablecue {
namespace {

constexpr auto metadata_folder = "metadata/";
constexpr std::string_view hint_name = "version-hint.text";
constexpr auto hint_path = "metadata/version-hint.text";
constexpr std::size_t max_hint_bytes = 1024;
constexpr std::array metadata_endings{".metadata.json", ".gz.metadata.json", ".metadata.json.gz"};

std::optional<std::int64_t> number_of_metadata(std::string_view name) {
  const std::size_t dot = std::min(name.find('.'), name.size());
  if (!name.starts_with('v') || std::ranges::count(metadata_endings, name.substr(dot)) == 0) return std::nullopt;
  const auto number = to_number(name.substr(1, dot - 1));
  // Each number must have a next one to look for.
  return number == std::numeric_limits<std::int64_t>::max() ? std::nullopt : number;
}

// A listing gives the hint's time too, which tells a table that was made again and has reached the same number.
struct Signs {
  std::optional<StoredFile> hint{};
  bool has_next{};
};

// One request, unless a page of metadata files sorts between the next one's name and the hint's.
Signs signs_after(Store& store, std::optional<std::int64_t> number) {
  const ListQuery only_hint{.folder = metadata_folder, .after = "version-hint."};
  Listing listing =
      store.list(number ? ListQuery{.folder = metadata_folder, .after = fmt::format("v{}.", *number + 1)} : only_hint);
  Signs signs{.has_next = number && std::ranges::any_of(listing.files, [&](const StoredFile& file) {
                            return number_of_metadata(file.name) == *number + 1;
                          })};
  const auto find_hint = [&] { return std::ranges::find(listing.files, hint_name, &StoredFile::name); };
  if (number && find_hint() == listing.files.end() && !listing.next_page.empty()) listing = store.list(only_hint);
  if (find_hint() != listing.files.end()) signs.hint = *find_hint();
  return signs;
}

std::map<std::int64_t, StoredFile> numbered_metadata(Store& store, const std::string& location) {
  std::map<std::int64_t, StoredFile> numbered;
  bool has_metadata = false;
  ListQuery query{.folder = metadata_folder};
  for (bool more = true; more;) {
    const Listing page = store.list(query);
    for (const StoredFile& file : page.files) {
      has_metadata = has_metadata || file.name.find(".metadata.json") != std::string::npos;
      if (const auto number = number_of_metadata(file.name)) numbered[*number] = file;
    }
    more = turn_page(query, page);
  }
  if (!has_metadata) throw ReadFault::missing(fmt::format("{}/metadata holds no table", location));
  return numbered;
}

std::string read_hint(Store& store) {
  const auto bytes = get_whole(store, hint_path, max_hint_bytes);
  if (!bytes) throw ReadFault::failing(fmt::format("{} was listed, and is gone", hint_path));
  const std::string_view hint = bare_text(*bytes);
  if (hint.empty() || hint.find('/') != std::string_view::npos || has_control_character(hint)) {
    throw ReadFault::damaged(fmt::format("{} holds {}, which names no version", hint_path, quote(hint)));
  }
  return std::string(hint);
}

// Hadoop's tables give a number, and some other writers a file's name.
IcebergMetadata read_metadata(Store& store, const std::string& hint) {
  std::vector<std::string> names{hint};
  if (hint.find(".metadata.json") == std::string::npos) {
    names.clear();
    const std::string stem = to_number(hint) ? fmt::format("v{}", *to_number(hint)) : hint;
    for (const char* const ending : metadata_endings) names.push_back(stem + ending);
  }
  std::optional<ReadFault> refusal;
  for (const std::string& name : names) {
    try {
      const auto bytes = get_whole(store, metadata_folder + name, max_metadata_bytes);
      if (bytes) return parse_iceberg_metadata(*bytes);
    } catch (const ReadFault& fault) {
      // Under some policies, S3 forbids a key that is merely absent.
      if (fault.status() != Reading::Status::forbidden) throw fault.in(metadata_folder + name);
      if (!refusal) refusal = fault;
    }
  }
  if (refusal) throw ReadFault(*refusal);
  throw ReadFault::failing(fmt::format("{} names {}, which has no metadata file", hint_path, quote(hint)));
}

// Clocks are coarse: a hint this fresh may be written again with no change in its size or time.
bool is_fresh(const StoredFile& hint) {
  return std::chrono::abs(std::chrono::floor<Duration>(std::chrono::system_clock::now()) - hint.modified) <
         std::chrono::seconds(2);
}

}  // namespace

std::optional<LoadedMetadata> load_from_version_hint(const ReadRequest& request, const std::string& validator) {
  const std::string& location = request.table->location;
  return load_from_version_hint(*open_store(request.table->stores.get(), location, request), location, validator);
}

std::optional<LoadedMetadata> load_from_version_hint(Store& store, const std::string& location,
                                                     const std::string& validator) {
  TextMap known = decode_fields(validator);
  const auto known_number = to_number(known["number"]);
  const auto [hint, has_next] = signs_after(store, known_number);
  if (hint && hint->writing() == known["hint"] && !has_next) return std::nullopt;
  StoredFile newest = hint.value_or(StoredFile{});
  try {
    std::string name = hint ? read_hint(store) : "";
    std::optional<std::int64_t> number = to_number<std::uint32_t>(name);
    if (!hint || (number && (number == known_number ? has_next : signs_after(store, number).has_next))) {
      const auto numbered = numbered_metadata(store, location);
      // Writers replace the hint by deleting it first, so its absence alone is no drop; nor is a drop a rollback.
      if (!hint && (numbered.empty() || numbered.rbegin()->first < known_number)) {
        throw ReadFault::failing(
            fmt::format("{} has no {}; if a catalog keeps the table, name it", location, hint_path));
      }
      number = number.value_or(numbered.empty() ? 0 : numbered.rbegin()->first);
      while (numbered.contains(*number + 1)) ++*number;
      if (numbered.contains(*number)) newest = numbered.at(*number);
      name = std::to_string(*number);
    }
    return LoadedMetadata{read_metadata(store, name),
                          encode_fields({{"hint", hint && !is_fresh(*hint) ? hint->writing() : ""},
                                         {"number", number ? std::to_string(*number) : ""}})};
  } catch (const ReadFault& fault) {
    if (fault.status() != Reading::Status::damaged || !may_be_half_written(store, newest)) throw;
    throw ReadFault::failing(fmt::format("a file seems half written: {}", fault.what()));
  }
}

}  // namespace tablecue
