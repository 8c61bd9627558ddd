#include "storage/queries/receipts.h"

#include <algorithm>
#include <span>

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
// Of one commit: in a list of commits, and in all the pages of its trace.
constexpr std::size_t max_partitions_listed = 100;
constexpr std::size_t max_partitions_traced = 100'000;
// How far past a page of commits their resends are sought.
constexpr std::size_t max_records_for_resends = 2'000;

// A commit that came again and named further partitions.
struct Resend {
  WallTime at{};
  LoggedCommit logged{};
};

// The partitions of one job that a commit has changed, each with the times when it said something new of them.
using Changed = std::map<std::string, std::set<WallTime>>;

// Whether this run ends before the commit. So then does every older run of its job.
bool ends_before(const Range& range, const CommitEntry& entry) {
  if (range.to.life != entry.logged.life) return range.to.life < entry.logged.life;
  const auto& version = entry.logged.commit.version;
  return version ? range.to.version < *version : range.to.sequence < entry.sequence;
}

// Ranges only rise from run to run, so the search goes outwards from the page's own time, and ends on each side at
// the first run that lies wholly beyond it.
void find_range_runs(const Reader& reader, JobId job, std::span<CommitEntry> entries) {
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

// Oldest first, from that record on.
std::vector<Resend> resends_from(const Reader& reader, const TableName& table, Sequence from, Sequence page_end,
                                 std::size_t max_records_beyond) {
  std::vector<Resend> resends;
  std::size_t beyond = 0;
  scan_log(reader, table, from, Direction::newer, [&](LogEntry entry) {
    for (LoggedCommit& logged : entry.record.commits) {
      if (logged.verdict == Verdict::more_partitions)
        resends.push_back({entry.record.received.wall, std::move(logged)});
    }
    return entry.record.sequence <= page_end || ++beyond < max_records_beyond;
  });
  return resends;
}

bool is_resend_of(const LoggedCommit& resend, const LoggedCommit& original) {
  const Commit& commit = original.commit;
  const bool is_same = (commit.version && resend.commit.version == commit.version) ||
                       (!commit.id.empty() && resend.commit.id == commit.id);
  return is_same && resend.life == original.life && resend.commit.data_change;
}

// It stops once it has more than `most`.
Changed partitions_of(const Reader& reader, const Watcher& job, const CommitEntry& entry,
                      const std::vector<Resend>& resends, std::size_t most) {
  const PartitionSpec& spec = *job.partition_by;
  Changed changed;
  const auto add = [&](const Partition& partition, WallTime at) {
    if (!is_pattern(partition.series)) return void(changed[partition.name].insert(at));
    const Partition dated = partition_at(spec, period_of(*partition.window), partition.window->start);
    scan(reader, keys::series(job.id, ""), [&](std::string_view key, std::string_view value) {
      const std::string series(keys::name_after_job(key));
      if (matches(partition.series, series) && decode<Series>(value).first < dated.window->end)
        changed[in_series(spec, dated, series).name].insert(at);
      return changed.size() <= most;
    });
  };
  std::set<std::uint64_t> told;
  const auto add_all = [&](const Commit& commit, WallTime at) {
    for (const PartitionValues& values : commit.partitions) {
      if (changed.size() > most) break;
      if (!told.insert(fingerprint_of(values)).second) continue;
      try {
        for (const Placement& placement : place(spec, entry.table, values)) add(placement.partition, at);
      } catch (const Refusal&) {
        continue;  // The job shows it.
      }
    }
  };
  add_all(entry.logged.commit, entry.received_at);
  for (const Resend& resend : resends) {
    if (is_resend_of(resend.logged, entry.logged)) add_all(resend.logged.commit, resend.at);
  }
  return changed;
}

// Keeps `count` of them, from the one at `first` on. Returns whether there were more after those.
bool keep_page(Changed& changed, std::size_t first, std::size_t count) {
  const bool has_more = changed.size() > first + count;
  while (changed.size() > first + count) changed.erase(std::prev(changed.end()));
  for (; first > 0 && !changed.empty(); --first) changed.erase(changed.begin());
  return has_more;
}

std::optional<PartitionState> find_partition(const Reader& reader, JobId job, const std::string& name) {
  return decode_if_any<PartitionState>(reader.get(keys::partition(job, name)));
}

bool started_after(const Run& run, const CommitEntry& entry, WallTime time) {
  const auto range = run.tables.find(entry.table);
  const auto taken_at = run.phase == Phase::skipped ? run.created_at : run.admitted_at;
  return !run.is_repeat && taken_at >= time && range != run.tables.end() &&
         covers(range->second, entry.logged, entry.sequence);
}

// A commit goes into the first run of each of its partitions that started after it named that. `changed` is beside
// `entries`.
void find_partition_runs(const Reader& reader, JobId job, std::span<CommitEntry> entries,
                         std::span<const Changed> changed) {
  struct Search {
    CommitEntry* entry{};
    WallTime after{};
    RunKey run{};  // The partition's newest, until an earlier one is found.
  };
  std::vector<Search> searches;
  std::multimap<std::string, std::size_t> sought;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    CommitEntry& entry = entries[index];
    if (!changes_data(entry.logged)) continue;
    for (const auto& [name, times] : changed[index]) {
      const auto state = find_partition(reader, job, name);
      const auto newest = state && state->run ? find_run(reader, *state->run) : std::nullopt;
      for (const WallTime time : times) {
        if (!newest || !started_after(*newest, entry, time)) break;
        if (state->revision > 1) sought.emplace(name, searches.size());
        searches.push_back({&entry, time, newest->key});
      }
    }
  }
  std::size_t searched = 0;
  scan_runs(reader, keys::prefix(Kind::job_run, job), entries.back().sequence, Direction::newer, [&](const Run& run) {
    for (auto [item, end] = sought.equal_range(run.partition.value_or("")); item != end;) {
      Search& search = searches[item->second];
      const bool is_found = started_after(run, *search.entry, search.after);
      if (is_found) search.run = run.key;
      item = is_found ? sought.erase(item) : std::next(item);
    }
    return !sought.empty() && ++searched < max_runs_searched;
  });
  for (auto& [entry, after, run] : searches) {
    if (entry->runs.empty() || entry->runs.back() != run) entry->runs.push_back(std::move(run));
  }
}

