#pragma once

// Parsing YAML is most of what it costs to load a large configuration. So the daemon keeps each large file, parsed, in
// parsed/ in its data directory, under the digest of the file's bytes. Any of those may be lost or damaged.

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "app/config/tree.h"

namespace tablecue::config {

class ParsedFiles {
 public:
  explicit ParsedFiles(Tree& tree) : tree_(tree) {}

  // Until then, every file is parsed, and none is noted.
  void look_in(const std::filesystem::path& data_dir) { folder_ = data_dir / "parsed"; }

  // Adds a file to the tree: as it was kept, or else through `parse`.
  Node add(std::string bytes, Place file, const std::function<Node(std::string)>& parse);

  // Whether there is a large file, and none had to be parsed.
  bool are_all_known() const;
  // Stands for the bytes of all files so far.
  const std::string& digests() const { return digests_; }

  // Keeps the large files and drops all others, if that is the directory that was looked in. Throws if it cannot.
  void keep(const std::filesystem::path& data_dir,
            const std::function<void(const std::filesystem::path&)>& create_folder) const;

 private:
  struct Large {
    Tree::Size begin{};
    Tree::Size end{};
    Node root{};
    bool is_kept{};
  };

  Tree& tree_;
  std::filesystem::path folder_;
  std::string digests_;
  std::map<std::string, Large> large_;  // By digest.
};

}  // namespace tablecue::config
