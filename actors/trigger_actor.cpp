#include "actors/trigger_actor.h"

#include <list>
#include <span>

#include <spdlog/spdlog.h>

#include "rules/check.h"
#include "rules/keys.h"
#include "rules/text.h"
#include "storage/archives.h"

namespace tablecue {
namespace {

void log_effects(const Effects& effects) {
  for (const auto& [key, run] : effects.save_runs) {
    if (run.retry_at) {
      spdlog::warn("job {}: run {}: {}", run.job, key, quote(run.message));
    } else if (!run.unfinished() && !run.covered_by) {
      spdlog::info("job {}: run {} is {}", run.job, key, name_of(run.state));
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
    if (is_looking() && !std::holds_alternative<Bump>(message.body) && !std::holds_alternative<Seen>(message.body)) {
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
  };

  bool is_looking() const { return awaited_ > 0; }

  void handle(TriggerMessage& message) {
    std::visit([this](auto& body) { on(body); }, message.body);
  }

  void on(Configure& request) {
    for (const auto& [name, link] : links_) {
      if (!request.tables.contains(name)) link.table->send({Unwatch{job_.record.id}});
    }
    links_.clear();
    for (const auto& [name, table] : request.tables) links_[name] = {table};

    Step step = begin_step();
    configure(step, std::move(request.spec));
    if (!std::exchange(configured_, true)) {
      if (request.distrust) distrust(step, *request.distrust);
      for (const Bump& bump : request.missed) on_bump(step, bump);
      resume_attempts(step);
    }
    finish(step, {});
    look([done = std::move(request.on_durable)](Step& settled) {
      settle(settled, true);
      return done;
    });
  }

  void on(Bump& bump) {
    const auto link = links_.find(bump.table);
    if (link == links_.end()) return;
    // A bump that follows its table's answer tells of something after the look, and must not leak into it.
    if (is_looking() && !link->second.awaited) {
      later_bumps_.push_back(std::move(bump));
    } else {
      take_bumps({&bump, 1});
    }
  }

  void take_bumps(std::span<const Bump> bumps) {
    Step step = begin_step();
    for (const Bump& bump : bumps) on_bump(step, bump);
    if (!is_looking()) settle(step, false);
    finish(step, {});
  }

  void on(const Seen& seen) {
    TC_CHECK(std::exchange(links_.at(seen.table).awaited, false));
    if (on_look(job_, seen.table, seen.view)) joined_ = true;  // Stored once, however many tables join.
    if (--awaited_ == 0) end_look();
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
    Step step = begin_step();
    on_ended(step, event.id, event.outcome);
    settle(step, false);
    finish(step, {});
  }

  void on(DescribeJob& request) {
    serve(std::move(request.reply), [pause = request.pause](Step& step) {
      if (pause) set_paused(step, *pause);
      settle(step, true);
      return status_of(step.job, step.now);
    });
  }

  void on(Force& force) {
    serve(std::move(force.reply),
          [request = std::move(force.request)](Step& step) { return settled_run(step, force_run(step, request)); });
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
    awaited_ = links_.size();
    if (links_.empty()) {
      end_look();
      return;
    }
    std::unique_lock lock(context_.fan_out, std::defer_lock);
    if (links_.size() > 1) lock.lock();
    for (auto& [name, link] : links_) {
      link.awaited = true;
      link.table->send({Look{job_.record.id, self_, follows_late_commits(job_, job_.trigger.inputs.at(name))}});
    }
  }

  void end_look() {
    Step step = begin_step();
    step.effects.save_trigger = std::exchange(joined_, false);
    const Errand errand = std::exchange(errand_, {});
    if (!errand) settle(step, true);
    finish(step, errand ? errand(step) : Answer{});
    if (!later_bumps_.empty()) take_bumps(std::exchange(later_bumps_, {}));
  }

  Step begin_step() { return {job_, context_.clock.now(), context_.instance, archive_}; }

  void finish(Step& step, Answer answer) {
    if (context_.on_step) context_.on_step(step);
    const bool wants_look = step.effects.look;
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
    if (wants_look) look({});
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
  std::optional<Instant> wake_at_;

  // The look under way.
  std::size_t awaited_{};
  bool joined_{};
  Errand errand_;
  std::vector<Bump> later_bumps_;
  std::list<TriggerMessage> deferred_;
};

}  // namespace

std::unique_ptr<Actor<TriggerMessage>> make_trigger_actor(Context& context, DispatcherMailbox& dispatcher, Job job) {
  return std::make_unique<TriggerActor>(context, dispatcher, std::move(job));
}

}  // namespace tablecue
