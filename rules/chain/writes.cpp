#include "rules/chain/writes.h"

#include <algorithm>

#include "base/refusal.h"
#include "rules/chain/chain.h"

namespace tablecue {
namespace {

// Of runs that have ended. A job that outruns its notices by more is waited for only for its newest.
constexpr std::ptrdiff_t max_unseen_writes = 256;

bool is_awaited_in_log(const Write& write) { return !write.is_seen && !write.announcement; }

Write write_of(Step& step, const Run& run, const WrittenTable& table) {
  Write write{.run = run.key, .table = table.name, .after = step.archive.next_sequence()};
  if (run.partition) write.partition = {*run.partition, run.window};
  if (!step.job.spec->announce_writes || table.readable) return write;
  write.announcement = {.id = run.key.value, .operation = "WRITE"};
  const PartitionSpec* const spec = step.job.partition_by();
  if (write.partition && spec != nullptr) write.announcement->partitions.push_back(values_of(*spec, *write.partition));
  return write;
}

void expect_writes(Step& step, const Run& run) {
  const Job& job = step.job;
  auto& items = job.chain->writes.items;
  if (!job.spec) return;
  for (const WrittenTable& table : job.spec->writes) {
    Write write = write_of(step, run, table);
    const auto known = std::ranges::find_if(
        items, [&](const Write& other) { return other.run == run.key && other.table == table.name; });
    if (known == items.end()) {
      if (!write.announcement && job.chain->longest_grace == Duration::zero()) continue;
      items.push_back(std::move(write));
    } else if (write.announcement && !known->announcement) {
      *known = std::move(write);  // The job has gained announce_writes since the run began.
    } else {
      continue;
    }
    step.effects.save_writes = true;
  }
}

void end_writes(Step& step, const Run& run) {
  const Job& job = step.job;
  for (Write& write : job.chain->writes.items) {
    if (write.run != run.key || write.ended) continue;
    write.ended = step.now.instant;
    step.effects.save_writes = true;
    if (write.announcement) step.effects.announcements.push_back({write.table, *write.announcement});
  }
}

void forget_old_writes(Step& step) {
  Chain& chain = *step.job.chain;
  auto& items = chain.writes.items;
  std::ptrdiff_t excess =
      std::ranges::count_if(items, [](const Write& write) { return write.ended && is_awaited_in_log(write); }) -
      max_unseen_writes;
  const auto erased = std::erase_if(items, [&](const Write& write) {
    if (!write.ended || write.announcement) return false;
    return write.is_seen || excess-- > 0 || *write.ended + chain.longest_grace <= step.now.instant;
  });
  if (erased > 0) step.effects.save_writes = true;
}

// Whether the job's own partition_by can tell which partitions the commit has written.
bool names_partitions(const PartitionSpec& spec, const TableName& table, const Commit& commit) try {
  return !commit.partitions.empty() && !place(spec, table, commit.partitions.front()).empty();
} catch (const Refusal&) {
  return false;
}

}  // namespace

void note_writes(Step& step) {
  auto& items = step.job.chain->writes.items;
  for (const auto& item : step.effects.save_runs) {
    const Run& run = item.second;
    if (run.cause == Cause::fingerprint) continue;
    if (run.holds_slot || run.state == RunState::succeeded) {
      expect_writes(step, run);
      if (run.state == RunState::succeeded) end_writes(step, run);
    } else if (!run.unfinished() &&
               std::erase_if(items, [&](const Write& write) { return write.run == run.key; }) > 0) {
      step.effects.save_writes = true;
    }
  }
}

void close_writes(Step& step) {
  note_writes(step);
  forget_old_writes(step);
  const auto has_succeeded = [](const auto& item) { return item.second.state == RunState::succeeded; };
  if (!step.job.spec || std::ranges::none_of(step.effects.save_runs, has_succeeded)) return;
  for (const WrittenTable& table : step.job.spec->writes) {
    if (table.readable) step.effects.announcements.push_back({.table = table.name, .is_hint = true});
  }
}

void announce_again(Step& step) {
  for (const Write& write : step.job.chain->writes.items) {
    if (write.ended && write.announcement) step.effects.announcements.push_back({write.table, *write.announcement});
  }
}

void on_announced(Step& step, const RunKey& run, const TableName& table) {
  std::erase_if(step.job.chain->writes.items,
                [&](const Write& write) { return write.run == run && write.table == table; });
  step.effects.save_writes = true;
}

bool awaits_writes(Step& step, const RunKey& run, Duration grace) {
  return std::ranges::any_of(step.job.chain->writes.items, [&](const Write& write) {
    if (write.run != run || !write.ended || write.is_seen) return false;
    if (write.announcement) return true;
    if (*write.ended + grace <= step.now.instant) return false;
    step.wake_at(*write.ended + grace);
    return true;
  });
}

bool follows_writes(const Job& job) {
  return job.chain && !job.chain->waiters.empty() && std::ranges::any_of(job.chain->writes.items, is_awaited_in_log);
}

void on_written_table(Job& job, const TableName& table, const TableView& view) {
  job.chain->heads[table] = view.record;
}

std::vector<UnreadLog> unread_written_logs(const Job& job) {
  std::vector<UnreadLog> unread;
  if (!follows_writes(job)) return unread;
  const Writes& writes = job.chain->writes;
  for (const auto& [table, head] : job.chain->heads) {
    const auto oldest = std::ranges::find_if(
        writes.items, [&name = table](const Write& write) { return write.table == name && is_awaited_in_log(write); });
    if (oldest == writes.items.end()) continue;
    const auto read = writes.read.find(table);
    const Sequence after = std::max(oldest->after, read == writes.read.end() ? Sequence{} : read->second);
    if (head > after) unread.push_back({table, after, head});
  }
  return unread;
}

void take_written_record(Step& step, const TableName& table, const LogRecord& record) {
  Writes& writes = step.job.chain->writes;
  const PartitionSpec* const spec = step.job.partition_by();
  for (const LoggedCommit& logged : record.commits) {
    if (logged.verdict != Verdict::change && logged.verdict != Verdict::late) continue;
    // A commit stands for the runs of the partitions that it names, or else for the oldest run that has had none.
    const bool is_placed = spec != nullptr && names_partitions(*spec, table, logged.commit);
    for (Write& write : writes.items) {
      if (write.table != table || !is_awaited_in_log(write) || write.after > record.sequence) continue;
      write.is_seen = !is_placed || !write.partition || writes_to(*spec, table, logged.commit, write.partition->name);
      if (!is_placed) break;
    }
  }
  writes.read[table] = record.sequence;
  step.effects.save_writes = true;
}

}  // namespace tablecue
