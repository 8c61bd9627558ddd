#include "bench/commits.h"

#include <fmt/format.h>

namespace tablecue::bench {

CommitSource::CommitSource(const Traffic& traffic, const std::vector<std::int64_t>& positions) : traffic_(traffic) {
  std::vector<double> weights;
  for (std::size_t table = 0; table < positions.size(); ++table) {
    ledger_.tables.push_back({.base = positions[table]});
    openings_.push_back(fmt::format(R"({{"table":"{}{}","version":)", table_prefix, table));
    weights.push_back(std::pow(static_cast<double>(table + 1), -traffic.skew));
  }
  skewed_ = std::discrete_distribution<std::size_t>(weights.begin(), weights.end());
}

void CommitSource::append_body(std::size_t connection, Time due, std::string& body) {
  if (under_way_.size() <= connection) under_way_.resize(connection + 1);
  under_way_[connection].clear();
  std::size_t table = 0;
  for (std::size_t item = 0; item < traffic_.batch; ++item) {
    if (item == 0 || traffic_.mixed) table = pick_table();
    TableLedger& sent = ledger_.tables[table];
    std::int64_t version = sent.last_sent() + 1;
    if (traffic_.duplicates > 0 && !sent.due.empty() && std::bernoulli_distribution(traffic_.duplicates)(random_)) {
      version = std::uniform_int_distribution(sent.base + 1, sent.last_sent())(random_);
    } else {
      sent.due.push_back(due);
      under_way_[connection].emplace_back(table, version);
    }
    const fmt::format_int digits(version);
    body.append(openings_[table]).append(digits.data(), digits.size()).append("}\n");
  }
}

void CommitSource::on_acknowledged(std::size_t /*connection*/, std::string_view reply) {
  ledger_.accepted += static_cast<std::size_t>(number_after(reply, R"("accepted":)"));
}

void CommitSource::on_refused(std::size_t connection) {
  for (const auto& [table, version] : under_way_[connection]) ledger_.tables[table].unacknowledged.insert(version);
}

std::size_t CommitSource::pick_table() {
  if (traffic_.starts_in_turn && next_in_turn_ < openings_.size()) return next_in_turn_++;
  return traffic_.skew > 0 ? skewed_(random_) : random_() % openings_.size();
}

}  // namespace tablecue::bench
