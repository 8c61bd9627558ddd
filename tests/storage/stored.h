#pragma once

#include <future>

#include "storage/log/group_journal.h"
#include "storage/records/archives.h"
#include "storage/records/keys.h"
#include "tests/support/support.h"

namespace tablecue::testing {

inline Moment at_second(int second) {
  return {Instant{std::chrono::seconds(second)}, WallTime{std::chrono::seconds(second)}};
}

struct StoppedClock final : Clock {
  Moment now() const override { return at_second(1000); }
};

// A real journal in a folder of its own, and ways to fill it as the daemon does.
struct Stored {
  void store(Batch batch) {
    std::promise<void> done;
    journal.submit(std::move(batch), [&] { done.set_value(); });
    done.get_future().wait();
  }

  bool has(const std::string& key) const { return database.get(key).has_value(); }

  // One request. Returns the table's position afterwards.
  Position commit(const TableName& table, const std::vector<std::int64_t>& versions, int second = 0) {
    std::vector<Notice> notices;
    notices.reserve(versions.size());
    for (const std::int64_t version : versions) notices.push_back({table, {.version = Version{version}}});
    LogRecord record{journal.next_sequence(), at_second(second)};
    StoredTableArchive archive(journal, table, record.received.instant);
    take_notices(tables[table], std::move(notices), "", record, archive);
    store(std::move(archive).finish(tables[table], record));
    return tables[table].view.position;
  }

  // Saved as queued, and then in its state.
  Run add_run(const std::string& key, JobId job, RunState state, Ranges ranges = {}, int ended = 0) {
    Run run{.key = RunKey{key}, .number = journal.next_sequence(), .job_id = job, .tables = std::move(ranges)};
    save(run);
    run.phase = phase_after(state);
    if (!run.unfinished()) run.ended_at = at_second(ended);
    save(run);
    return run;
  }

  void save(const Run& run) {
    Job job;
    job.record.id = run.job_id;
    StoredJobArchive archive(journal);
    const Surroundings daemon;
    Step step{job, clock.now(), daemon, archive};
    step.add(run);
    store(batch_of(step));
  }

  Sequence add_alert(int second) {
    const Sequence number = journal.next_sequence();
    store({{{keys::alert(number), encode(Alert{.number = number, .raised = at_second(second)})}}});
    return number;
  }

  TemporaryFolder folder;
  DataDirectory directory{folder / "data"};
  Database database{directory};
  StoppedClock clock;
  GroupJournal journal{database, clock};
  std::map<TableName, Table> tables;
};

}  // namespace tablecue::testing
