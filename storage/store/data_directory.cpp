#include "storage/store/data_directory.h"

#include <charconv>
#include <utility>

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
// These two exist while the format is upgraded.
constexpr std::string_view upgrade_file = "FORMAT.upgrade";
constexpr std::string_view upgrade_folder = "db.upgrade";
constexpr std::string_view restore_note_file = "RESTORED";
constexpr std::string_view format_label = "tablecue data format ";

// Zero if the text names none.
int format_in(const fs::path& path, std::string_view text) {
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
  return std::max(format, 0);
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
  format_ = format ? format_in(path_, *format) : 0;
  const bool was_made =
      format || (!fs::exists(path_ / first_start_file) && (fs::exists(database()) || fs::exists(high_water())));
  if (!was_made) {
    if (!writes) throw refusal("is not a data directory or backup of tablecue.");
    begin_creation(use == Use::fill ? copy_file : first_start_file);
  } else if (use == Use::fill) {
    throw refusal("is not empty, and nothing is ever overwritten.");
  } else if (!has_format() && use != Use::salvage) {
    throw refusal(
        "has no readable FORMAT file. If it is a data directory, copy that file from a backup, or run `tablecue "
        "repair`, which works on a copy; if not, name another folder.");
  }
  if (use == Use::serve && format_ == data_format) replace_database();
}

void DataDirectory::begin_creation(std::string_view marker) {
  fs::remove_all(database());
  fs::remove(high_water());
  unfinished_format_ = path_ / marker;
  write_durably(unfinished_format_, "");
}

void DataDirectory::finish_creation(int format) { write_format(std::exchange(unfinished_format_, {}), format); }

void DataDirectory::write_format(const fs::path& draft, int format) {
  write_durably(draft, fmt::format("{}{}\n", format_label, format));
  fs::rename(draft, path_ / format_file);
  sync_path(path_);
  format_ = format;
}

fs::path DataDirectory::database() const {
  return format_ == data_format && fs::exists(path_ / upgrade_folder) ? path_ / upgrade_folder : path_ / "db";
}

fs::path DataDirectory::begin_upgrade() const {
  fs::remove_all(path_ / upgrade_folder);
  return path_ / upgrade_folder;
}

// The new FORMAT file decides. Whoever finds it beside the upgrade's folder finishes the rest.
void DataDirectory::finish_upgrade() {
  write_format(path_ / upgrade_file, data_format);
  replace_database();
}

void DataDirectory::replace_database() const {
  if (!fs::exists(path_ / upgrade_folder)) return;
  fs::remove_all(path_ / "db");
  fs::rename(path_ / upgrade_folder, path_ / "db");
  sync_path(path_);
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
