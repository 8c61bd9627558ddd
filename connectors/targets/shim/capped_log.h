#pragma once

#include <string>
#include <string_view>

#include "connectors/targets/posix.h"

namespace tablecue {

// A command's output. Past the cap, the file has the beginning, a line that says how much is left out, and the end.
// What the disk refuses is left out in the same way: nothing here fails.
class CappedLog {
 public:
  CappedLog(std::string path, std::size_t max_bytes);

  void append(std::string_view bytes);

  // A line of our own.
  void note(const std::string& message);

  // True while the newest output is only in memory.
  bool needs_flush() const { return needs_flush_; }
  void flush();

 private:
  std::size_t write_at(std::size_t offset, std::string_view bytes);

  std::string path_;
  Descriptor file_;
  std::size_t max_bytes_;
  std::size_t tail_bytes_;
  std::size_t total_bytes_{};
  std::size_t plain_bytes_{};  // How much was written straight through, before the cap or the disk stopped that.
  std::string tail_;
  bool needs_flush_{};
};

}  // namespace tablecue
