#pragma once

// Judges the promise from the outside: what commands and targets received, against what senders were told.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tablecue::testing {

struct WatchingJob {
  std::string name{};
  std::vector<std::string> tables{};
  bool needs_all{};
  bool retries{true};  // Without retries, a failed range waits for the next commit.
};

// One start of a command, or one request to an HTTP target.
struct Receipt {
  struct Versions {
    std::int64_t after{};
    std::int64_t through{};

    auto operator<=>(const Versions&) const = default;
  };

  std::string job{};
  std::string key{};
  std::int64_t attempt{};
  std::map<std::string, Versions> tables{};
  std::string document{};
  bool by_http{};
  std::string idempotency_key{};
  bool succeeded{};  // The receiver did this attempt's work.
};

Receipt receipt_of(const std::string& document);

struct Evidence {
  std::vector<WatchingJob> jobs{};
  std::vector<Receipt> receipts{};
  std::map<std::string, std::int64_t> highest_acknowledged{};  // By table.
  std::size_t forgotten_commits{};                             // Acknowledged, and later accepted as new.
  std::size_t unknown_outcomes{};
  bool shims_were_killed{};  // An attempt may then end unknown, or without having started.
};

enum class Coverage {
  what_is_due,  // An ALL_UPDATED job may still wait for a table, and a failed range for a commit.
  everything,
};

// One sentence for each broken promise.
std::vector<std::string> audit(const Evidence& evidence, Coverage coverage);

}  // namespace tablecue::testing
