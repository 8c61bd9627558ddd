#include "actors/trigger/trigger_actor.h"

#include <list>

#include <spdlog/spdlog.h>

#include "actors/trigger/log_reader.h"
#include "base/check.h"
#include "base/seams.h"
#include "base/text.h"
#include "connectors/documents/why.h"
#include "rules/chain/chain.h"
#include "rules/chain/origins.h"
#include "rules/chain/writes.h"
#include "rules/partition/status.h"
#include "rules/run/attempts.h"
#include "rules/trigger/sleep.h"
#include "storage/records/archives.h"
#include "storage/records/records.h"

namespace tablecue {
namespace {

// Of those that had to wait. The actor then gives up its thread.
constexpr int max_messages_at_once = 32;

void log_effects(const Effects& effects) {
  for (const auto& [key, run] : effects.save_runs) {
    if (run.retry_at) {
      spdlog::warn("job {}: run {}: {}", run.job, key, quote(run.message));
    } else if (!run.unfinished() && !run.covered_by) {
      spdlog::info("job {}: run {} ended as {}", run.job, key, name_of(run.state()));
    }
  }
  for (const Alert& alert : effects.alerts) spdlog::warn("job {}: alert: {}", alert.job, quote(alert.message));
}

// In the first step that changes anything, which is when a forced run or a backfill gets its name.
void record_act(Step& step, AuditEntry act) {
  const Effects& effects = step.effects;
  if (effects.save_backfill && act.backfill.empty()) act.backfill = effects.save_backfill->id;
  if (act.run.empty() && act.backfill.empty() && effects.new_runs.size() == 1) act.run = effects.new_runs.front().value;
  step.record(std::move(act));
}

class TriggerActor final : public AwakeTrigger {
 public:
  TriggerActor(Context& context, Job job) : context_(context), archive_(context.journal), job_(std::move(job)) {}

  TriggerActor(Context& context, Sleep sleep, TriggerMailbox& self)
      : context_(context), archive_(context.journal), self_(&self), configured_(true), wake_at_(sleep.wake_at) {
    Step step = begin_step();
    wake(step, decode<SleepingJob>(sleep.job), std::move(sleep.spec));
    link_inputs();
    carry_out(step, {});
  }

  std::optional<Sleep> fall_asleep() override {
    if (!configured_ || task_ || !deferred_.empty() || chain_ || tick_at_ || !can_sleep(job_)) return std::nullopt;
    Sleep sleep{.spec = job_.spec, .wake_at = wake_at_};
    sleep.job = encode_to_keep(put_to_sleep(std::move(job_)));
    return sleep;
  }

  void receive(TriggerMessage message, TriggerMailbox& self) override {
    self_ = &self;
    const auto& body = message.body;
    const auto* const changed = std::get_if<Changed>(&body);
    const bool was_counted = changed != nullptr && changed->is_counted;
    const bool serves_task =
        changed != nullptr || std::holds_alternative<View>(body) || std::holds_alternative<Continue>(body);
    // Another job may be configured first, and ask this one to drain.
    if (configured_ ? serves_task || (!task_ && deferred_.empty()) : std::holds_alternative<Configure>(body)) {
      handle(message);
    } else {
      deferred_.push_back(std::move(message));
    }
    for (int left = max_messages_at_once; configured_ && !task_ && !deferred_.empty(); deferred_.pop_front()) {
      if (left-- == 0) {
        self.send({Continue{}});
        break;
      }
      handle(deferred_.front());
    }
    // Only now, so that the changes to a busy table never keep other events waiting for more than one task.
    while (!task_ && needs_ != Views::stale) refresh(needs_, {});
    if (job_.chain) report_activity(was_counted);
  }

 private:
  // What to do once the step is durable.
  using Answer = std::function<void()>;

