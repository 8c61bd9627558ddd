#include "storage/data_directory.h"

#include <charconv>

#include <fcntl.h>
#include <sys/file.h>

#include "rules/text.h"
#include "storage/journal.h"

namespace tablecue {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view format_file = "FORMAT";
constexpr std::string_view unfinished_format_file = "FORMAT.new";
constexpr std::string_view distrust_file = "RESTORED";
constexpr std::string_view format_label = "tablecue data format ";

void check_format(const fs::path& path, std::string_view text) {
  int format = 0;
  if (text.starts_with(format_label)) {
    std::from_chars(text.data() + format_label.size(), text.data() + text.size(), format);
  }
  if (format > data_format) {
    throw StorageError(fmt::format(
        "the data directory {} has format {}, and this program knows only up to {}. Run the newer tablecue that wrote "
        "it. Nothing was changed.",
        path.string(), format, data_format));
  }
  if (format != data_format) {
    throw StorageError(fmt::format("{} holds {}, which names no format. Copy that file from a backup.",
                                   (path / format_file).string(), quote(trimmed(text))));
  }
}

fs::path folder_path(const fs::path& path) {
  const fs::path normal = fs::absolute(path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

}  // namespace

DataDirectory::DataDirectory(const fs::path& path) : path_(folder_path(path)) {
  create_folder_durably(path_);
  // The lock is on the folder itself, so there is no lock file for anybody to tidy away.
  lock_.emplace(path_, O_RDONLY | O_DIRECTORY);
  if (flock(lock_->get(), LOCK_EX | LOCK_NB) != 0) {
    throw StorageError(fmt::format(
        "the data directory {} is in use by another tablecue. Stop that one, or give this one its own data_dir.",
        path_.string()));
  }
  if (const auto format = read_small_file(path_ / format_file)) {
    check_format(path_, *format);
    return;
  }
  if (fs::exists(path_ / unfinished_format_file)) {
    fs::remove_all(database());
    fs::remove(high_water());
    set_distrust(std::nullopt);
  } else if (fs::exists(database()) || fs::exists(high_water())) {
    throw StorageError(fmt::format(
        "{} has a database but no {} file. If it is a data directory, copy that file from a backup; if not, choose "
        "another data_dir.",
        path_.string(), format_file));
  }
  write_durably(path_ / unfinished_format_file, fmt::format("{}{}\n", format_label, data_format));
  is_new_ = true;
}

bool DataDirectory::exists(const fs::path& path) { return fs::exists(path / format_file); }

void DataDirectory::finish_creation() {
  sync_path(path_);
  fs::rename(path_ / unfinished_format_file, path_ / format_file);
  sync_path(path_);
  is_new_ = false;
}

std::optional<std::string> DataDirectory::distrust() const { return read_small_file(path_ / distrust_file); }

void DataDirectory::set_distrust(const std::optional<std::string>& message) const {
  if (message) {
    write_durably(path_ / distrust_file, *message);
  } else if (fs::remove(path_ / distrust_file)) {
    sync_path(path_);
  }
}

std::uintmax_t DataDirectory::free_bytes() const { return fs::space(path_).available; }

}  // namespace tablecue
