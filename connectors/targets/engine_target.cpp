#include <algorithm>

#include <spdlog/spdlog.h>

#include "base/backoff.h"
#include "connectors/targets/engines/conversation.h"
#include "connectors/targets/engines/removal.h"
#include "connectors/targets/follower.h"
#include "connectors/targets/resending.h"

namespace tablecue {
namespace {

using namespace std::chrono_literals;
using engines::Finding;
using engines::with_reason;

constexpr Duration shortest_poll = 250ms;
constexpr Duration default_longest_poll = 10s;
constexpr Duration longest_outage = 24h;
constexpr Duration default_stop_wait = 10min;  // The longest outage once the run is to stop.
constexpr Duration late_start_wait = 2s;       // For a start that the engine may still be working on.

SteadyTime now() { return std::chrono::steady_clock::now(); }

Duration since(SteadyTime then) { return std::chrono::duration_cast<Duration>(now() - then); }

class EngineFollower final : public Follower {
 public:
  EngineFollower(Network& network, Launch launch)
      : Follower(std::move(launch)),
        network_(network),
        loop_(network.loop),
        engine_(engines::make_engine(attempt_)),
        conversation_(network, *engine_, [this](const std::string& sentence) { show_wait(sentence); }) {}

  void start() override {
    if (attempt_.cancelled) return cancel();
    report_start();
    if (attempt_.timeout > 0s) {
      if (attempt_.elapsed >= attempt_.timeout) return begin_stop(Stop::timeout);
      deadline_ = loop_.after(attempt_.timeout - attempt_.elapsed, [this] { begin_stop(Stop::timeout); });
    }
    advance();
  }

  void cancel() override { begin_stop(Stop::cancel); }

  void release(std::function<void()> done) override {
    halt();
    // Until now, the engine's run was all that kept a restart from making it again.
    if (saw_end_ && engine_->keep_time()) engines::remove_later(network_, attempt_);
    done();
  }

 private:
  enum class Stop { none, timeout, cancel };
  using Kind = Finding::Kind;

  bool is_stopping() const { return stop_ != Stop::none; }
  bool may_exist() const { return has_past_ || conversation_.may_have_created(); }

  void begin_stop(Stop reason) {
    deadline_.reset();
    if (std::exchange(stop_, reason) != Stop::none) return;
    phase_began_ = in_touch_at_ = now();
    backoff_ = {first_resend, longest_resend};
    // The reply to a start is worth waiting for: it says what there is to stop.
    if (!conversation_.is_creating()) advance();
  }

  void advance() {
    timer_.reset();
    if (is_stopping() && !may_exist()) return end_unmade();
    if (remote_.id.empty() && !is_stopping()) {
      conversation_.ask(engine_->start(), [this](const Finding& finding) { on_start(finding); });
    } else {
      conversation_.ask(engine_->poll(remote_.id), [this](const Finding& finding) { on_poll(finding); });
    }
  }

  void advance_after(Duration delay) {
    timer_ = loop_.after(delay, [this] { advance(); });
  }

  void on_start(const Finding& finding) {
    if (finding.kind == Kind::live && is_stopping()) {
      take_note_of(finding);
      return advance();  // A run that "already exists" may have ended, and then must not be stopped.
    }
    if (finding.kind != Kind::refused && finding.kind != Kind::denied) return on_poll(finding);
    if (!may_exist()) return is_stopping() ? end_unmade() : end(RunState::failed, finding.detail);
    if (finding.kind == Kind::denied) return on_obstacle(finding.detail);
    // An earlier start may have been taken before the engine began to refuse.
    conversation_.ask(engine_->poll({}), [this, refusal = finding.detail](const Finding& found) {
      found.kind == Kind::absent && !is_stopping() ? end(RunState::failed, refusal) : on_poll(found);
    });
  }

  void on_poll(const Finding& finding) {
    if (!finding.id.empty()) take_note_of(finding);
    if (is_settling(finding)) {
      return poll_again(fmt::format("tablecue waits {} for its work to end. {}", format_duration(finding.settle),
                                    finding.detail.substr(0, finding.detail.find_last_not_of('.') + 1)));
    }
    saw_end_ = finding.kind == Kind::succeeded || finding.kind == Kind::failed;
    switch (finding.kind) {
      case Kind::live: return is_stopping() ? ask_to_stop() : poll_again(finding.detail);
      case Kind::succeeded: return end(RunState::succeeded, finding.detail);
      case Kind::failed:
        return stop_sent_ || stop_ == Stop::cancel ? end_stopped(finding.detail)
                                                   : end(RunState::failed, finding.detail);
      case Kind::cancelled:
        return is_stopping() ? end_stopped(finding.detail) : end(RunState::cancelled, finding.detail);
      case Kind::unclear: return end(RunState::unknown, finding.detail);
      case Kind::absent: return on_absent();
      default: return on_obstacle(finding.detail);
    }
  }

  bool is_settling(const Finding& finding) {
    // A run that has come back to life has to be told to stop anew.
    if (finding.kind == Kind::live && std::exchange(settling_since_, std::nullopt)) stop_taken_at_.reset();
    if (finding.settle <= 0s) return false;
    if (!settling_since_) settling_since_ = now();
    return since(*settling_since_) < finding.settle;
  }