  // A refresh of the views, and the steps that follow it until the job has settled. Other events wait meanwhile.
  struct Task {
    std::function<bool(Step&)> act{};             // Before it settles, and until it returns true. It may refuse.
    std::function<Answer(const Step&)> answer{};  // In the last step.
    std::function<void(const Refusal&)> refuse{};
    Views views{};
    std::size_t awaited{};
    std::set<TableName> joined{};
    std::vector<TableChanged> later_changes{};
    LogReader logs{};
  };

  struct Link {
    TableMailbox* table{};
    bool awaited{};
    bool is_input{};  // Otherwise the job only writes it.
  };

  void handle(TriggerMessage& message) {
    std::visit([this](auto& body) { on(body); }, message.body);
  }

  void link_inputs() {
    for (const auto& [name, input] : job_.inputs.items) {
      if (input.in_use()) links_[name] = {.table = &context_.table_named(name), .is_input = true};
    }
  }

  void on(Configure& request) {
    const std::map<TableName, Link> before = std::exchange(links_, {});
    chain_ = std::move(request.chain);
    if (chain_) {
      for (const auto& [name, table] : chain_->written) links_[name] = {table};
    }
    Step step = begin_step();
    configure(step, std::move(request.spec), chain_ ? chain_->neighbours : Neighbours{});
    link_inputs();
    for (const auto& [name, link] : before) {
      if (!links_.contains(name) || !links_.at(name).is_input) link.table->send({Unwatch{job_.record.id}});
    }
    if (job_.chain) {
      report_activity(false);
      context_.activity.set_upstream(job_.record.id, job_.chain->neighbours);
    }
    Task task{.answer = [done = std::move(request.on_durable)](const Step&) { return done; }};
    const bool is_first = !std::exchange(configured_, true);
    if (is_first && request.restore_note) pause_after_restore(step, *request.restore_note);
    follow_new_pool(step);
    if (is_first) {
      step.effects.starts.clear();  // They are resumed with the rest.
      for (const TableChanged& change : request.missed) on_table_changed(step, change);
      resume_attempts(step);
      if (job_.chain) resume_writes(step);
      const auto forcing = job_.trigger.unfinished_backfill.empty()
                               ? nullptr
                               : std::make_shared<Forcing>(step, request.restore_note.has_value());
      task.act = [forcing](Step& next) { return (!forcing || forcing->advance(next)) && finish_cancels(next); };
    }
    end_step(step);
    carry_out(step, {}, is_first);
    refresh(Views::complete, std::move(task));
  }

  void on(const SleepOn& /*order*/) const {
    fail_process(fmt::format("internal error: job {} is awake, but was told to sleep on", quote(job_.record.name)));
  }

  void on(Changed& changed) {
    const auto link = links_.find(changed.change.table);
    if (link == links_.end()) return;
    // A change that follows its table's answer came after the refresh, and must not leak into it.
    if (task_ && !link->second.awaited) return task_->later_changes.push_back(std::move(changed.change));
    take([&](Step& step) { on_table_changed(step, changed.change); });
  }

  void on(const View& view) {
    TC_CHECK(std::exchange(links_.at(view.table).awaited, false));
    if (Step step = begin_step(); on_view(step, view.table, view.view)) task_->joined.insert(view.table);
    if (--task_->awaited == 0) work(false);
  }

  void on(const Continue& go_on) {
    if (go_on.is_for_task) work(true);
  }

  void on(const Drain& drain) {
    askers_[drain.asker] = drain.reply_to;
    take([&](Step& step) { on_asked(step, drain.asker, drain.wait); });
  }
  void on(const Drained& event) {
    take([&](Step& step) { on_answered(step, event.upstream, event.wait); });
  }
  void on(const Announced& event) {
    take([&](Step& step) { on_announced(step, event.run, event.table); });
  }
  void on(LimitReached& event) {
    take([&](Step& step) { on_limit_reached(step, event.id, std::move(event.limit), event.phase); });
  }
  void on(const Permitted& event) {
    take([&](Step& step) { on_permit(step, event.id); }, false);
  }
  void on(const Started& event) {
    take([&](Step& step) { on_started(step, event.id); }, false);
  }
  void on(Reported& event) {
    take([&](Step& step) { on_remote(step, event.id, std::move(event.remote)); }, false);
  }
  void on(const Ended& event) {
    take([&](Step& step) { on_ended(step, event.id, event.outcome); });
  }

