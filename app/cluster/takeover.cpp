#include "app/cluster/takeover.h"

#include <spdlog/spdlog.h>

#include "app/config/definitions.h"
#include "app/config/found.h"
#include "app/config/load.h"
#include "base/prose.h"
#include "rules/run/keys.h"
#include "storage/records/definitions.h"
#include "storage/records/keys.h"
#include "storage/records/records.h"

namespace tablecue {
namespace {

constexpr std::size_t max_files_remembered = 1000;

AppliedFiles applied_files(const Reader& reader) {
  return decode<AppliedFiles>(reader.get(keys::prefix(keys::Kind::applied_files)).value_or(""));
}

bool is_from_file(const std::string& key) {
  return key != config::folder_key && !key.starts_with(config::found_prefix);
}

// The later ones of `sources` fill in what the earlier lack.
Config defined_by(Config config, const TextMap& stored, std::initializer_list<const TextMap*> sources) {
  TextMap definitions{{config::folder_key, config.definitions.at(config::folder_key)}};
  for (const TextMap* const source : sources) definitions.insert(source->begin(), source->end());
  config.definitions = std::move(definitions);
  return with_found(std::move(config), config::found_in(stored));
}

std::vector<std::string> lacking_in(const TextMap& own, const TextMap& stored) {
  std::vector<std::string> lacking;
  for (const auto& [key, text] : stored) {
    if (is_from_file(key) && !own.contains(key)) lacking.push_back(key);
  }
  return lacking;
}

}  // namespace

std::string digest_of_file(const Config& config) {
  std::string text;
  for (const auto& [key, json] : config.definitions) {
    if (is_from_file(key)) text.append(key).append(1, '\0').append(json).append(1, '\0');
  }
  return digest_of({text});
}

Takeover definitions_to_take_over(Config config, const Reader& reader, const std::string& node) {
  const AppliedFiles applied = applied_files(reader);
  const std::string digest = digest_of_file(config);
  if (applied.digests.empty() || (applied.leader == node && applied.leaders_digest != digest))
    return {std::move(config)};
  const TextMap stored = stored_definitions(reader, "");
  const std::vector<std::string> lacking = lacking_in(config.definitions, stored);
  const bool is_outdated = digest != applied.digests.back() && std::ranges::count(applied.digests, digest) > 0;
  if (!is_outdated && lacking.empty()) return {std::move(config)};
  try {
    if (!is_outdated) {
      Config both = defined_by(config, stored, {&config.definitions, &stored});
      both.warnings.push_back(fmt::format(
          "this node's file lacks {}, which stay in force. To remove them, run `tablecue reload`", list_of(lacking)));
      return {std::move(both)};
    }
  } catch (const ConfigError& error) {
    spdlog::warn("this node's file does not go together with the definitions in force: {}", error.what());
  }
  try {
    config = defined_by(std::move(config), stored, {&stored});
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format(
        "{}\nThis node cannot take over the definitions in force. Give it the present file and its secrets, or start "
        "it with --replace-definitions to put its own file in force.",
        error.what()));
  }
  config.warnings.emplace_back(
      "this node's file is not the one in force, so the stored definitions stay. To replace them, run `tablecue "
      "reload`");
  return {std::move(config), false};
}

Batch note_file(const Reader& reader, const std::string& node, const std::string& digest, bool is_in_force) {
  AppliedFiles applied = applied_files(reader);
  applied.leader = node;
  applied.leaders_digest = digest;
  if (is_in_force) {
    std::erase(applied.digests, digest);
    if (applied.digests.size() == max_files_remembered) applied.digests.erase(applied.digests.begin());
    applied.digests.push_back(digest);
  }
  Batch batch;
  batch.put(keys::prefix(keys::Kind::applied_files), encode(applied));
  return batch;
}

}  // namespace tablecue
