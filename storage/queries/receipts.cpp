#include "storage/queries/receipts.h"

#include <algorithm>

#include "base/prose.h"
#include "base/refusal.h"
#include "base/text.h"
#include "rules/partition/partition.h"
#include "rules/run/ranges.h"
#include "storage/records/keys.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

using keys::Kind;

constexpr std::size_t max_runs_searched = 10'000;
constexpr std::size_t max_records_searched = 1'000'000;
// Of one commit.
constexpr std::size_t max_partitions_traced = 100;

// Whether this run ends before the commit. So then does every older run of its job.
bool ends_before(const Range& range, const CommitEntry& entry) {
  if (range.to.life != entry.logged.life) return range.to.life < entry.logged.life;
  const auto& version = entry.logged.commit.version;
  return version ? range.to.version < *version : range.to.sequence < entry.sequence;
}

// Ranges only rise from run to run, so the search goes outwards from the page's own time, and ends on each side at
// the first run that lies wholly beyond it.
void find_range_runs(const Reader& reader, JobId job, std::vector<CommitEntry>& entries) {
  const TableName& table = entries.front().table;
  const Sequence oldest = entries.back().sequence;
  for (const Direction direction : {Direction::older, Direction::newer}) {
    std::size_t searched = 0;
    scan_runs(reader, keys::prefix(Kind::job_run, job), oldest, direction, [&](const Run& run) {
      if (run.is_repeat || run.partition) return ++searched < max_runs_searched;
      const auto found = run.tables.find(table);
      if (found == run.tables.end()) return direction == Direction::newer && ++searched < max_runs_searched;
      const Range& range = found->second;
      bool covers_any = false;
      std::size_t ahead = 0;
      for (CommitEntry& entry : entries) {
        ahead += ends_before(range, entry) ? 1 : 0;
        if (!covers(range, entry.logged, entry.sequence)) continue;
        entry.runs.push_back(run.key);
        covers_any = true;
      }
      const bool beyond = direction == Direction::older
                              ? ahead == entries.size()
                              : ahead == 0 && !covers_any && run.state() == RunState::succeeded;
      return !beyond && ++searched < max_runs_searched;
    });
  }
}

bool changes_data(const LoggedCommit& logged) {
  return logged.verdict == Verdict::change || logged.verdict == Verdict::late || logged.verdict == Verdict::history;
}

std::set<std::string> partitions_of(const Reader& reader, const Watcher& job, const CommitEntry& entry) {
  const PartitionSpec& spec = *job.partition_by;
  std::set<std::string> names;
  const auto add = [&](const Partition& partition) {
    if (!is_pattern(partition.series)) return void(names.insert(partition.name));
    const Partition dated = partition_at(spec, period_of(*partition.window), partition.window->start);
    scan(reader, keys::series(job.id, ""), [&](std::string_view key, std::string_view value) {
      const std::string series(keys::name_after_job(key));
      if (matches(partition.series, series) && decode<Series>(value).first < dated.window->end)
        names.insert(in_series(spec, dated, series).name);
      return names.size() < max_partitions_traced;
    });
  };
  for (const PartitionValues& values : entry.logged.commit.partitions) {
    try {
      for (const Placement& placement : place(spec, entry.table, values)) add(placement.partition);
    } catch (const Refusal&) {
      continue;  // The job shows it.
    }
    if (names.size() >= max_partitions_traced) break;
  }
  return names;
}

std::optional<PartitionState> find_partition(const Reader& reader, JobId job, const std::string& name) {
  return decode_if_any<PartitionState>(reader.get(keys::partition(job, name)));
}

bool started_after(const Run& run, const CommitEntry& entry) {
  const auto range = run.tables.find(entry.table);
  return !run.is_repeat && run.admitted_at >= entry.received_at && range != run.tables.end() &&
         covers(range->second, entry.logged, entry.sequence);
}