// For an entry whose `runs` are filled in. Empty for a change that a run has covered, or that only its jobs can
// explain.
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
  return entry.logged.life != current_life ? "The table began a new life before a job ran." : "";
}

Life present_life(const Reader& reader, const TableName& table) {
  Life life;
  scan_log(reader, table, newest_sequence, Direction::older, [&](const LogEntry& newest) {
    life = newest.table.view.position.life;
    return false;
  });
  return life;
}

CommitEntry find_commit(const Reader& reader, const CommitName& name) {
  const TableName& table = name.table;
  const std::optional<Version>& version = name.version;
  const std::string& id = name.id;
  std::optional<CommitEntry> found;
  bool is_original = false;
  std::size_t searched = 0;
  scan_log(reader, table, newest_sequence, Direction::older, [&](const LogEntry& entry) {
    const LogRecord& record = entry.record;
    for (auto logged = record.commits.rbegin(); logged != record.commits.rend() && !is_original; ++logged) {
      const Commit& commit = logged->commit;
      if (name.life.value_or(logged->life) != logged->life) continue;
      if (version ? commit.version != version : commit.id != id && snapshot_of(commit.id) != id) continue;
      // A notice or a duplicate will do only if the commit itself is not there.
      is_original = changes_data(*logged) || logged->verdict == Verdict::no_data;
      if (is_original || !found) found = {table, record.sequence, record.received.wall, record.source, *logged};
    }
    return !is_original && ++searched < max_records_searched;
  });
  if (found) return *std::move(found);
  throw not_found("table {} has no commit {}. It never came, or is older than retention_days.", table,
                  version ? fmt::format("with version {}", *version) : "with the id " + quote(id));
}

