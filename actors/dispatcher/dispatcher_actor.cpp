#include "actors/dispatcher/dispatcher_actor.h"

#include <spdlog/spdlog.h>

#include "base/check.h"
#include "base/environment.h"
#include "base/refusal.h"
#include "base/seams.h"
#include "connectors/documents/run_document.h"
#include "rules/definition/secrets.h"
#include "rules/run/attempts.h"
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
                  .only_adopt = only_adopt,
                  .rank = run.rank()};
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

  void receive(DispatcherMessage message, DispatcherMailbox& self) override {
    self_ = &self;
    std::visit([this](auto& body) { on(body); }, message.body);
  }

 private:
  struct Entry {
    std::optional<PermitQueue::Claim> claim{};
    std::string pool{};
    Rank rank{};
    bool is_reserved{};
    bool is_launched{};
  };
  struct Pool {
    std::optional<PoolSpec> spec{};  // One that has left the configuration has no bound.
    Opening opening{};
  };

  void on(const Reserve& reserve) {
    for (const AttemptId& id : reserve.commands)
      attempts_[id] = {.claim = permits_.claim({commands_}, {}, true), .is_reserved = true};
  }

  void on(Start& start) {
    const Run& run = start.run;
    const AttemptId id = run.attempt_id();
    TriggerMailbox* const owner = start.owner;
    Entry& entry = attempts_[id];
    TC_CHECK(!entry.is_launched);
    if (run.is_elsewhere) return claim_slots(entry, run, true);
    const bool only_adopt = start.is_resumed && may_have_begun_unseen(run, launcher_.files_id());
    // A request leaves no file behind that would tell.
    const bool may_be_sent = start.is_resumed && !run.is_command() && run.phase != Phase::awaiting_permit;
    // To follow what has begun, or to see that a cancelled one is gone, waits for nothing.
    claim_slots(entry, run, entry.is_reserved || only_adopt || may_be_sent || run.cancel_requested);
    if (entry.claim && permits_.waits_for(*entry.claim) != nullptr) {
      waiting_[*entry.claim] = {id, owner};
      if (!entry.pool.empty() && !pools_.at(entry.pool).opening.is_open) look_again_soon();
      return owner->send({LimitReached{id, limit_before(*entry.claim), run.phase}});
    }
    if (run.phase == Phase::awaiting_permit) return owner->send({Permitted{id}});

    entry.is_launched = true;
    launch(std::move(start), only_adopt);
  }

  // It keeps the claim that it has, unless its pool has closed since, or an edit has moved it.
  void claim_slots(Entry& entry, const Run& run, bool forced) {
    const std::string& name = run.spec->pool;
    std::vector<Limit> limits;
    bool is_open = true;
    if (!name.empty() && !(forced && TC_PLANTED("pool-forgotten-in-a-restart"))) {
      if (pools_.try_emplace(name).second) permits_.resize({limit_of_pool(name).name, has_pools_ ? SIZE_MAX : 0});
      // The clock may have passed an opening, or been set back before one.
      if (const Pool& pool = pools_.at(name);
          pool.spec && opening_at(*pool.spec, context_.clock.now().wall) != pool.opening)
        follow_openings();
      is_open = !has_pools_ || pools_.at(name).opening.is_open || !pools_.at(name).spec;
      limits.push_back(limit_of_pool(name));
    }
    if (run.is_command() && !run.is_elsewhere) limits.push_back(commands_);
    if (entry.claim && entry.pool == name && entry.rank == run.rank() && is_open && !forced) return;
    const auto before = std::exchange(entry.claim, std::nullopt);
    // A forced one first, so that its slot is never free in between.
    if (before && !forced) release(*before);
    if (!limits.empty()) entry.claim = permits_.claim(std::move(limits), run.rank(), forced);
    if (before && forced) release(*before);
    entry.pool = name;
    entry.rank = run.rank();
  }

  std::string limit_before(PermitQueue::Claim claim) const {
    const std::string& limit = permits_.waits_for(claim)->name;
    const auto pool = pools_.find(attempts_.at(waiting_.at(claim).first).pool);
    if (limit == commands_.name && commands_.slots == 0) return "the daemon, which is stopping";
    if (limit == commands_.name || !pool->second.spec || pool->second.opening.is_open) return limit;
    return fmt::format("{}, which is closed until {}", limit, format_time(*pool->second.opening.until));
  }

  void on(const SetPools& request) {
    has_pools_ = true;
    for (auto& [name, pool] : pools_) pool.spec.reset();
    for (const auto& [name, spec] : *request.pools) pools_[name].spec = spec;
    follow_openings();
  }

  void on(const Tick& tick) {
    if (tick.at != tick_at_) return;
    tick_at_.reset();
    follow_openings();
  }

  // A clock that is set back to before a closure rings no alarm.
  void look_again_soon() {
    if (!std::exchange(will_look_again_, true)) self_->send_after(std::chrono::minutes(1), {LookAgain{}});
  }

  void on(LookAgain /*reminder*/) {
    will_look_again_ = false;
    follow_openings();
  }

  void follow_openings() {
    const WallTime now = context_.clock.now().wall;
    const auto set = std::exchange(tick_at_, std::nullopt);
    for (auto& [name, pool] : pools_) {
      const Opening before = std::exchange(pool.opening, pool.spec ? opening_at(*pool.spec, now) : Opening{true});
      const bool is_open = pool.opening.is_open || TC_PLANTED("closed-pool-starts-runs");
      const Limit limit{limit_of_pool(name).name, !pool.spec ? SIZE_MAX : is_open ? pool.spec->slots : 0};
      permit(permits_.resize(limit));
      if (const auto& until = pool.opening.until) tick_at_ = std::min(*until, tick_at_.value_or(*until));
      const auto waiting = permits_.waiting_under(limit.name);
      if (!is_open && !waiting.empty()) look_again_soon();
      if (before == pool.opening) continue;
      for (const PermitQueue::Claim claim : waiting) {
        const auto& [id, owner] = waiting_.at(claim);
        owner->send({LimitReached{id, limit_before(claim), Phase::awaiting_permit}});
      }
    }
    if (tick_at_ && tick_at_ != set) self_->send_at(*tick_at_, {Tick{*tick_at_}});
  }

  void on(const DescribePools& request) {
    std::vector<PoolStatus> pools;
    for (const auto& [name, pool] : pools_) {
      const std::string limit = limit_of_pool(name).name;
      if (pool.spec)
        pools.push_back(
            {name, pool.spec->slots, permits_.taken_under(limit), permits_.waiting_under(limit).size(), pool.opening});
    }
    context_.journal.submit({},
                            [reply = request.reply, pools = std::move(pools)]() mutable { reply(std::move(pools)); });
  }

  void on(const DrainCommands& request) {
    commands_.slots = 0;
    permits_.resize(commands_);
    context_.journal.submit({}, std::bind_front(request.reply, permits_.taken_under(commands_.name)));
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

  void on(const Release& attempt) {
    launcher_.release(attempt.id);
    const auto ended = attempts_.extract(attempt.id);
    if (ended && ended.mapped().claim) release(*ended.mapped().claim);
  }

  void release(PermitQueue::Claim claim) {
    waiting_.erase(claim);
    permit(permits_.release(claim));
  }

  void permit(const std::vector<PermitQueue::Claim>& granted) {
    for (const PermitQueue::Claim claim : granted) {
      const auto [id, owner] = waiting_.extract(claim).mapped();
      owner->send({Permitted{id}});
    }
  }

  Context& context_;
  Launcher& launcher_;
  DispatcherMailbox* self_{};
  Limit commands_;
  std::map<std::string, Pool> pools_;
  bool has_pools_{};
  bool will_look_again_{};
  std::optional<WallTime> tick_at_;  // When a pool next opens or closes.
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
