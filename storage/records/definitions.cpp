#include "storage/records/definitions.h"

#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {

TextMap stored_definitions(const Reader& reader, std::string_view prefix) {
  TextMap definitions;
  scan(reader, keys::definition(prefix), [&](std::string_view key, std::string_view value) {
    definitions.emplace_hint(definitions.end(), keys::name_of(key), decode<Definition>(value).text);
    return true;
  });
  return definitions;
}

std::vector<Batch> definition_changes(const Reader& reader, const TextMap& definitions) {
  constexpr std::size_t writes_per_batch = 8;
  std::vector<Batch> batches;
  const auto batch = [&]() -> Batch& {
    return batches.empty() || batches.back().writes.size() == writes_per_batch ? batches.emplace_back()
                                                                               : batches.back();
  };
  auto next = definitions.begin();
  const auto upsert = [&] { batch().put(keys::definition(next->first), encode_to_keep(Definition{next->second})); };
  scan(reader, keys::prefix(keys::Kind::definition), [&](std::string_view key, std::string_view value) {
    for (; next != definitions.end() && next->first < keys::name_of(key); ++next) upsert();
    if (next == definitions.end() || next->first != keys::name_of(key)) {
      batch().erase(std::string(key));
    } else {
      if (decode<Definition>(value).text != next->second) upsert();
      ++next;
    }
    return true;
  });
  for (; next != definitions.end(); ++next) upsert();
  return batches;
}

}  // namespace tablecue