void explain_partitions(const Reader& reader, const Watcher& job, const CommitEntry& entry, Changed names,
                        Receipt& receipt) {
  if (const std::string& problem = entry.logged.commit.partition_problem; !problem.empty()) {
    receipt.why = fmt::format("It may change partitions that it does not name: {}.", problem);
  } else if (names.empty()) {
    receipt.why = "It names no partition that the job can read.";
  }
  for (const Receipt::Carrier& run : receipt.runs) names.erase(run.partition.value_or(""));
  std::vector<std::string> waiting;
  std::vector<std::string> skipped;
  std::vector<std::string> known;
  for (const auto& [name, times] : names) {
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

// The entry's `runs` are those of this job.
Receipt receipt_of(const Reader& reader, const Watcher& job, const CommitEntry& entry, const Changed& changed,
                   Life life) {
  Receipt receipt{job.name};
  for (const RunKey& key : entry.runs) {
    if (const auto run = find_run(reader, key)) receipt.runs.push_back({key, run->state(), run->partition});
  }
  const Verdict verdict = entry.logged.verdict;
  const bool may_count =
      entry.logged.life == life && (verdict == Verdict::change || (job.partition_by && verdict == Verdict::late));
  if (may_count && job.partition_by) {
    explain_partitions(reader, job, entry, changed, receipt);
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

// For a change of the present life that is in no run.
std::string why_in_no_job(const Reader& reader, const std::vector<Watcher>& watchers, const CommitEntry& entry,
                          const std::vector<Resend>& resends) {
  std::string why;
  bool goes_nowhere = true;
  for (const Watcher& job : watchers) {
    const Changed changed =
        job.partition_by ? partitions_of(reader, job, entry, resends, max_partitions_listed) : Changed{};
    const Receipt receipt = receipt_of(reader, job, entry, changed, entry.logged.life);
    if (receipt.is_pending) return fmt::format("It waits for a run of {}.", job.name);
    if (job.partition_by && changed.empty()) continue;
    if (std::exchange(goes_nowhere, false)) why = receipt.why;
  }
  return goes_nowhere ? "It names no partition that its jobs can read." : why;
}

// Returns the entries whose runs are cut short.
std::set<const CommitEntry*> find_runs(const Reader& reader, const std::vector<Watcher>& watchers,
                                       std::span<CommitEntry> entries, const std::vector<Resend>& resends) {
  std::set<const CommitEntry*> cut_short;
  for (const Watcher& job : watchers) {
    if (!job.partition_by) {
      find_range_runs(reader, job.id, entries);
      continue;
    }
    std::vector<Changed> changed;
    for (const CommitEntry& entry : entries) {
      changed.push_back(partitions_of(reader, job, entry, resends, max_partitions_listed));
      if (keep_page(changed.back(), 0, max_partitions_listed)) cut_short.insert(&entry);
    }
    find_partition_runs(reader, job.id, entries, changed);
  }
  return cut_short;
}

bool has_partitioned_job(const std::vector<Watcher>& watchers) {
  return std::ranges::any_of(watchers, [](const Watcher& job) { return job.partition_by != nullptr; });
}

void add_runs_and_why(const Reader& reader, const std::vector<Watcher>& watchers, std::span<CommitEntry> entries,
                      const std::vector<Resend>& resends) {
  const auto cut_short = find_runs(reader, watchers, entries, resends);
  const Life life = present_life(reader, entries.front().table);
  for (CommitEntry& entry : entries) {
    // A late version may be the newest of its partition.
    const bool has_started_one =
        entry.logged.verdict == Verdict::late && !entry.runs.empty() && has_partitioned_job(watchers);
    if (!has_started_one) entry.why = why_no_run(entry, life, !watchers.empty());
    if (!entry.why.empty()) continue;
    if (cut_short.contains(&entry)) {
      entry.why = fmt::format("Only {} of its partitions are counted here. Its trace has all.", max_partitions_listed);
    } else if (entry.runs.empty()) {
      entry.why = why_in_no_job(reader, watchers, entry, resends);
    }
  }
}

}  // namespace

void add_runs(const Reader& reader, const std::vector<Watcher>& watchers, std::vector<CommitEntry>& entries,
              std::size_t at_once) {
  const CommitEntry& newest = entries.front();
  const auto resends = has_partitioned_job(watchers) ? resends_from(reader, newest.table, entries.back().sequence,
                                                                    newest.sequence, max_records_for_resends)
                                                     : std::vector<Resend>{};
  for (std::size_t first = 0; first < entries.size(); first += at_once)
    add_runs_and_why(reader, watchers, std::span(entries).subspan(first, std::min(at_once, entries.size() - first)),
                     resends);
}

Trace trace_commit(const Reader& reader, const CommitName& name, const std::vector<Watcher>& watchers,
                   const PageRequest& request) {
  Trace trace{find_commit(reader, name)};
  const Sequence record = trace.commit.sequence;
  const Life life = present_life(reader, name.table);
  const auto resends = has_partitioned_job(watchers)
                           ? resends_from(reader, name.table, record, record, max_records_searched)
                           : std::vector<Resend>{};
  const std::size_t first = offset_in_token(request.token);
  for (const Watcher& job : watchers) {
    CommitEntry entry = trace.commit;
    Changed changed = job.partition_by ? partitions_of(reader, job, entry, resends, max_partitions_traced) : Changed{};
    const bool is_too_wide = changed.size() > max_partitions_traced;
    const bool has_more = keep_page(changed, first, request.limit);
    if (has_more) trace.next_token = std::to_string(first + request.limit);
    if (first > 0 && changed.empty()) continue;
    job.partition_by ? find_partition_runs(reader, job.id, {&entry, 1}, {&changed, 1})
                     : find_range_runs(reader, job.id, {&entry, 1});
    std::string& why = trace.jobs.emplace_back(receipt_of(reader, job, entry, changed, life)).why;
    if (is_too_wide && !has_more)
      why += fmt::format("{}A trace ends after {} partitions.", why.empty() ? "" : " ", max_partitions_traced);
  }
  std::ranges::sort(trace.jobs, {}, &Receipt::job);
  add_runs_and_why(reader, watchers, {&trace.commit, 1}, resends);
  return trace;
}

}  // namespace tablecue
