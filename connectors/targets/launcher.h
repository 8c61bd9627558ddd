#pragma once

#include <functional>
#include <string>

#include "rules/definition/spec.h"
#include "rules/run/run.h"

namespace tablecue {

// One try of a run, ready to go.
struct Attempt {
  AttemptId id{};
  Target target{};  // References expanded. A command's env has its TABLECUE_ variables, except TABLECUE_RUN_FILE.
  std::string document{};
  std::optional<std::string> files{};  // For $TABLECUE_FILES, if the run has a files table.
  std::string idempotency_key{};
  std::string callback_token{};
  Duration timeout{};  // Zero for none.
  Duration elapsed{};  // How long ago an earlier process started this attempt.
  bool cancelled{};    // Start nothing, and end whatever an earlier process started.
  std::string job{};
  TextMap parameters{};
  Remote remote{};    // As it was last reported, by an earlier process too.
  bool is_resumed{};  // An earlier process had it, and may have sent it though no word of that was stored.
  bool only_adopt{};  // The command may have begun, so it is never started, even if none of its files is left.
  Rank rank{};
};

// Called from the launcher's thread.
struct AttemptObserver {
  std::function<void()> on_started{};       // At most once, also on adoption.
  std::function<void(Outcome)> on_ended{};  // Exactly once, unless the attempt is released or the launcher stops.
  std::function<void(Remote)> on_remote{};  // Whenever that changes, before the end. Each call costs a write.
};

// Starts attempts and follows them to their end. Every call returns at once, is safe from any thread, and takes
// effect in the order made. Destroying a launcher leaves what it started running, for the next process to adopt.
class Launcher {
 public:
  virtual ~Launcher() = default;

  // Starts the attempt, or takes it over if an earlier process did. The run must be durable by now.
  virtual void launch(Attempt attempt, AttemptObserver observer) = 0;

  // Asks a launched attempt to end. Its observer hears what really became of it. Harmless if it has ended.
  virtual void cancel(const AttemptId& id) = 0;

  // The attempt's end is durable: stops following it, and removes all that was kept about it but its output.
  virtual void release(const AttemptId& id) = 0;

  // After a reload: open attempts send their next requests with their jobs' new credentials, proxy and certificates.
  virtual void renew_access(const std::vector<std::shared_ptr<const JobSpec>>& /*jobs*/) {}

  // Changes when the attempts' files are lost. Under another id, a lack of files does not show that nothing began.
  virtual std::string files_id() const { return {}; }
};

}  // namespace tablecue
