#include "rules/chain/writes.h"

#include "base/refusal.h"
#include "base/seams.h"
#include "rules/chain/origins.h"
#include "rules/partition/partition.h"

namespace tablecue {
namespace {

// Of runs that have ended. A job that outruns its notices by more is waited for only for its newest.
constexpr std::size_t max_unseen_runs = 256;

void list_writes(Chain& chain, const RunKey& run, const RunWrites& writes) {
  for (const Write& write : writes.tables) {
    if (write.is_awaited_in_log()) chain.unseen[write.table].emplace(write.after, run);
  }
  const auto is_announced = [](const Write& write) { return write.announcement.has_value(); };
  if (writes.ended && std::ranges::none_of(writes.tables, is_announced)) chain.ended.emplace(*writes.ended, run);
}

// Every change to a run's writes goes through here. They are forgotten when none is left to expect.
template <class Edit>
void edit_writes(Step& step, const RunKey& run, Edit edit) {
  Chain& chain = *step.job.chain;
  RunWrites& writes = chain.writes[run];
  for (const Write& write : writes.tables) {
    const auto unseen = chain.unseen.find(write.table);
    if (unseen != chain.unseen.end() && unseen->second.erase({write.after, run}) > 0 && unseen->second.empty())
      chain.unseen.erase(unseen);
  }
  if (writes.ended) chain.ended.erase({*writes.ended, run});
  edit(writes);
  if (writes.ended) std::erase_if(writes.tables, [](const Write& write) { return write.is_seen; });
  step.effects.save_writes.insert(run);
  chain.changed_writes[run] = writes.partition ? writes.partition->name : "";
  writes.tables.empty() ? void(chain.writes.erase(run)) : list_writes(chain, run, writes);
}

void forget_writes(Step& step, const RunKey& run) {
  edit_writes(step, run, [](RunWrites& writes) { writes.tables.clear(); });
}

void announce(Step& step, const RunWrites& writes) {
  for (const Write& write : writes.tables) {
    if (write.announcement) step.effects.announcements.push_back({write.table, *write.announcement});
  }
}

void expect_writes(Step& step, const Run& run) {
  const Job& job = step.job;
  if (!job.spec) return;
  for (const WrittenTable& table : job.spec->writes) {
    const bool announces = job.spec->announce_writes && !table.readable;
    const auto is_same = [&](const Write& write) { return write.table == table.name; };
    // The job may have gained announce_writes since the run began.
    const auto is_enough = [&](const Write& write) { return is_same(write) && (write.announcement || !announces); };
    const auto known = job.chain->writes.find(run.key);
    if (known != job.chain->writes.end() && std::ranges::any_of(known->second.tables, is_enough)) continue;
    if (!announces && job.chain->neighbours.longest_grace == Duration::zero()) continue;
    edit_writes(step, run.key, [&](RunWrites& writes) {
      std::erase_if(writes.tables, is_same);
      Write& write = writes.tables.emplace_back(Write{table.name, step.archive.next_sequence()});
      if (run.partition) writes.partition = partition_of(run);
      writes.origin = origin_of(step, run);
      if (!announces) return;
      write.announcement = {.id = run.key.value, .operation = "WRITE"};
      if (!writes.origin.claimants.empty()) write.announcement->origin = writes.origin;
      if (writes.partition && job.partition_by() != nullptr)
        write.announcement->partitions = values_of(*job.partition_by(), *writes.partition);
    });
  }
}

// The partitions that the commit has written; null if the job's own partition_by cannot tell.
std::optional<std::set<std::string>> written_partitions(const Job& job, const TableName& table, const Commit& commit) {
  std::set<std::string> names;
  for (std::size_t index = 0; job.partition_by() != nullptr && index < commit.partitions.size(); ++index) {
    try {
      for (Placement& at : place(*job.partition_by(), table, commit.partitions[index]))
        names.insert(std::move(at.partition.name));
    } catch (const Refusal&) {
      if (names.empty()) break;
    }
    if (names.empty()) break;
  }
  return names.empty() ? std::nullopt : std::optional(std::move(names));
}

}  // namespace

void note_writes(Step& step) {
  Chain& chain = *step.job.chain;
  for (const auto& [key, run] : step.effects.save_runs) {
    if (run.cause == Cause::fingerprint) continue;
    if (run.holds_slot()) {
      expect_writes(step, run);
    } else if (run.phase != Phase::succeeded) {
      if (!run.unfinished() && chain.writes.contains(key)) forget_writes(step, key);
    } else if (chain.just_ended.insert(key).second) {
      expect_writes(step, run);
      if (!chain.writes.contains(key)) continue;
      edit_writes(step, key, [&](RunWrites& writes) {
        writes.ended = step.now.instant;
        announce(step, writes);
      });
    }
  }
}

void close_writes(Step& step) {
  Chain& chain = *step.job.chain;
  note_writes(step);
  while (!chain.ended.empty() && (chain.ended.size() > max_unseen_runs ||
                                  chain.ended.begin()->first + chain.neighbours.longest_grace <= step.now.instant)) {
    forget_writes(step, RunKey(chain.ended.begin()->second));
  }
  if (std::exchange(chain.just_ended, {}).empty() || !step.job.spec) return;
  for (const WrittenTable& table : step.job.spec->writes) {
    if (table.readable) step.effects.announcements.push_back({.table = table.name, .is_hint = true});
  }
}

void resume_writes(Step& step) {
  for (const auto& [run, writes] : step.job.chain->writes) {
    list_writes(*step.job.chain, run, writes);
    if (writes.ended && !TC_PLANTED("announcement-lost-in-crash")) announce(step, writes);
  }
}

void on_announced(Step& step, const RunKey& run, const TableName& table) {
  edit_writes(step, run, [&](RunWrites& writes) {
    std::erase_if(writes.tables, [&](const Write& write) { return write.table == table; });
  });
}

Instant writes_awaited_until(const Chain& chain, const RunKey& run, Duration grace) {
  const auto found = chain.writes.find(run);
  if (found == chain.writes.end() || !found->second.ended) return Instant::min();
  if (!chain.ended.contains({*found->second.ended, run})) return Instant::max();
  return TC_PLANTED("trailing-notice-not-awaited") ? Instant::min() : *found->second.ended + grace;
}

bool follows_writes(const Job& job) { return job.chain && !job.chain->waiters.empty() && !job.chain->unseen.empty(); }

bool is_written(const Job& job, const TableName& table) { return job.chain && job.chain->unseen.contains(table); }

void on_written_table(Job& job, const TableName& table, const TableView& view) {
  if (is_written(job, table)) job.chain->heads[table] = view.record;
}

std::optional<UnreadLog> next_written_log(Step& step) {
  if (!follows_writes(step.job)) return std::nullopt;
  Chain& chain = *step.job.chain;
  for (const auto& [table, runs] : chain.unseen) {
    const Sequence after = std::max(runs.begin()->first, chain.logs.read[table]);
    if (chain.heads[table] > after) return UnreadLog{table, after, chain.heads[table]};
  }
  return std::nullopt;
}

bool take_written_record(Step& step, const TableName& table, const LogRecord& record) {
  if (!step.spend(std::max<std::size_t>(record.commits.size(), 1))) return false;
  Chain& chain = *step.job.chain;
  for (const LoggedCommit& logged : record.commits) {
    if ((logged.verdict != Verdict::change && logged.verdict != Verdict::late) || !is_written(step.job, table))
      continue;
    // A commit stands for the runs of the partitions that it names, or else for the oldest run that has had none.
    const auto names = written_partitions(step.job, table, logged.commit);
    std::vector<RunKey> seen;
    for (const auto& [after, run] : chain.unseen.at(table)) {
      if (after > record.sequence || (!names && !seen.empty())) break;
      const auto& partition = chain.writes.at(run).partition;
      const auto is_named = [&](const std::string& name) { return matches(name, partition->name); };
      if (!names || !partition || names->contains(partition->name) ||
          (!partition->series.empty() && std::ranges::any_of(*names, is_named)))
        seen.push_back(run);
    }
    for (const RunKey& run : seen) {
      edit_writes(step, run,
                  [&](RunWrites& writes) { std::ranges::find(writes.tables, table, &Write::table)->is_seen = true; });
    }
  }
  chain.logs.read[table] = record.sequence;
  step.effects.save_written_logs = true;
  return true;
}

}  // namespace tablecue