  void on(const NodeReport& report) {
    take([&](Step& step) { on_node_report(step, report.id, report.outcome); });
  }

  void on(const Wake& wake) {
    if (wake.at != wake_at_) return;
    wake_at_.reset();
    refresh(Views::fresh, {});
  }

  void on(const Tick& tick) {
    if (tick.at != tick_at_) return;
    tick_at_.reset();
    refresh(Views::complete, {});
  }

  void on(const Passed& event) {
    take([&](Step& step) { on_gate_passed(step, event.partition); });
  }

  void on(DescribeJob& request) {
    const auto read = [partition = std::move(request.partition)](const Step& step) {
      JobStatus status = status_of(step);
      if (status.partitioned && !partition.empty()) narrow_to_partition(step.job, partition, step.now, status);
      return status;
    };
    serve(std::move(request.reply), [](Step&) {}, read);
  }

  void on(SetPaused& request) {
    serve(
        std::move(request.reply),
        [paused = request.paused, act = request.act, only_if_by = request.only_if_by](Step& step) {
          set_paused(step, paused, act ? act->by : "", only_if_by);
        },
        status_of, request.act);
  }

  void on(Force& force) {
    const auto forcing = std::make_shared<Forcing>(std::move(force.request));
    serve(
        std::move(force.reply), std::bind_front(&Forcing::advance, forcing),
        [forcing](const Step& step) { return std::move(*forcing).result(step.job); }, force.act);
  }

  void on(CancelBackfill& request) {
    serve(
        std::move(request.reply), [id = std::move(request.id)](Step& step) { return cancel_backfill(step, id); },
        [](const Step&) { return true; }, request.act);
  }

  void on(DescribeBackfill& request) {
    serve(
        std::move(request.reply), [](Step&) {},
        [id = std::move(request.id)](const Step& step) { return work_left(step, id); });
  }

  void on(ChangeRun& change) {
    const auto act = [key = change.key, action = change.action, ruling = std::move(change.ruling)](Step& step) {
      switch (action) {
        case ChangeRun::Action::retry: return retry_run(step, key);
        case ChangeRun::Action::cancel: return cancel_run(step, key);
        case ChangeRun::Action::resolve: return resolve_run(step, key, ruling);
      }
    };
    serve(
        std::move(change.reply), act, [key = change.key](const Step& step) { return latest_run(step, key); },
        change.act);
  }

  // Refreshes, acts, settles, and replies with the result or the refusal.
  template <class T, class Change, class Read>
  void serve(const Reply<T>& reply, Change change, Read read, Act act = {}) {
    Task task{.refuse = reply};
    task.act = [change = std::move(change), act = std::move(act)](Step& step) mutable {
      bool is_done = true;
      if constexpr (std::is_void_v<decltype(change(step))>) {
        change(step);
      } else {
        is_done = change(step);
      }
      if (act && (is_done || step.effects.save_backfill || !step.effects.save_runs.empty()))
        record_act(step, *std::exchange(act, {}));
      return is_done;
    };
    task.answer = [reply, read = std::move(read)](const Step& step) -> Answer {
      return [reply, result = read(step)]() mutable { reply(std::move(result)); };
    };
    refresh(Views::complete, std::move(task));
  }

  // An event that needs no refresh, unless it makes something due.
  template <class Event>
  void take(Event event, bool settles = true) {
    Step step = begin_step();
    event(step);
    if (settles && !task_) settle(step, TC_PLANTED("fire-without-refreshing") ? Views::complete : present_views(job_));
    end_step(step);
    needs_ = std::max({needs_, step.effects.needs, step.effects.has_more ? Views::fresh : Views::stale});
    carry_out(step, {});
  }

