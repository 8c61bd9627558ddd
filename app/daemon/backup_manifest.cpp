#include "app/daemon/backup_manifest.h"

#include <algorithm>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/text.h"
#include "storage/records/records.h"

namespace tablecue {
namespace {

// A name from the store must not lead out of the data directory.
bool is_backup_file(std::string_view name) {
  return name == "high-water" || (name.starts_with("db/") && is_word(name.substr(3), "-_.") && name[3] != '.');
}

}  // namespace

std::string manifest_text(const BackupManifest& manifest) {
  boost::json::array files;
  for (const BackupFile& file : manifest.files) {
    boost::json::array parts;
    for (const BackupPart& part : file.parts)
      parts.emplace_back(boost::json::object{{"object", part.object}, {"size", part.size}, {"sha256", part.sha256}});
    files.emplace_back(boost::json::object{{"name", file.name}, {"parts", std::move(parts)}});
  }
  return boost::json::serialize(
      boost::json::object{{"tablecue_data_format", manifest.format}, {"files", std::move(files)}});
}

std::optional<BackupManifest> parse_backup_manifest(const std::string& text) try {
  const boost::json::value document = boost::json::parse(text);
  BackupManifest manifest{document.at("tablecue_data_format").to_number<int>()};
  if (manifest.format > data_format) return manifest;  // The rest may have another form.
  for (const boost::json::value& item : document.at("files").as_array()) {
    BackupFile& file = manifest.files.emplace_back(BackupFile{std::string(item.at("name").as_string())});
    if (!is_backup_file(file.name)) return std::nullopt;
    for (const boost::json::value& part : item.at("parts").as_array()) {
      file.parts.push_back({std::string(part.at("object").as_string()), part.at("size").to_number<std::size_t>(),
                            std::string(part.at("sha256").as_string())});
      if (file.parts.back().size > backup_part_bytes) return std::nullopt;
    }
  }
  const bool has_mark = std::ranges::count(manifest.files, "high-water", &BackupFile::name) == 1;
  return manifest.format > 0 && has_mark ? std::optional(std::move(manifest)) : std::nullopt;
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace tablecue