// A commit goes into the first run of each of its partitions that started after it came.
void find_partition_runs(const Reader& reader, const Watcher& job, std::vector<CommitEntry>& entries) {
  std::multimap<std::string, CommitEntry*> sought;
  std::map<CommitEntry*, std::map<std::string, RunKey>> found;
  for (CommitEntry& entry : entries) {
    if (!changes_data(entry.logged)) continue;
    for (const std::string& name : partitions_of(reader, job, entry)) {
      const auto state = find_partition(reader, job.id, name);
      const auto newest = state && state->run ? find_run(reader, *state->run) : std::nullopt;
      if (!newest || !started_after(*newest, entry)) continue;
      found[&entry][name] = newest->key;
      if (state->revision > 1) sought.emplace(name, &entry);
    }
  }
  std::size_t searched = 0;
  scan_runs(reader, keys::prefix(Kind::job_run, job.id), entries.back().sequence, Direction::newer,
            [&](const Run& run) {
              for (auto [item, end] = sought.equal_range(run.partition.value_or("")); item != end;) {
                const bool is_found = started_after(run, *item->second);
                if (is_found) found[item->second][item->first] = run.key;
                item = is_found ? sought.erase(item) : std::next(item);
              }
              return !sought.empty() && ++searched < max_runs_searched;
            });
  for (auto& [entry, runs] : found) {
    for (auto& [name, key] : runs) entry->runs.push_back(std::move(key));
  }
}

void find_runs(const Reader& reader, const Watcher& job, std::vector<CommitEntry>& entries) {
  if (job.partition_by) return find_partition_runs(reader, job, entries);
  find_range_runs(reader, job.id, entries);
}

// For an entry whose `runs` are filled in. Empty for a change that a run has covered.
std::string why_no_run(const CommitEntry& entry, Life current_life, bool is_watched) {
  switch (entry.logged.verdict) {
    case Verdict::no_data: return "It changed no data.";
    case Verdict::late: return "A higher version came before it.";
    case Verdict::event: return "It is an event, not a commit.";
    case Verdict::other_source: return "The table's `source` names another sender.";
    case Verdict::more_partitions: return "It is a duplicate.";
    case Verdict::notice: return "It is a notice, which had the table's own log read. Only that log counts.";
    case Verdict::history: return "It was in the table's log before the first read.";
    case Verdict::named: return "It is a notice that named a commit of the table's history, which made that a change.";
    case Verdict::change: break;
  }
  if (!entry.runs.empty()) return "";
  if (!is_watched) return "No job watches this table.";
  if (entry.logged.life != current_life) return "The table began a new life before a job ran.";
  return "No job has run since it came.";
}

Life present_life(const Reader& reader, const TableName& table) {
  Life life;
  scan_log(reader, table, newest_sequence, Direction::older, [&](const LogEntry& newest) {
    life = newest.table.view.position.life;
    return false;
  });
  return life;
}

CommitEntry find_commit(const Reader& reader, const TableName& table, std::optional<Version> version,
                        const std::string& id) {
  std::optional<CommitEntry> found;
  bool is_original = false;
  std::size_t searched = 0;
  scan_log(reader, table, newest_sequence, Direction::older, [&](const LogEntry& entry) {
    const LogRecord& record = entry.record;
    for (auto logged = record.commits.rbegin(); logged != record.commits.rend() && !is_original; ++logged) {
      const Commit& commit = logged->commit;
      if (version ? commit.version != version : commit.id != id && snapshot_of(commit.id) != id) continue;
      // A notice or a duplicate will do only if the commit itself is not there.
      is_original = changes_data(*logged) || logged->verdict == Verdict::no_data;
      if (is_original || !found) found = {table, record.sequence, record.received.wall, record.source, *logged};
    }
    return !is_original && ++searched < max_records_searched;
  });
  if (found) return *std::move(found);
  throw Refusal(Refusal::Kind::not_found,
                fmt::format("table {} has no commit {}. It never came, or is older than retention_days.", table,
                            version ? fmt::format("with version {}", *version) : "with the id " + quote(id)));
}

void explain_partitions(const Reader& reader, const Watcher& job, const CommitEntry& entry, Receipt& receipt) {
  std::set<std::string> names = partitions_of(reader, job, entry);
  if (const std::string& problem = entry.logged.commit.partition_problem; !problem.empty()) {
    receipt.why = fmt::format("It may change partitions that it does not name: {}.", problem);
  } else if (names.empty()) {
    receipt.why = "It names no partition that the job can read.";
  }
  for (const Receipt::Carrier& run : receipt.runs) names.erase(run.partition.value_or(""));
  std::vector<std::string> waiting;
  std::vector<std::string> skipped;
  std::vector<std::string> known;
  for (const std::string& name : names) {
    const auto state = find_partition(reader, job.id, name);
    (state && state->is_open() ? waiting : state && state->skipped > 0 ? skipped : known).push_back(name);
  }
  receipt.is_pending = !waiting.empty();
  for (const auto& [partitions, reason] :
       {std::pair{&waiting, "has yet to run"},
        {&skipped, "was skipped, as late_data, late_data_within_seconds or start says"},
        {&known, "had a newer version already, or the commit came before the job"}}) {
    if (!partitions->empty())
      receipt.why += fmt::format("{}Partition {} {}.", receipt.why.empty() ? "" : " ", list_of(*partitions), reason);
  }
}

