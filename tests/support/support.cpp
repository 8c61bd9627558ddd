#include "tests/support/support.h"

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <thread>

namespace tablecue::testing {

namespace fs = std::filesystem;

fs::path source_path(std::string_view relative) { return fs::path(TABLECUE_SOURCE_DIR) / relative; }

fs::path built_path(std::string_view relative) { return fs::path(TABLECUE_BUILD_DIR) / relative; }

TemporaryFolder::TemporaryFolder() {
  std::string pattern = fs::temp_directory_path() / "tablecue-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::system_error(errno, std::generic_category(), pattern);
  path_ = fs::canonical(pattern);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void write_file(const fs::path& path, std::string_view content) {
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << content).flush()) throw std::runtime_error("cannot write " + path.string());
}

std::string read_file(const fs::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

void wait_until(std::string_view what, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("gave up waiting: " + std::string(what));
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace tablecue::testing
