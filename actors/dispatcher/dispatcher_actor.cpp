#include "actors/dispatcher/dispatcher_actor.h"

#include <deque>

#include <spdlog/spdlog.h>

#include "base/check.h"
#include "base/environment.h"
#include "base/refusal.h"
#include "connectors/documents/run_document.h"
#include "rules/definition/secrets.h"
#include "rules/run/keys.h"
#include "rules/run/references.h"

namespace tablecue {
namespace {

Attempt attempt_of(const Run& run, const Context& context) {
  // A command that has started is adopted even if a variable that it had is gone.
  const bool is_adopted = run.started_at && std::holds_alternative<CommandTarget>(run.spec->target);
  const Target target = with_secrets(run.spec->target, [&](const std::string& name) {
    return is_adopted ? environment_variable(name).value_or("") : environment_variable(name);
  });
  Attempt attempt{.id = run.attempt_id(),
                  .target = expand_references(target, run),
                  .document = run_document(run),
                  .idempotency_key = idempotency_key(run),
                  .timeout = run.spec->timeout,
                  .elapsed = run.started_at ? context.clock.now().instant - run.started_at->instant : Duration::zero(),
                  .cancelled = run.cancel_requested,
                  .job = run.job,
                  .parameters = run.parameters,
                  .remote = run.remote,
                  .only_adopt = run.started_at.has_value()};
  if (auto* const command = std::get_if<CommandTarget>(&attempt.target)) {
    command->env["TABLECUE_RUN_KEY"] = run.key.value;
    command->env["TABLECUE_JOB"] = run.job;
    command->env["TABLECUE_ATTEMPT"] = std::to_string(run.attempt);
    command->env["TABLECUE_UPDATED_TABLES"] = updated_tables_json(run);
    command->env["TABLECUE_PARTITION"] = run.partition.value_or("");
  } else if (const auto* const http = std::get_if<HttpTarget>(&attempt.target);
             http != nullptr && http->wait_for_callback) {
    attempt.callback_token = callback_token(context.secret, run);
  }
  return attempt;
}

class DispatcherActor final : public Actor<DispatcherMessage> {
 public:
  DispatcherActor(Context& context, Launcher& launcher, std::size_t max_running_commands)
      : context_(context), launcher_(launcher), max_running_commands_(max_running_commands) {}

  void receive(DispatcherMessage message, DispatcherMailbox& /*self*/) override {
    std::visit([this](auto& body) { on(body); }, message.body);
  }

 private:
  void on(Reserve& reserve) { commands_ = std::move(reserve.commands); }

  void on(Start& start) {
    const Run& run = start.run;
    AttemptId id = run.attempt_id();
    TC_CHECK(!launched_.contains(id) && !waiting_.contains(id));
    // To adopt a command, or to see that a cancelled one is gone, takes no new process.
    const bool needs_turn = is_command(run) && !commands_.contains(id) && !run.cancel_requested;
    if (needs_turn && commands_.size() >= max_running_commands_) {
      line_.push_back(id);
      waiting_.emplace(std::move(id), std::move(start));
    } else {
      launch(start);
    }
  }

  void on(const Cancel& cancel) {
    if (auto waiting = waiting_.extract(cancel.id)) {
      // Through the launcher all the same, since an earlier process may have started it.
      waiting.mapped().run.cancel_requested = true;
      launch(waiting.mapped());
    } else {
      launcher_.cancel(cancel.id);
    }
  }

  void on(const Release& release) {
    launcher_.release(release.id);
    launched_.erase(release.id);
    commands_.erase(release.id);
    while (commands_.size() < max_running_commands_ && !line_.empty()) {
      if (const auto waiting = waiting_.extract(line_.front())) launch(waiting.mapped());
      line_.pop_front();
    }
  }

  static bool is_command(const Run& run) { return std::holds_alternative<CommandTarget>(run.spec->target); }

  void launch(const Start& start) try {
    const Run& run = start.run;
    const AttemptId id = run.attempt_id();
    TriggerMailbox* const owner = start.owner;
    launched_.insert(id);
    if (is_command(run)) commands_.insert(id);
    launcher_.launch(attempt_of(run, context_),
                     {.on_started = [owner, id] { owner->send({Started{id}}); },
                      .on_ended = [owner, id](Outcome outcome) { owner->send({Ended{id, std::move(outcome)}}); },
                      .on_remote = [owner, id](Remote remote) { owner->send({Reported{id, std::move(remote)}}); }});
    spdlog::info("job {}: {} run {}, attempt {}", run.job, run.started_at ? "adopting" : "starting", run.key,
                 run.attempt);
  } catch (const Refusal& missing_secret) {
    // Not failed, since an earlier process may have started it.
    start.owner->send({Ended{start.run.attempt_id(), {.state = RunState::unknown, .message = missing_secret.what()}}});
  }

  Context& context_;
  Launcher& launcher_;
  std::size_t max_running_commands_;
  std::set<AttemptId> launched_;
  std::set<AttemptId> commands_;  // Those that have a turn.
  std::map<AttemptId, Start> waiting_;
  std::deque<AttemptId> line_;  // The order of `waiting_`. It may name attempts that have left.
};

}  // namespace

std::unique_ptr<Actor<DispatcherMessage>> make_dispatcher_actor(Context& context, Launcher& launcher,
                                                                std::size_t max_running_commands) {
  return std::make_unique<DispatcherActor>(context, launcher, max_running_commands);
}

}  // namespace tablecue
