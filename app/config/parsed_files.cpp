#include "app/config/parsed_files.h"

#include <algorithm>
#include <fstream>

#include <fmt/format.h>

#include "base/sha256.h"

namespace tablecue::config {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t min_large_bytes = std::size_t{64} << 10;

// Change it with whatever changes the nodes or the definitions that a file gives.
constexpr std::string_view parser_version = "1";

}  // namespace

Node ParsedFiles::add(std::string bytes, Place file, const std::function<Node(std::string)>& parse) {
  if (folder_.empty()) return parse(std::move(bytes));
  const std::string digest = fmt::format("{}-{}", parser_version, sha256_in_hex(bytes));
  digests_ += digest;
  if (bytes.size() < min_large_bytes) return parse(std::move(bytes));
  const Tree::Size begin = tree_.size();
  std::ifstream kept(folder_ / digest, std::ios::binary);
  const std::optional<Node> restored = tree_.restore(kept, file);
  const Node root = restored ? *restored : parse(std::move(bytes));
  large_[digest] = {begin, tree_.size(), root, restored.has_value()};
  return root;
}

bool ParsedFiles::are_all_known() const {
  return !large_.empty() && std::ranges::all_of(large_, [](const auto& item) { return item.second.is_kept; });
}

void ParsedFiles::keep(const fs::path& data_dir, const std::function<void(const fs::path&)>& create_folder) const {
  if (folder_.parent_path() != data_dir || (large_.empty() && !fs::is_directory(folder_))) return;
  create_folder(data_dir);
  create_folder(folder_);
  for (const auto& entry : fs::directory_iterator(folder_)) {
    if (!large_.contains(entry.path().filename())) fs::remove(entry.path());
  }
  for (const auto& [digest, file] : large_) {
    if (file.is_kept) continue;
    std::ofstream out(folder_ / digest, std::ios::binary);
    tree_.save(out, file.begin, file.end, file.root);
    if (out.flush()) continue;
    const std::error_code cause(errno, std::generic_category());
    fs::remove(folder_ / digest);
    throw fs::filesystem_error("cannot write", folder_ / digest, cause);
  }
}

}  // namespace tablecue::config