Receipt receipt_of(const Reader& reader, const Watcher& job, const CommitEntry& commit, Life life) {
  std::vector<CommitEntry> entries{commit};
  find_runs(reader, job, entries);
  const CommitEntry& entry = entries.front();
  Receipt receipt{job.name};
  for (const RunKey& key : entry.runs) {
    if (const auto run = find_run(reader, key)) receipt.runs.push_back({key, run->state(), run->partition});
  }
  const Verdict verdict = entry.logged.verdict;
  const bool may_count =
      entry.logged.life == life && (verdict == Verdict::change || (job.partition_by && verdict == Verdict::late));
  if (may_count && job.partition_by) {
    explain_partitions(reader, job, entry, receipt);
  } else if (receipt.runs.empty() && may_count) {
    receipt.is_pending =
        entry.sequence > decode<Cursor>(reader.get(keys::cursor(job.id, entry.table)).value_or("")).seen;
    receipt.why = receipt.is_pending ? "It waits for the job's next run."
                                     : "It came before the job watched the table, or its run is past retention_days.";
  } else if (receipt.runs.empty()) {
    receipt.why = why_no_run(entry, life, true);
  }
  return receipt;
}

Backfill known_backfill(const Reader& reader, const std::string& id) {
  if (const auto bytes = reader.get(keys::backfill(id))) return decode<Backfill>(*bytes);
  if (const auto run = find_run(reader, RunKey{id}))
    return {.id = id, .job_id = run->job_id, .job = run->job, .runs = {run->key}};
  throw Refusal(Refusal::Kind::not_found, fmt::format("there is no backfill {}", quote(id)));
}

}  // namespace

void add_runs(const Reader& reader, const std::vector<Watcher>& watchers, std::vector<CommitEntry>& entries) {
  for (const Watcher& job : watchers) find_runs(reader, job, entries);
  const Life life = present_life(reader, entries.front().table);
  const bool has_partitioned_job =
      std::ranges::any_of(watchers, [](const Watcher& job) { return job.partition_by != nullptr; });
  for (CommitEntry& entry : entries) {
    // A late version may be the newest of its partition.
    const bool has_started_one = has_partitioned_job && entry.logged.verdict == Verdict::late && !entry.runs.empty();
    if (!has_started_one) entry.why = why_no_run(entry, life, !watchers.empty());
    const auto goes_nowhere = [&](const Watcher& job) {
      return job.partition_by && partitions_of(reader, job, entry).empty();
    };
    if (has_partitioned_job && entry.logged.verdict == Verdict::change && std::ranges::all_of(watchers, goes_nowhere)) {
      entry.why = "It names no partition that its jobs can read.";
    }
  }
}

Trace trace_commit(const Reader& reader, const TableName& table, std::optional<Version> version, const std::string& id,
                   const std::vector<Watcher>& watchers) {
  std::vector<CommitEntry> entries{find_commit(reader, table, version, id)};
  const Life life = present_life(reader, table);
  Trace trace;
  for (const Watcher& job : watchers) trace.jobs.push_back(receipt_of(reader, job, entries.front(), life));
  std::ranges::sort(trace.jobs, {}, &Receipt::job);
  add_runs(reader, watchers, entries);
  trace.commit = std::move(entries.front());
  return trace;
}

BackfillStatus backfill_status(const Reader& reader, const std::string& id) {
  const Backfill backfill = known_backfill(reader, id);
  BackfillStatus status{
      .id = backfill.id, .job = backfill.job, .total = backfill.runs.size(), .reaches_down = backfill.reaches_down};
  const bool is_cancelled = reader.get(keys::backfill_cancel(id)).has_value();
  for (const RunKey& key : backfill.runs) {
    const auto run = find_run(reader, key);
    if (!run) continue;  // Retention has taken it.
    const bool is_left_to_another = is_cancelled && run->backfill != id && run->unfinished();
    ++status.counts[is_left_to_another ? RunState::cancelled : run->state()];
    status.held += run->phase == Phase::held && !is_left_to_another ? 1 : 0;
  }
  if (!backfill.reaches_down) return status;
  scan_runs(reader, keys::derived_runs(id), Sequence{}, Direction::newer, [&](const Run& run) {
    ++status.total;
    ++status.counts[run.state()];
    return true;
  });
  return status;
}

JobId job_of_backfill(const Reader& reader, const std::string& id) { return known_backfill(reader, id).job_id; }

}  // namespace tablecue