  void refresh(Views views, Task task) {
    TC_CHECK(!task_);
    task_ = std::make_unique<Task>(std::move(task));
    views = std::max(views, std::exchange(needs_, Views::stale));
    if (job_.chain) {
      report_activity(false);
      for (const auto& [id, name] : job_.chain->neighbours.upstream) {
        if (!context_.daemon.is_at_rest(id)) job_.chain->busy_at_refresh.insert(id);
      }
    }
    std::vector<std::pair<const TableName, Link>*> asked;
    const auto ask = [&](auto& item) {
      if (!std::exchange(item.second.awaited, true)) asked.push_back(&item);
    };
    if (views == Views::complete) {
      for (auto& item : links_) {
        if (item.second.is_input) ask(item);
      }
    } else {
      for (const Inputs::Item* const input : job_.inputs.stale) ask(*links_.find(input->first));
    }
    const std::size_t only_written =
        chain_
            ? std::ranges::count_if(chain_->written, [&](const auto& item) { return !links_.at(item.first).is_input; })
            : 0;
    task_->views = asked.size() + only_written == links_.size() ? Views::complete : views;
    if (follows_writes(job_)) {
      for (const auto& [table, runs] : job_.chain->unseen) ask(*links_.find(table));
    }
    task_->awaited = asked.size();
    if (asked.empty()) return work(false);

    std::unique_lock lock(context_.fan_out, std::defer_lock);
    if (asked.size() > 1) lock.lock();
    for (const auto* const item : asked) {
      item->second.table->send({Refresh{job_.record.id, self_, interest_in(job_, item->first), job_.chain != nullptr}});
    }
  }

  // One step of the task. The logs can be read only once all that the views tell of `is_durable`.
  void work(bool is_durable) {
    Task& task = *task_;
    std::erase_if(job_.inputs.stale, [](const Inputs::Item* input) { return !input->second.is_stale; });
    Step step = begin_step();
    step.effects.save_cursors = std::exchange(task.joined, {});
    bool is_done = is_durable ? task.logs.read(step, context_.journal.durable()) : !LogReader::has_unread(step);
    try {
      is_done = is_done && (!task.act || task.act(step));
    } catch (const Refusal& refusal) {
      task.answer = [refuse = task.refuse, refusal](const Step&) { return std::bind_front(refuse, refusal); };
    }
    if (is_done) {
      task.act = {};
      settle(step, task.views);
    }
    end_step(step);
    if (!is_done || step.effects.has_more) return carry_out(step, [self = self_] { self->send({Continue{true}}); });

    const std::unique_ptr<Task> done = std::move(task_);
    if (job_.chain) job_.chain->busy_at_refresh.clear();
    needs_ = step.effects.needs;
    carry_out(step, answer_to(*done, step));
    if (done->later_changes.empty()) return;
    take([&](Step& next) {
      for (const TableChanged& change : done->later_changes) on_table_changed(next, change);
    });
  }

  static Answer answer_to(const Task& task, const Step& step) try {
    return task.answer ? task.answer(step) : Answer{};
  } catch (const Refusal& refusal) {
    return std::bind_front(task.refuse, refusal);
  }

  Step begin_step() { return {job_, context_.clock.now(), context_.daemon, archive_}; }

  void end_step(Step& step) {
    close_step(step);
    for (Alert& alert : step.effects.alerts) {
      if (alert.kind == Alert::Kind::job_late) alert.message += " " + why_it_waits(status_of(step));
    }
    if (context_.on_step) context_.on_step(step);
  }

