#include "actors/trigger/trigger_actor.h"

#include <algorithm>
#include <list>
#include <span>

#include <spdlog/spdlog.h>

#include "base/check.h"
#include "base/text.h"
#include "rules/chain/chain.h"
#include "rules/chain/writes.h"
#include "rules/partition/intake.h"
#include "rules/run/keys.h"
#include "storage/records/archives.h"
#include "storage/records/scan.h"

namespace tablecue {
namespace {

// Of the commits and partitions in the logs, so that a long history neither fills a batch nor holds a thread.
constexpr std::ptrdiff_t items_per_step = 2000;

// Both return false if the budget ran out first.
bool read_log(Step& step, const Reader& reader, const UnreadLog& log, std::ptrdiff_t& budget,
              void (*take)(Step&, const TableName&, const LogRecord&)) {
  scan_log(reader, log.table, Sequence{log.read.value + 1}, Direction::newer, [&](const LogEntry& entry) {
    if (entry.record.sequence > log.last) return false;
    take(step, log.table, entry.record);
    for (const LoggedCommit& logged : entry.record.commits) budget -= 1 + std::ssize(logged.commit.partitions);
    return entry.record.sequence < log.last && budget > 0;
  });
  if (budget > 0) take(step, log.table, {.sequence = log.last});  // The last record may be past retention, or empty.
  return budget > 0;
}

bool read_logs(Step& step, const Reader& reader) {
  std::ptrdiff_t budget = items_per_step;
  const auto read_all = [&](const std::vector<UnreadLog>& logs, auto take) {
    return std::ranges::all_of(logs, [&](const UnreadLog& log) { return read_log(step, reader, log, budget, take); });
  };
  return read_all(unread_partition_logs(step.job), take_partition_record) &&
         read_all(unread_written_logs(step.job), take_written_record);
}

void log_effects(const Effects& effects) {
  for (const auto& [key, run] : effects.save_runs) {
    if (run.retry_at) {
      spdlog::warn("job {}: run {}: {}", run.job, key, quote(run.message));
    } else if (!run.unfinished() && !run.covered_by) {
      spdlog::info("job {}: run {} ended as {}", run.job, key, name_of(run.state));
    }
  }
  for (const Alert& alert : effects.alerts) spdlog::warn("job {}: alert: {}", alert.job, quote(alert.message));
}

class TriggerActor final : public Actor<TriggerMessage> {
 public:
  TriggerActor(Context& context, DispatcherMailbox& dispatcher, Job job)
      : context_(context), dispatcher_(dispatcher), archive_(context.journal), job_(std::move(job)) {}

  void receive(TriggerMessage message, TriggerMailbox& self) override {
    self_ = &self;
    const auto& body = message.body;
    const bool serves_look = std::holds_alternative<TableChanged>(body) || std::holds_alternative<Seen>(body) ||
                             std::holds_alternative<ReadLogs>(body);
    // Another job may be configured first, and ask this one to drain.
    if (configured_ ? is_looking() && !serves_look : !std::holds_alternative<Configure>(body)) {
      deferred_.push_back(std::move(message));
      return;
    }
    handle(message);
    while (!is_looking() && !deferred_.empty()) {
      handle(deferred_.front());
      deferred_.pop_front();
    }
  }

 private:
  // What to do once a look is complete, in the same step as its settle. It returns what to do when that is durable.
  using Answer = std::function<void()>;
  using Errand = std::function<Answer(Step&)>;

  struct Link {
    TableMailbox* table{};
    bool awaited{};
    bool is_input{};  // Otherwise the job only writes it.
  };

  bool is_looking() const { return awaited_ > 0 || is_reading_; }

  void handle(TriggerMessage& message) {
    std::visit([this](auto& body) { on(body); }, message.body);
  }

  void on(Configure& request) {
    for (const auto& [name, link] : links_) {
      if (!request.tables.contains(name)) link.table->send({Unwatch{job_.record.id}});
    }
    links_.clear();
    chain_ = std::move(request.chain);
    if (chain_) {
      for (const auto& [name, table] : chain_->written) links_[name] = {table};
    }
    for (const auto& [name, table] : request.tables) links_[name] = {.table = table, .is_input = true};

    Step step = begin_step();
    configure(step, std::move(request.spec), chain_ ? chain_->neighbours : Neighbours{});
    if (!std::exchange(configured_, true)) {
      if (request.restore_note) pause_after_restore(step, *request.restore_note);
      for (const TableChanged& bump : request.missed) on_table_changed(step, bump);
      resume_attempts(step);
      if (job_.chain) announce_again(step);
    }
    finish(step, {});
    look([done = std::move(request.on_durable)](Step& settled) {
      settle(settled, true);
      return done;
    });
  }

