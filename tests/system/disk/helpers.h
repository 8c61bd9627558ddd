#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <string>
#include <thread>

#include "storage/store/database.h"
#include "tests/support/daemon.h"

namespace tablecue::testing {

// The job `report` watches the table `orders`, and prints "reported".
extern const std::string_view one_job;

// Every file and folder under `folder`, with its content and the time of its last change.
std::map<std::filesystem::path, std::string> fingerprint(const std::filesystem::path& folder);

// Replaces `to`.
void copy_folder(const std::filesystem::path& from, const std::filesystem::path& to);

void change_file(const std::filesystem::path& file, const std::function<void(std::string&)>& change);

// The daemon must exit 1 before it listens, say `message`, and leave its data directory untouched.
void expect_refusal(TestDaemon& daemon, std::string_view message);

std::int64_t version_of(const TestDaemon& daemon, const std::string& table);

// The message of the StorageError that `action` throws, or empty.
std::string storage_error(const std::function<void()>& action);

// Sends versions 0, 1, 2... of a table, one at a time, until one gets no 200.
class Sender {
 public:
  Sender(const TestDaemon& daemon, std::string table);

  std::int64_t acknowledged() const { return acknowledged_; }  // The highest; -1 before the first.
  void wait_for_more(std::int64_t count) const;
  void join() { thread_.join(); }

 private:
  std::atomic<std::int64_t> acknowledged_{-1};
  std::jthread thread_;
};

// At one stroke, since a shim that outlives its daemon may still be writing in it.
void lose_folder(const std::filesystem::path& folder);

}  // namespace tablecue::testing
