#include "storage/store/data_directory.h"

#include <charconv>

#include <fcntl.h>
#include <sys/file.h>

#include "storage/records/journal.h"

namespace tablecue {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view format_file = "FORMAT";
// The names that it has until the directory is whole.
constexpr std::string_view first_start_file = "FORMAT.new";
constexpr std::string_view copy_file = "FORMAT.copy";
constexpr std::string_view restore_note_file = "RESTORED";
constexpr std::string_view format_label = "tablecue data format ";

// Returns whether the text names the format of this program.
bool check_format(const fs::path& path, std::string_view text) {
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
  return format == data_format;
}

fs::path folder_path(const fs::path& path) {
  const fs::path normal = fs::absolute(path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

}  // namespace

DataDirectory::DataDirectory(const fs::path& path, Use use) : path_(folder_path(path)) {
  const bool writes = use == Use::serve || use == Use::fill;
  const auto refusal = [&](std::string_view reason) { return StorageError(path_.string().append(" ").append(reason)); };
  if (writes) create_folder_durably(path_);
  if (!fs::is_directory(path_))
    throw refusal("is not a data directory or backup of tablecue: there is no such folder.");
  // The lock is on the folder itself, so there is no lock file for anybody to tidy away.
  lock_.emplace(path_, O_RDONLY | O_DIRECTORY);
  if (flock(lock_->get(), (writes ? LOCK_EX : LOCK_SH) | LOCK_NB) != 0) {
    throw StorageError(fmt::format("the data directory {} is in use by another tablecue. Stop that one{}.",
                                   path_.string(), writes ? ", or give this one its own data_dir" : " first"));
  }
  // To start afresh here would pass for a restore that worked, and run again all that the backup remembers.
  if (fs::exists(path_ / copy_file)) {
    throw refusal("holds a backup, restore or repair that was cut short. Delete the folder, and run that again.");
  }
  const auto format = read_small_file(path_ / format_file);
  has_format_ = format && check_format(path_, *format);
  const bool was_made =
      format || (!fs::exists(path_ / first_start_file) && (fs::exists(database()) || fs::exists(high_water())));
  if (!was_made) {
    if (!writes) throw refusal("is not a data directory or backup of tablecue.");
    begin_creation(use == Use::fill ? copy_file : first_start_file);
  } else if (use == Use::fill) {
    throw refusal("is not empty, and nothing is ever overwritten.");
  } else if (!has_format_ && use != Use::salvage) {
    throw refusal(
        "has no readable FORMAT file. If it is a data directory, copy that file from a backup, or run `tablecue "
        "repair`, which works on a copy; if not, name another folder.");
  }
}

void DataDirectory::begin_creation(std::string_view marker) {
  fs::remove_all(database());
  fs::remove(high_water());
  unfinished_format_ = path_ / marker;
  write_durably(unfinished_format_, fmt::format("{}{}\n", format_label, data_format));
}

void DataDirectory::finish_creation() {
  sync_path(path_);
  fs::rename(unfinished_format_, path_ / format_file);
  sync_path(path_);
  unfinished_format_.clear();
  has_format_ = true;
}

std::optional<std::string> DataDirectory::restore_note() const { return read_small_file(path_ / restore_note_file); }

void DataDirectory::set_restore_note(const std::optional<std::string>& message) const {
  if (message) {
    write_durably(path_ / restore_note_file, *message);
  } else if (fs::remove(path_ / restore_note_file)) {
    sync_path(path_);
  }
}

std::uintmax_t DataDirectory::free_bytes() const { return fs::space(path_).available; }

}  // namespace tablecue
