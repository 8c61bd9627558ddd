#include <algorithm>
#include <system_error>

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "connectors/stores/fault.h"
#include "connectors/stores/store.h"

namespace tablecue {
namespace {

constexpr std::size_t page_size = 1000;

// The names in each folder that a listing has begun and not finished.
using OpenFolders = std::map<std::string, std::vector<std::string>>;

WallTime time_of(timespec time) { return WallTime{std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1000)}; }

bool is_absence(int error) { return error == ENOENT || error == ENOTDIR; }

ReadFault fault_of(int error, const std::string& path) {
  const std::string cause = fmt::format("{}: {}", quote(path), std::generic_category().message(error));
  if (is_absence(error)) return ReadFault::missing(cause);
  return error == EACCES || error == EPERM ? ReadFault::forbidden(cause) : ReadFault::failing(cause);
}

// Null at the end, and after an error, which only errno tells apart.
const dirent* next_entry(DIR& folder) {
  errno = 0;
  return readdir(&folder);
}

enum class EntryKind { folder, link_to_folder, other };

EntryKind kind_of(DIR& folder, const dirent& entry) {
  const auto type_by_stat = [&](int flags) -> int {
    struct stat status{};
    if (fstatat(dirfd(&folder), entry.d_name, &status, flags) != 0) return DT_UNKNOWN;
    return IFTODT(status.st_mode);
  };
  // Not every file system tells an entry's type in its listing.
  const int type = entry.d_type != DT_UNKNOWN ? entry.d_type : type_by_stat(AT_SYMLINK_NOFOLLOW);
  if (type == DT_LNK && type_by_stat(0) == DT_DIR) return EntryKind::link_to_folder;
  return type == DT_DIR ? EntryKind::folder : EntryKind::other;
}

class OpenFile {
 public:
  // Opening a named pipe must not wait for a writer.
  explicit OpenFile(const std::string& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
  ~OpenFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

class LocalStore final : public Store {
 public:
  LocalStore(std::string folder, std::stop_token stop) : root_(std::move(folder) + "/"), stop_(std::move(stop)) {}

  Listing list(const ListQuery& query) override {
    const auto* const kept = std::any_cast<std::shared_ptr<OpenFolders>>(&query.memory);
    const auto folders = kept != nullptr ? *kept : std::make_shared<OpenFolders>();
    Listing listing{.memory = folders, .time = std::chrono::floor<Duration>(std::chrono::system_clock::now())};
    walk(query, "", *folders, listing);
    return listing;
  }

  std::optional<std::string> get(const std::string& path, std::uint64_t offset, std::size_t length) override {
    throw_if_stopped(stop_);
    const OpenFile file(root_ + path);
    struct stat status{};
    if (file.descriptor() < 0 || fstat(file.descriptor(), &status) != 0) {
      const int error = errno;
      if (is_absence(error)) return std::nullopt;
      throw fault_of(error, root_ + path);
    }
    if (!S_ISREG(status.st_mode)) return std::nullopt;
    const auto size = static_cast<std::uint64_t>(status.st_size);
    std::string content(std::min(length, size - std::min(size, offset)), '\0');
    for (std::size_t done = 0; done < content.size();) {
      const ssize_t count =
          pread(file.descriptor(), &content[done], content.size() - done, static_cast<off_t>(offset + done));
      if (const int error = errno; count < 0 && error != EINTR) throw fault_of(error, root_ + path);
      if (count == 0) content.resize(done);
      done += std::max<ssize_t>(count, 0);
    }
    return content;
  }

  bool shows_partial_files() const override { return true; }

 private:
  // The wanted names in one folder, sorted. A subfolder's ends in "/", so that the order is a store's.
  std::vector<std::string> names_in(const ListQuery& query, const std::string& subfolder, Listing& listing) const {
    const std::string& after = query.page.empty() ? query.after : query.page;
    const std::string path = root_ + query.folder + subfolder;
    std::vector<std::string> names;
    // Every poll comes here, and a directory_iterator parses each path and makes more system calls.
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
    while (const dirent* const entry = folder ? next_entry(*folder) : nullptr) {
      throw_if_stopped(stop_);
      const std::string own_name = entry->d_name;
      if (own_name == "." || own_name == "..") continue;
      std::string name = subfolder + own_name;
      const EntryKind kind = kind_of(*folder, *entry);
      if (!query.recursive && kind != EntryKind::other) listing.folders.push_back(own_name);
      // A link to a folder is not followed, since it may lead in a circle.
      const bool is_folder = kind == EntryKind::folder;
      if (is_folder) {
        if (!query.recursive || own_name[0] == '_' || own_name[0] == '.' || own_name == "lost+found") continue;
        name += '/';
      }
      if (name > after || (is_folder && after.starts_with(name))) names.push_back(std::move(name));
    }
    if (const int error = errno; error != 0 && (subfolder.empty() || !is_absence(error))) throw fault_of(error, path);
    std::ranges::sort(names);
    return names;
  }

  void walk(const ListQuery& query, const std::string& subfolder, OpenFolders& folders, Listing& listing) const {
    if (!folders.contains(subfolder)) folders.emplace(subfolder, names_in(query, subfolder, listing));
    const std::vector<std::string>& names = folders.at(subfolder);
    auto next = std::ranges::upper_bound(names, query.page);
    if (next != names.begin() && std::prev(next)->ends_with('/') && query.page.starts_with(*std::prev(next))) --next;
    for (; next != names.end(); ++next) {
      const std::string& name = *next;
      if (listing.files.size() == page_size) {
        listing.next_page = listing.files.back().name;
        return;
      }
      if (name.ends_with('/')) {
        walk(query, name, folders, listing);
        if (!listing.next_page.empty()) return;
        continue;
      }
      const std::string path = root_ + query.folder + name;
      struct stat status{};
      if (stat(path.c_str(), &status) != 0) {
        if (const int error = errno; !is_absence(error) && error != ELOOP) throw fault_of(error, path);
      } else if (S_ISREG(status.st_mode)) {
        const auto [seconds, nanoseconds] = status.st_mtim;
        listing.files.push_back({.name = name,
                                 .size = static_cast<std::uint64_t>(status.st_size),
                                 .modified = time_of(status.st_mtim),
                                 .tag = fmt::format("{}-{}.{:09}", status.st_size, seconds, nanoseconds),
                                 .arrived = time_of(status.st_ctim)});
      }
    }
    folders.erase(subfolder);
  }

  std::string root_;
  std::stop_token stop_;
};

}  // namespace

std::unique_ptr<Store> open_local_store(std::string folder, std::stop_token stop) {
  return std::make_unique<LocalStore>(std::move(folder), std::move(stop));
}

}  // namespace tablecue
