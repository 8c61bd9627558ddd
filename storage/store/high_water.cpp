#include "storage/store/high_water.h"

#include <fcntl.h>
#include <zlib.h>

namespace tablecue {
namespace {

// The file is a length byte, the mark, padding and a checksum. It never changes size, and lies within one sector.
constexpr std::size_t checked_bytes = 56;

std::string with_checksum(std::string bytes) {
  bytes.resize(checked_bytes);
  return bytes + fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace

std::optional<JournalMark> read_high_water(const std::filesystem::path& file) {
  const auto bytes = read_small_file(file);
  if (!bytes || *bytes != with_checksum(*bytes)) return std::nullopt;
  return decode_mark(bytes->substr(1, static_cast<unsigned char>(bytes->front())));
}

HighWater::HighWater(const std::filesystem::path& file) : file_(file, O_WRONLY | O_CREAT) {}

void HighWater::write(const JournalMark& mark) const {
  const std::string bytes = encode_mark(mark);
  file_.write_at_start(with_checksum(static_cast<char>(bytes.size()) + bytes));
}

}  // namespace tablecue
