#pragma once

#include <array>
#include <mutex>
#include <random>
#include <stop_token>

#include "tests/support/daemon.h"
#include "tests/system/crash/audit.h"

namespace tablecue::testing {

// The writers of tables a, b and c, who remember what the daemon told them across its restarts.
class Senders {
 public:
  explicit Senders(const TestDaemon& daemon) : daemon_(daemon) {}

  // One sender: single commits, batches, repeats and resends, until it is stopped or gets no 200. Several may run.
  void send_until(const std::stop_token& stop, std::uint32_t seed);

  // Repeats what was acknowledged since the last check, all of which the daemon must know. False if it gave no 200.
  bool check_memory();

  // These need a daemon that stays up.
  void resend_all();
  void commit_to_every_table();

  void add_to(Evidence& evidence) const;
  std::size_t acknowledged_commits() const { return acknowledged_.size(); }
  std::size_t resent_requests() const { return resent_requests_; }

 private:
  static constexpr auto tables = std::to_array<std::string_view>({"a", "b", "c"});

  struct Commit {
    std::size_t table{};
    std::int64_t version{};
  };
  struct Request {
    std::vector<Commit> fresh{};
    std::vector<Commit> repeats{};
  };

  Request next_request(std::mt19937& random);
  bool send(Request request);
  Answer post(const std::vector<Commit>& commits) const;

  const TestDaemon& daemon_;
  std::mutex mutex_;
  std::array<std::int64_t, tables.size()> next_versions_{};
  std::vector<Request> unanswered_;
  std::vector<Commit> acknowledged_;
  std::size_t checked_{};  // How many of `acknowledged_`.
  std::size_t forgotten_{};
  std::size_t resent_requests_{};
};

}  // namespace tablecue::testing
