#pragma once

#include <random>

#include "bench/audit.h"
#include "bench/load.h"

namespace tablecue::bench {

struct Traffic {
  std::size_t batch{1};   // Commits a request.
  bool mixed{};           // Each commit of a request picks its own table.
  double duplicates{};    // The share that repeats an earlier version.
  double skew{};          // The exponent of Zipf's law over the tables; 0 is even.
  bool starts_in_turn{};  // The first commits go to each table once.
};

// Writes requests for /v1/commits, and keeps the ledger of them.
class CommitSource final : public RequestSource {
 public:
  // Each table's versions go on after its entry in `positions`.
  CommitSource(const Traffic& traffic, const std::vector<std::int64_t>& positions);

  void append_body(std::size_t connection, Time due, std::string& body) override;
  void on_acknowledged(std::size_t connection, std::string_view reply) override;
  void on_refused(std::size_t connection) override;

  const Ledger& ledger() const { return ledger_; }

 private:
  std::size_t pick_table();

  Traffic traffic_;
  Ledger ledger_;
  std::vector<std::string> openings_;  // By table: a commit's JSON up to its version.
  std::vector<std::vector<std::pair<std::size_t, std::int64_t>>> under_way_;  // By connection: new tables and versions.
  std::size_t next_in_turn_{};
  std::minstd_rand random_;
  std::discrete_distribution<std::size_t> skewed_;
};

}  // namespace tablecue::bench