  void on(TableChanged& bump) {
    const auto link = links_.find(bump.table);
    if (link == links_.end()) return;
    // A bump that follows its table's answer tells of something after the look, and must not leak into it.
    if (is_looking() && !link->second.awaited) {
      later_bumps_.push_back(std::move(bump));
    } else {
      take_bumps({&bump, 1});
    }
  }

  void take_bumps(std::span<const TableChanged> bumps) {
    Step step = begin_step();
    for (const TableChanged& bump : bumps) on_table_changed(step, bump);
    if (!is_looking()) settle(step, false);
    finish(step, {});
  }

  void on(const Seen& seen) {
    Link& link = links_.at(seen.table);
    TC_CHECK(std::exchange(link.awaited, false));
    if (link.is_input && on_look(job_, seen.table, seen.view))
      joined_ = true;  // Stored once, however many tables join.
    if (is_written(seen.table) && job_.chain) on_written_table(job_, seen.table, seen.view);
    if (--awaited_ > 0) return;
    if (!unread_partition_logs(job_).empty() || !unread_written_logs(job_).empty()) return read_when_durable();
    Step step = begin_step();
    end_look(step);
  }

  void read_when_durable() {
    is_reading_ = true;
    context_.journal.submit({}, [self = self_] { self->send({ReadLogs{}}); });
  }

  void on(ReadLogs /*unused*/) {
    Step step = begin_step();
    is_reading_ = !read_logs(step, context_.journal.durable());
    if (!is_reading_) return end_look(step);
    finish(step, {});
    read_when_durable();
  }

  void on(const Drain& drain) {
    askers_[drain.asker] = drain.reply_to;
    take([&](Step& step) { on_asked(step, drain.asker, drain.wait); });
  }

  void on(const Drained& drained) {
    take([&](Step& step) { on_answered(step, drained.upstream, drained.wait); });
  }

  void on(const Announced& event) {
    take([&](Step& step) { on_announced(step, event.run, event.table); });
  }

  // An event that needs no look, unless it makes something due.
  template <class Event>
  void take(Event event) {
    Step step = begin_step();
    event(step);
    settle(step, false);
    finish(step, {});
  }

  void on(const Wake& wake) {
    if (wake.at != wake_at_) return;
    wake_at_.reset();
    look({});
  }

  void on(const Started& event) {
    Step step = begin_step();
    on_started(step, event.id);
    finish(step, {});
  }

  void on(Reported& event) {
    Step step = begin_step();
    on_remote(step, event.id, std::move(event.remote));
    finish(step, {});
  }

  void on(const Ended& event) {
    take([&](Step& step) { on_ended(step, event.id, event.outcome); });
  }

  void on(DescribeJob& request) {
    serve(std::move(request.reply), [pause = request.pause](Step& step) {
      if (pause) set_paused(step, *pause);
      settle(step, true);
      return status_of(step.job, step.now);
    });
  }

  void on(Force& force) {
    serve(std::move(force.reply), [request = std::move(force.request)](Step& step) {
      Forced forced = force_runs(step, request);
      settle(step, true);
      for (Run& run : forced.runs) {
        const auto saved = step.effects.save_runs.find(run.key);
        if (saved != step.effects.save_runs.end()) run = saved->second;
      }
      return forced;
    });
  }

  void on(CancelBackfill& request) {
    serve(std::move(request.reply), [id = std::move(request.id)](Step& step) {
      cancel_runs(step, [&](const Run& run) { return run.backfill == id || run.key.value == id; });
      settle(step, true);
      return true;
    });
  }

  void on(ChangeRun& change) {
    auto reply = std::move(change.reply);
    serve(std::move(reply), [this, request = std::move(change)](Step& step) {
      switch (request.action) {
        case ChangeRun::Action::retry: retry_run(step, request.key); break;
        case ChangeRun::Action::cancel: cancel_run(step, request.key); break;
        case ChangeRun::Action::resolve:
          if (request.ruling.by_target) check_token(request);
          resolve_run(step, request.key, request.ruling);
          break;
      }
      return settled_run(step, request.key);
    });
  }

  void check_token(const ChangeRun& request) const {
    const auto run = archive_.find_run(request.key);
    if (run && is_callback_token(request.callback_token, context_.secret, *run)) return;
    throw Refusal(Refusal::Kind::forbidden,
                  fmt::format("Tablecue-Callback-Token is not that of the latest attempt of run {}", request.key));
  }

  static Run settled_run(Step& step, const RunKey& key) {
    settle(step, true);
    const auto saved = step.effects.save_runs.find(key);
    return saved != step.effects.save_runs.end() ? saved->second : stored_run(step, key);
  }

  // Looks, does the work, and replies with its result or its refusal.
  template <class T, class Work>
  void serve(Reply<T> reply, Work work) {
    look([reply = std::move(reply), work = std::move(work)](Step& step) -> Answer {
      try {
        return [reply, result = work(step)] { reply(result); };
      } catch (const Refusal& refusal) {
        settle(step, true);
        return [reply, refusal] { reply(refusal); };
      }
    });
  }

