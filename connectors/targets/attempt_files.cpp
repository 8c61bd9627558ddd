#include "connectors/targets/attempt_files.h"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <random>

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "connectors/targets/crash_point.h"
#include "connectors/targets/posix.h"

namespace tablecue {
namespace {

namespace fs = std::filesystem;

void remove_file(const std::string& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT) spdlog::warn("cannot remove {}: {}", path, std::strerror(errno));
}

}  // namespace

AttemptPaths paths_of(const std::string& data_dir, const AttemptId& id) {
  return {data_dir, fmt::format("{}.{}", id.key, id.attempt)};
}

std::optional<std::string> read_output(const std::string& data_dir, const AttemptId& id) {
  return read_if_present(paths_of(data_dir, id).log());
}

void remove_output(const std::string& data_dir, const Run& run) {
  for (std::uint32_t attempt = run.attempt; attempt > 0; --attempt) {
    remove_file(paths_of(data_dir, {run.key, attempt}).log());
  }
}

void remove_output_unless(const std::string& data_dir, const std::function<bool(const RunKey&)>& is_kept) {
  const fs::path folder = fs::path(AttemptPaths{data_dir}.log()).parent_path();
  if (!fs::exists(folder)) return;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == ".log" && !is_kept({entry.path().stem().stem()})) remove_file(entry.path());
  }
}

std::set<AttemptId> remove_stale_attempts(const std::string& data_dir, const std::set<AttemptId>& open) {
  const fs::path folder = AttemptPaths{data_dir}.folder();
  if (!fs::exists(folder)) return {};
  std::set<std::string> stale;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.is_regular_file() && entry.path().has_extension()) stale.insert(entry.path().stem());
  }
  std::set<AttemptId> launched;
  for (const AttemptId& id : open) {
    if (stale.erase(paths_of(data_dir, id).name) > 0) launched.insert(id);
  }
  for (const std::string& name : stale) {
    const AttemptPaths paths{data_dir, name};
    if (!fs::exists(paths.lock()) || try_lock(paths.lock())) remove_attempt_files(paths);
  }
  return launched;
}

std::string FilesId::get() {
  constexpr std::size_t id_bytes = 32;
  const std::lock_guard lock(mutex_);
  const std::string path = paths_.folder() + "/id";
  if (!stored_.empty() && access(path.c_str(), F_OK) == 0) return stored_;
  stored_.clear();
  std::random_device random;
  std::string fresh = fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
  try {
    if (const auto found = read_if_present(path); found && found->size() == id_bytes) return stored_ = *found;
    make_attempt_folders(paths_.data_dir);
    const Descriptor file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
    write_all(file, fresh, path);
    checked(fsync(file.get()), path);
    sync_folder(paths_.folder());
    stored_ = fresh;
  } catch (const std::system_error& error) {
    spdlog::warn("cannot keep the id of attempts/: {}", error.what());
  }
  return fresh;
}

bool has_trace_of_start(const AttemptPaths& paths) {
  return fs::is_regular_file(paths.log()) || fs::exists(paths.exit_draft()) || fs::exists(paths.exit_record());
}

void remove_attempt_files(const AttemptPaths& paths) {
  remove_file(paths.document());
  remove_file(paths.files());
  remove_file(paths.claim());
  TC_CRASH_POINT("daemon_removed_claim");
  remove_file(paths.exit_draft());
  remove_file(paths.exit_record());
  remove_file(paths.lock());
}

void note_in_output(const AttemptPaths& paths, std::string_view message) {
  try {
    make_attempt_folders(paths.data_dir);
    const std::string path = paths.log();
    write_all(open_file(path, O_WRONLY | O_CREAT | O_APPEND), fmt::format("tablecue: {}\n", message), path);
  } catch (const std::system_error& error) {
    spdlog::warn("cannot add to a run's log: {}", error.what());
  }
}

}  // namespace tablecue
