#include "storage/maintenance/log_salvage.h"

#include <bit>
#include <fstream>

#include <boost/crc.hpp>

#include "storage/store/files.h"
#include "storage/store/rocks.h"

namespace tablecue {
namespace {

// A log is a row of blocks. Each holds fragments: a checksum (4 bytes), a length (2), a type (1) and the payload.
constexpr std::size_t block_bytes = 32768;
constexpr std::size_t header_bytes = 7;
enum class FragmentType : char { whole = 1, first, middle, last };

struct Fragment {
  FragmentType type{};
  std::string_view payload{};
};

std::uint32_t little_endian(std::string_view bytes) {
  std::uint32_t number = 0;
  for (std::size_t at = bytes.size(); at > 0; --at) number = number << 8 | static_cast<unsigned char>(bytes[at - 1]);
  return number;
}

// CRC-32C, masked as RocksDB stores it.
std::uint32_t checksum_of(std::string_view bytes) {
  boost::crc_optimal<32, 0x1edc6f41, 0xffffffff, 0xffffffff, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return std::rotr(static_cast<std::uint32_t>(crc.checksum()), 15) + 0xa282ead8;
}

// Null if it is damaged.
std::optional<Fragment> take_fragment(std::string_view& block) {
  const std::size_t length = little_endian(block.substr(4, 2));
  if (header_bytes + length > block.size()) return std::nullopt;
  const std::string_view checked = block.substr(header_bytes - 1, length + 1);
  if (checksum_of(checked) != little_endian(block.substr(0, 4))) return std::nullopt;
  block.remove_prefix(header_bytes + length);
  return Fragment{static_cast<FragmentType>(checked.front()), checked.substr(1)};
}

class WriteReader final : public rocksdb::WriteBatch::Handler {
 public:
  void Put(const rocksdb::Slice& key, const rocksdb::Slice& value) override {
    if (key == mark_key()) {
      write.mark = decode_mark(value.ToStringView());
    } else {
      write.batch.put(key.ToString(), value.ToString());
    }
  }
  void Delete(const rocksdb::Slice& key) override { write.batch.erase(key.ToString()); }

  LoggedWrite write;
};

void salvage_log(const std::filesystem::path& path, const std::function<void(const LoggedWrite&)>& visit) {
  std::ifstream file(path, std::ios::binary);
  std::string buffer(block_bytes, '\0');
  std::optional<std::string> record;
  while (file.read(buffer.data(), block_bytes).gcount() > 0) {
    for (std::string_view block(buffer.data(), file.gcount()); block.size() >= header_bytes;) {
      const auto fragment = take_fragment(block);
      if (!fragment) {
        record.reset();
        break;  // Only the next block has a known start.
      }
      const auto [type, payload] = *fragment;
      if (type == FragmentType::whole || type == FragmentType::first) record.emplace();
      if (!record) continue;
      record->append(payload);
      if (type != FragmentType::whole && type != FragmentType::last) continue;
      WriteReader reader;
      if (rocksdb::WriteBatch(*std::exchange(record, std::nullopt)).Iterate(&reader).ok()) visit(reader.write);
    }
  }
}

}  // namespace

void salvage_logs(const std::filesystem::path& folder, const std::function<void(const LoggedWrite&)>& visit) {
  for (const auto& path : numbered_files(folder, ".log")) salvage_log(path, visit);
}

}  // namespace tablecue
