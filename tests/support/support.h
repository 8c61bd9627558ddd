#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace tablecue::testing {

// A path in the checkout, and one in the build folder.
std::filesystem::path source_path(std::string_view relative);
std::filesystem::path built_path(std::string_view relative);

// A new empty folder, removed with all in it at the end.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// Makes the folders above it too.
void write_file(const std::filesystem::path& path, std::string_view content);

// Empty if the file is missing.
std::string read_file(const std::filesystem::path& path);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// Returns once the condition holds. Throws, naming `what`, if a minute passes first.
void wait_until(std::string_view what, const std::function<bool()>& condition);

}  // namespace tablecue::testing