  void look(Errand errand) {
    TC_CHECK(!is_looking());
    errand_ = std::move(errand);
    const bool takes_written = follows_writes(job_);
    for (auto& [name, link] : links_) {
      link.awaited = link.is_input || takes_written;
      awaited_ += link.awaited ? 1 : 0;
    }
    if (awaited_ == 0) {
      Step step = begin_step();
      return end_look(step);
    }
    std::unique_lock lock(context_.fan_out, std::defer_lock);
    if (awaited_ > 1) lock.lock();
    for (const auto& [name, link] : links_) {
      if (!link.awaited) continue;
      const bool late_commits = link.is_input && follows_late_commits(job_, job_.trigger.inputs.at(name));
      link.table->send({Look{job_.record.id, self_, late_commits, job_.partition_by() != nullptr || is_written(name)}});
    }
  }

  bool is_written(const TableName& table) const { return chain_ && chain_->written.contains(table); }

  void end_look(Step& step) {
    if (std::exchange(joined_, false)) step.effects.save_trigger = true;
    const Errand errand = std::exchange(errand_, {});
    if (!errand) settle(step, true);
    finish(step, errand ? errand(step) : Answer{});
    if (!later_bumps_.empty()) take_bumps(std::exchange(later_bumps_, {}));
  }

  Step begin_step() { return {job_, context_.clock.now(), context_.instance, archive_}; }

  void finish(Step& step, Answer answer) {
    close_step(step);
    if (context_.on_step) context_.on_step(step);
    const bool wants_look = step.effects.look;
    Effects to_tell{.announcements = std::move(step.effects.announcements),
                    .asks = std::move(step.effects.asks),
                    .answers = std::move(step.effects.answers)};
    if (const auto wake = step.effects.wake) arm(std::min(*wake, step.now.instant + longest_sleep), step.now.instant);
    if (answer || step.effects.stores_something() || !step.effects.starts.empty()) {
      Batch batch = batch_of(step);
      context_.journal.submit(std::move(batch),
                              [&dispatcher = dispatcher_, &context = context_, self = self_, answer = std::move(answer),
                               effects = std::move(step.effects)]() mutable {
                                for (AttemptId& id : effects.releases) dispatcher.send({Release{std::move(id)}});
                                for (Run& run : effects.starts) dispatcher.send({Start{std::move(run), self}});
                                for (AttemptId& id : effects.cancels) dispatcher.send({Cancel{std::move(id)}});
                                if (!effects.alerts.empty() && context.on_alerts) context.on_alerts();
                                log_effects(effects);
                                if (answer) answer();
                              });
    }
    tell(to_tell);
    if (wants_look) look({});
  }

  void tell(Effects& effects) {
    for (Notice& notice : effects.announcements) {
      TableMailbox* const table = links_.at(notice.table).table;
      Deliver delivery{.source = std::string(job_source)};
      delivery.on_durable = [self = self_, event = Announced{{notice.commit.id}, notice.table}](const Tally&) {
        if (!event.run.value.empty()) self->send({event});
      };
      delivery.notices.push_back(std::move(notice));
      table->send({std::move(delivery)});
    }
    for (const Wait& wait : effects.asks) {
      for (const auto& [id, upstream] : chain_->upstream) upstream->send({Drain{job_.record.id, self_, wait}});
    }
    for (auto& [asker, wait] : effects.answers) askers_.at(asker)->send({Drained{job_.record.id, std::move(wait)}});
  }

  // Commits move the deadline, not the timer: an early wake finds the new deadline and sleeps again.
  void arm(Instant at, Instant now) {
    if (wake_at_ && *wake_at_ <= at) return;
    wake_at_ = at;
    self_->send_after(at - now, {Wake{at}});
  }

  Context& context_;
  DispatcherMailbox& dispatcher_;
  StoredRunArchive archive_;
  TriggerMailbox* self_{};
  Job job_;
  bool configured_{};
  std::map<TableName, Link> links_;
  std::shared_ptr<const ChainLinks> chain_;
  std::map<JobId, TriggerMailbox*> askers_;
  std::optional<Instant> wake_at_;

  // The look under way.
  std::size_t awaited_{};
  bool joined_{};
  bool is_reading_{};
  Errand errand_;
  std::vector<TableChanged> later_bumps_;
  std::list<TriggerMessage> deferred_;
};

}  // namespace

std::unique_ptr<Actor<TriggerMessage>> make_trigger_actor(Context& context, DispatcherMailbox& dispatcher, Job job) {
  return std::make_unique<TriggerActor>(context, dispatcher, std::move(job));
}

}  // namespace tablecue
