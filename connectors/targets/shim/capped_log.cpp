#include "connectors/targets/shim/capped_log.h"

#include <algorithm>
#include <tuple>

#include <fcntl.h>
#include <unistd.h>

namespace tablecue {
namespace {

// Set aside for the line about what is left out, so that the file stays within the cap.
constexpr std::size_t gap_line_bytes = 64;

}  // namespace

CappedLog::CappedLog(std::string path, std::size_t max_bytes)
    : path_(std::move(path)),
      max_bytes_(max_bytes),
      tail_bytes_((max_bytes - std::min(max_bytes, gap_line_bytes)) / 2) {
  write_at(0, {});  // A silent command has a log too.
}

void CappedLog::append(std::string_view bytes) {
  if (plain_bytes_ == total_bytes_) plain_bytes_ += write_at(plain_bytes_, bytes.substr(0, max_bytes_ - plain_bytes_));
  total_bytes_ += bytes.size();
  needs_flush_ = plain_bytes_ < total_bytes_;
  tail_.append(bytes);
  if (tail_.size() > 2 * tail_bytes_) tail_.erase(0, tail_.size() - tail_bytes_);
}

void CappedLog::note(const std::string& message) {
  if (!tail_.empty() && tail_.back() != '\n') append("\n");
  append("tablecue: " + message + "\n");
}

void CappedLog::flush() {
  if (!std::exchange(needs_flush_, false)) return;
  const std::size_t head = std::min(plain_bytes_, tail_bytes_);
  const std::size_t tail = std::min(total_bytes_ - head, tail_bytes_);
  const std::size_t left_out = total_bytes_ - head - tail;
  std::string rest = left_out > 0 ? "\n[tablecue: " + std::to_string(left_out) + " bytes left out]\n" : "";
  rest.append(tail_, tail_.size() - tail);
  const std::size_t size = head + write_at(head, rest);
  std::ignore = ftruncate(file_.get(), static_cast<off_t>(size));
}

std::size_t CappedLog::write_at(std::size_t offset, std::string_view bytes) {
  if (!file_) file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (bytes.empty()) return 0;
  return std::max<ssize_t>(0, pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)));
}

}  // namespace tablecue