  void on_absent() {
    if (!remote_.id.empty()) {
      // After a restart, a timeout alone does not show that it was we who removed it.
      if (engine_->stop_removes_run() && (stop_sent_ || stop_ == Stop::cancel)) return end_stopped({});
      return end(RunState::unknown,
                 fmt::format("{} no longer has the run {}, and its end was not seen", engine_->name(), remote_.id));
    }
    if (!is_stopping())
      return on_obstacle(fmt::format("{} says that the run exists, but does not show it", engine_->name()));
    std::exchange(was_absent_, true) ? end_unmade() : advance_after(late_start_wait);
  }

  void ask_to_stop() {
    const auto on_answer = [this](const Finding& finding) {
      if (finding.kind != Kind::agreed) return on_obstacle(finding.detail);
      if (!stop_taken_at_) stop_taken_at_ = now();
      await_stop();
    };
    stop_sent_ = true;
    if (!stop_taken_at_) return conversation_.ask(engine_->stop(remote_.id), on_answer);
    if (auto call = engine_->insist(since(*stop_taken_at_))) return conversation_.ask(*std::move(call), on_answer);
    await_stop();
  }

  void await_stop() {
    poll_again(fmt::format("{}{} was told to stop it, and has not yet",
                           stop_ == Stop::timeout ? "It has timed out. " : "", engine_->name()));
  }

  // A young run is polled often and an old one seldom, so the delay in seeing its end is a small part of its length.
  void poll_again(const std::string& trouble) {
    in_touch_at_ = now();
    backoff_ = {first_resend, longest_resend};
    show(trouble);
    const Duration longest = engine_->wait_setting("poll_seconds", default_longest_poll);
    advance_after(with_jitter(std::min(std::max(since(phase_began_) / 2, shortest_poll), longest)));
  }

  void on_obstacle(const std::string& cause) {
    show(cause);
    if (is_stopping() && !may_exist()) return end_unmade();
    const Duration limit =
        is_stopping() ? engine_->wait_setting("stop_wait_seconds", default_stop_wait) : longest_outage;
    if (since(in_touch_at_) < limit) return advance_after(with_jitter(backoff_.next()));
    const std::string what = is_stopping() ? "could not be stopped"
                             : may_exist() ? "could not be followed"
                                           : "could not be started";
    end(may_exist() ? RunState::unknown : RunState::failed,
        fmt::format("the run {} for {}: {}", what, format_duration(limit), cause));
  }

  void take_note_of(const Finding& finding) {
    if (remote_.id == finding.id && remote_.link == finding.link) return;
    if (remote_.id.empty()) note(fmt::format("{} has the run: {}", engine_->name(), finding.link));
    remote_.id = finding.id;
    remote_.link = finding.link;
    report_remote(remote_);
  }

  void show(const std::string& trouble) {
    const std::string sentence = trouble.empty() ? "" : trouble + ".";
    if (is_same_trouble(sentence, remote_.trouble)) return;
    remote_.trouble = sentence;
    report_remote(remote_);
    if (sentence.empty() || ++troubles_ > max_logged_tries) return;
    note(sentence);
    if (troubles_ == 1 && !stop_taken_at_) spdlog::warn("run {}: {}", attempt_.id.key, trouble);
  }

  // A wait for a connection stands in for the trouble while it lasts, and is not logged.
  void show_wait(const std::string& sentence) {
    report_remote({remote_.id, remote_.link, sentence.empty() ? remote_.trouble : sentence});
  }

  void end_unmade() {
    std::string detail = fmt::format("{} made no run", engine_->name());
    if (!remote_.trouble.empty()) detail.append(". ").append(remote_.trouble, 0, remote_.trouble.size() - 1);
    end_stopped(detail);
  }

  void end_stopped(const std::string& detail) {
    if (stop_ == Stop::cancel) return end(RunState::cancelled, with_reason("cancelled", detail));
    end(RunState::failed, with_reason("timed out after " + format_duration(attempt_.timeout), detail));
  }

  void end(RunState state, const std::string& message) {
    note(message.empty() ? std::string(name_of(state)) : message);
    halt();
    report_end({state, message});
  }

  void halt() {
    conversation_.drop();
    timer_.reset();
    deadline_.reset();
  }

  Network& network_;
  EventLoop& loop_;
  std::unique_ptr<engines::Engine> engine_;
  engines::Conversation conversation_;
  Remote remote_{attempt_.remote};
  bool has_past_{has_past(attempt_)};
  Stop stop_{};
  bool stop_sent_{};
  std::optional<SteadyTime> stop_taken_at_;
  std::optional<SteadyTime> settling_since_;
  bool saw_end_{};
  bool was_absent_{};
  int troubles_{};
  SteadyTime phase_began_{now()};  // Following, or stopping.
  SteadyTime in_touch_at_{now()};
  Backoff backoff_{first_resend, longest_resend};
  Pending timer_;
  Pending deadline_;
};

}  // namespace

std::unique_ptr<Follower> follow_engine(Network& network, Launch launch) {
  return std::make_unique<EngineFollower>(network, std::move(launch));
}

}  // namespace tablecue
