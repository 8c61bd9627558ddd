#include "tests/system/crash/audit.h"

#include <algorithm>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

namespace tablecue::testing {
namespace {

using Faults = std::vector<std::string>;
using Receipts = std::vector<const Receipt*>;
using Attempts = std::map<std::int64_t, Receipts>;
using Runs = std::map<std::string, Attempts>;  // By key.

bool succeeded(const Receipts& receipts) { return std::ranges::any_of(receipts, &Receipt::succeeded); }

void audit_attempt(const Receipts& receipts, Faults& faults) {
  const Receipt& first = *receipts.front();
  const std::string name = fmt::format("attempt {} of {} ({})", first.attempt, first.key, first.job);
  if (!first.by_http) {
    if (receipts.size() > 1) faults.push_back(fmt::format("double start: {} started {} times", name, receipts.size()));
    return;
  }
  const std::string token = first.attempt == 1 ? first.key : fmt::format("{}-{}", first.key, first.attempt);
  for (const Receipt* const request : receipts) {
    if (request->idempotency_key != token) {
      faults.push_back(fmt::format("wrong Idempotency-Key: {} came with {}", name, request->idempotency_key));
    }
  }
}

// A target tells requests apart by their Idempotency-Key alone, whatever attempt their bodies name.
void audit_bodies(const std::vector<Receipt>& receipts, Faults& faults) {
  std::map<std::string_view, std::string_view> bodies;
  for (const Receipt& request : receipts) {
    if (request.by_http &&
        bodies.emplace(request.idempotency_key, request.document).first->second != request.document) {
      faults.push_back(fmt::format("changed body: Idempotency-Key {} ({})", request.idempotency_key, request.job));
    }
  }
}

void audit_run(const Attempts& attempts, bool shims_were_killed, Faults& faults) {
  const Receipt& first = *attempts.begin()->second.front();
  const std::int64_t last = attempts.rbegin()->first;
  if (!shims_were_killed && last != std::ssize(attempts)) {
    faults.push_back(fmt::format("skipped attempt: {} started {} of its {}", first.key, attempts.size(), last));
  }
  for (const auto& [attempt, receipts] : attempts) {
    audit_attempt(receipts, faults);
    if (receipts.front()->tables != first.tables) faults.push_back(fmt::format("changed range: {}", first.key));
    if (attempt != last && succeeded(receipts)) {
      faults.push_back(fmt::format("repeated work: {} was tried again after attempt {} succeeded", first.key, attempt));
    }
  }
}

// Returns the version that the job's successful runs reach.
std::int64_t audit_chain(const std::string& job, const std::string& table, const Runs& runs, Faults& faults) {
  std::vector<Receipt::Versions> ranges;
  for (const auto& [key, attempts] : runs) {
    const Receipts& last = attempts.rbegin()->second;
    if (succeeded(last)) ranges.push_back(last.front()->tables.at(table));
  }
  std::ranges::sort(ranges);
  std::int64_t reached = -1;
  for (const auto& [after, through] : ranges) {
    if (after != reached) {
      faults.push_back(fmt::format("{}: {} reached version {} of {}, and went on after {}",
                                   after > reached ? "gap" : "overlap", job, reached, table, after));
    }
    reached = std::max(reached, through);
  }
  return reached;
}

void audit_job(const WatchingJob& job, const Runs& runs, const Evidence& evidence, Coverage coverage, Faults& faults) {
  for (const auto& [key, attempts] : runs) {
    audit_run(attempts, evidence.shims_were_killed, faults);
    const auto is_empty = [](const auto& table) { return table.second.after == table.second.through; };
    if (std::ranges::all_of(attempts.begin()->second.front()->tables, is_empty)) {
      faults.push_back(fmt::format("empty run: {} ({}) has no new version", key, job.name));
    }
  }
  Faults losses;
  for (const std::string& table : job.tables) {
    const std::int64_t reached = audit_chain(job.name, table, runs, faults);
    const auto acknowledged = evidence.highest_acknowledged.find(table);
    if (acknowledged != evidence.highest_acknowledged.end() && acknowledged->second > reached) {
      losses.push_back(fmt::format("loss: version {} of {} was acknowledged, but {} reached only {}",
                                   acknowledged->second, table, job.name, reached));
    }
  }
  const bool may_wait = !job.retries || (job.needs_all && losses.size() < job.tables.size());
  if (coverage == Coverage::everything || !may_wait) faults.insert(faults.end(), losses.begin(), losses.end());
}

}  // namespace

Receipt receipt_of(const std::string& document) {
  const boost::json::value run = boost::json::parse(document);
  Receipt receipt{.job = run.at("job").as_string().c_str(),
                  .key = run.at("key").as_string().c_str(),
                  .attempt = run.at("attempt").as_int64(),
                  .document = document};
  for (const auto& [table, range] : run.at("tables").as_object()) {
    receipt.tables[table] = {range.at("from_version").as_int64(), range.at("version").as_int64()};
  }
  return receipt;
}

std::vector<std::string> audit(const Evidence& evidence, Coverage coverage) {
  std::map<std::string, Runs> runs_by_job;
  for (const Receipt& receipt : evidence.receipts) {
    runs_by_job[receipt.job][receipt.key][receipt.attempt].push_back(&receipt);
  }
  Faults faults;
  for (const WatchingJob& job : evidence.jobs) audit_job(job, runs_by_job[job.name], evidence, coverage, faults);
  audit_bodies(evidence.receipts, faults);
  if (evidence.forgotten_commits > 0) {
    faults.push_back(fmt::format("loss: {} acknowledged commits were accepted anew", evidence.forgotten_commits));
  }
  if (evidence.unknown_outcomes > 0 && !evidence.shims_were_killed) {
    faults.push_back(fmt::format("unknown: {} outcomes, though only the daemon died", evidence.unknown_outcomes));
  }
  return faults;
}

}  // namespace tablecue::testing