  // Hands in the step's batch, and only then tells others.
  void carry_out(Step& step, Answer answer, bool resumes = false) {
    if (const auto at = timer_for(step, wake_at_)) self_->send_after(*(wake_at_ = at) - step.now.instant, {Wake{*at}});
    if (const auto& at = step.effects.tick; at && (!tick_at_ || *at < *tick_at_))
      self_->send_at(*(tick_at_ = at), {Tick{*at}});
    Batch batch = batch_of(step);
    Effects& effects = step.effects;
    const auto announcements = std::move(effects.announcements);
    const auto passes = std::move(effects.save_passes);
    const auto asks = std::move(effects.asks);
    const auto answers = std::move(effects.answers);
    DispatcherMailbox& dispatcher = *context_.dispatcher;
    if (TC_PLANTED("start-before-sync")) {
      for (Run& run : std::exchange(effects.starts, {})) dispatcher.send({Start{std::move(run), self_, resumes}});
    }
    if (TC_PLANTED("release-before-sync")) {
      for (AttemptId& id : std::exchange(effects.releases, {})) dispatcher.send({Release{std::move(id)}});
    }
    if (answer || !batch.writes.empty() || !effects.starts.empty()) {
      effects.save_partitions = {};
      // The job may be asleep by then.
      auto on_durable = [&context = context_, self = self_, resumes, answer = std::move(answer),
                         effects = std::move(effects)]() mutable {
        for (AttemptId& id : effects.releases) context.dispatcher->send({Release{std::move(id)}});
        for (Run& run : effects.starts) context.dispatcher->send({Start{std::move(run), self, resumes}});
        for (AttemptId& id : effects.cancels) context.dispatcher->send({Cancel{std::move(id)}});
        if (!effects.alerts.empty() && context.on_alerts) context.on_alerts();
        log_effects(effects);
        if (answer) answer();
      };
      context_.journal.submit(std::move(batch), std::move(on_durable));
    }
    for (const Notice& notice : announcements) announce(notice);
    for (auto pass = passes.begin(); pass != passes.end(); ++pass) {
      const std::string& partition = pass->first.first;
      if (pass != passes.begin() && std::prev(pass)->first.first == partition) continue;
      for (TriggerMailbox* const gated : chain_->gated) gated->send({Passed{partition}});
    }
    for (const auto& [to, wait] : asks) chain_->upstream.at(to)->send({Drain{job_.record.id, self_, wait}});
    for (const auto& [to, wait] : answers) askers_.at(to)->send({Drained{job_.record.id, wait}});
  }

  void announce(const Notice& notice) {
    Deliver delivery{.notices = {notice}, .source = std::string(job_source)};
    delivery.on_durable = [self = self_, event = Announced{{notice.commit.id}, notice.table}](const Tally&) {
      if (!event.run.value.empty()) self->send({event});
    };
    links_.at(notice.table).table->send({std::move(delivery)});
  }

  // A table counts its word against the job's rest until the job has taken it.
  void report_activity(bool took_counted_change) {
    const bool is_busy = task_ || !configured_ || !deferred_.empty() || has_work(job_);
    const int change = static_cast<int>(is_busy) - static_cast<int>(std::exchange(is_busy_, is_busy)) -
                       static_cast<int>(took_counted_change);
    if (change != 0) context_.activity.add(job_.record.id, change);
  }

  Context& context_;
  StoredJobArchive archive_;
  TriggerMailbox* self_{};
  Job job_;
  bool configured_{};
  bool is_busy_{};
  Views needs_{};  // Unless stale: the next refresh.
  std::map<TableName, Link> links_;
  std::shared_ptr<const ChainLinks> chain_;
  std::map<JobId, TriggerMailbox*> askers_;
  std::optional<Instant> wake_at_;
  std::optional<WallTime> tick_at_;
  std::unique_ptr<Task> task_;
  std::list<TriggerMessage> deferred_;
};

}  // namespace

std::unique_ptr<AwakeTrigger> make_awake_trigger(Context& context, Job job) {
  return std::make_unique<TriggerActor>(context, std::move(job));
}

std::unique_ptr<AwakeTrigger> wake_trigger(Context& context, Sleep sleep, TriggerMailbox& self) {
  return std::make_unique<TriggerActor>(context, std::move(sleep), self);
}

}  // namespace tablecue
