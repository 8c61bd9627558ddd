#include "actors/dispatcher/dispatcher_actor.h"

#include <spdlog/spdlog.h>

#include "base/check.h"
#include "base/environment.h"
#include "base/refusal.h"
#include "base/seams.h"
#include "connectors/documents/run_document.h"
#include "rules/definition/secrets.h"
#include "rules/run/keys.h"
#include "rules/run/permits.h"
#include "rules/run/references.h"
#include "storage/queries/files.h"

namespace tablecue {
namespace {

// The run is taken by value, to become what its target is told.
Attempt attempt_of(Run run, bool only_adopt, const Context& context) {
  const AttemptId id = run.attempt_id();
  if (!run.is_command() && !TC_PLANTED("resend-with-new-attempt")) run.attempt = run.token_attempt;
  // A command is adopted even if a variable that it had is gone.
  const Target target = with_secrets(run.spec->target, [&](const std::string& name) {
    return only_adopt ? environment_variable(name).value_or("") : environment_variable(name);
  });
  RunFiles files = files_of_run(context.journal.durable(), run, run.is_command());
  Attempt attempt{.id = id,
                  .target = expand_references(target, run),
                  .document = run_document(run, &files),
                  .files = run.has_files() ? std::optional(std::move(files.lines)) : std::nullopt,
                  .idempotency_key = idempotency_key(run),
                  .timeout = run.spec->timeout,
                  .elapsed = run.started_at ? context.clock.now().instant - run.started_at->instant : Duration::zero(),
                  .cancelled = run.cancel_requested,
                  .job = run.job,
                  .parameters = run.parameters,
                  .remote = run.remote,
                  .only_adopt = only_adopt};
  if (auto* const command = std::get_if<CommandTarget>(&attempt.target)) {
    command->env["TABLECUE_RUN_KEY"] = run.key.value;
    command->env["TABLECUE_JOB"] = run.job;
    command->env["TABLECUE_ATTEMPT"] = std::to_string(run.attempt);
    command->env["TABLECUE_UPDATED_TABLES"] = updated_tables_json(run);
    command->env["TABLECUE_PARTITION"] = run.partition.value_or("");
  } else if (const auto* const http = std::get_if<HttpTarget>(&attempt.target);
             http != nullptr && http->wait_for_callback) {
    attempt.callback_token = callback_token(context.daemon.secret, run);
  }
  return attempt;
}

class DispatcherActor final : public Actor<DispatcherMessage> {
 public:
  DispatcherActor(Context& context, Launcher& launcher, std::size_t max_running_commands)
      : context_(context), launcher_(launcher), commands_{"limits.max_running_commands", max_running_commands} {}

  void receive(DispatcherMessage message, DispatcherMailbox& /*self*/) override {
    std::visit([this](auto& body) { on(body); }, message.body);
  }

 private:
  struct Entry {
    std::optional<PermitQueue::Claim> claim{};
    bool is_launched{};
  };

  void on(const Reserve& reserve) {
    for (const AttemptId& id : reserve.commands) attempts_[id].claim = permits_.claim({commands_}, true);
  }

  void on(Start& start) {
    const Run& run = start.run;
    const AttemptId id = run.attempt_id();
    TriggerMailbox* const owner = start.owner;
    Entry& entry = attempts_[id];
    TC_CHECK(!entry.is_launched);
    const bool only_adopt = start.is_resumed && may_have_begun_unseen(run, launcher_.files_id());
    // To adopt a command, or to see that a cancelled one is gone, takes no new process.
    if (run.is_command() && !entry.claim) entry.claim = permits_.claim({commands_}, only_adopt || run.cancel_requested);
    if (const Limit* const limit = entry.claim ? permits_.waits_for(*entry.claim) : nullptr) {
      waiting_[*entry.claim] = {id, owner};
      return owner->send({LimitReached{id, limit->name}});
    }
    if (run.phase == Phase::awaiting_permit) return owner->send({Permitted{id}});

    entry.is_launched = true;
    launch(std::move(start), only_adopt);
  }

  void launch(Start start, bool only_adopt) {
    const AttemptId id = start.run.attempt_id();
    TriggerMailbox* const owner = start.owner;
    spdlog::info("job {}: {} run {}, attempt {}", start.run.job, start.run.started_at ? "adopting" : "starting", id.key,
                 id.attempt);
    try {
      Attempt attempt = attempt_of(std::move(start.run), only_adopt, context_);
      attempt.is_resumed = start.is_resumed;
      launcher_.launch(std::move(attempt),
                       {.on_started = [owner, id] { owner->send({Started{id}}); },
                        .on_ended = [owner, id](Outcome outcome) { owner->send({Ended{id, std::move(outcome)}}); },
                        .on_remote = [owner, id](Remote remote) { owner->send({Reported{id, std::move(remote)}}); }});
    } catch (const Refusal& missing_secret) {
      // An earlier process may have started one that is resumed.
      owner->send({Ended{id, {start.is_resumed ? RunState::unknown : RunState::failed, missing_secret.what()}}});
    }
  }

  // The trigger itself ends an attempt that it hears has to wait.
  void on(const Cancel& cancel) { launcher_.cancel(cancel.id); }

  void on(const Release& release) {
    launcher_.release(release.id);
    const auto ended = attempts_.extract(release.id);
    if (!ended || !ended.mapped().claim) return;
    waiting_.erase(*ended.mapped().claim);
    for (const PermitQueue::Claim claim : permits_.release(*ended.mapped().claim)) {
      const auto [id, owner] = waiting_.extract(claim).mapped();
      owner->send({Permitted{id}});
    }
  }

  Context& context_;
  Launcher& launcher_;
  Limit commands_;
  PermitQueue permits_;
  std::map<AttemptId, Entry> attempts_;
  std::map<PermitQueue::Claim, std::pair<AttemptId, TriggerMailbox*>> waiting_;
};

}  // namespace

std::unique_ptr<Actor<DispatcherMessage>> make_dispatcher_actor(Context& context, Launcher& launcher,
                                                                std::size_t max_running_commands) {
  return std::make_unique<DispatcherActor>(context, launcher, max_running_commands);
}

}  // namespace tablecue
