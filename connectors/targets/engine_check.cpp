#include "connectors/targets/engine_check.h"

#include <list>

#include <fmt/core.h>

#include "base/environment.h"
#include "base/text.h"
#include "connectors/targets/engines/conversation.h"
#include "rules/definition/secrets.h"
#include "rules/run/keys.h"
#include "rules/run/references.h"

namespace tablecue {
namespace {

using engines::Finding;

// An attempt that is never started.
Attempt sample_attempt(const JobSpec& job) {
  Run run;
  run.key.value = "tc-" + digest_of({"check", job.name});
  run.job = job.name;
  return {.id = run.attempt_id(),
          .target = expand_references(with_secrets(job.run->target, environment_variable), run),
          .document = "{}",
          .idempotency_key = run.key.value,
          .job = job.name,
          .parameters = job.run->parameters};
}

struct Inquiry {
  Inquiry(Network& network, const JobSpec& job)
      : attempt(sample_attempt(job)),
        engine(engines::make_engine(attempt)),
        conversation(network, *engine, [](const std::string&) {}) {}

  Attempt attempt;
  std::unique_ptr<engines::Engine> engine;
  engines::Conversation conversation;
  std::optional<Finding> finding;
};

constexpr Duration longest_check = std::chrono::minutes(1);

}  // namespace

std::vector<std::string> check_engines(const Config& config) {
  Network network;
  EventLoop& loop = network.loop;
  std::list<Inquiry> inquiries;
  std::size_t answered = 0;
  for (const auto& job : config.jobs) {
    if (!std::holds_alternative<EngineTarget>(job->run->target)) continue;
    Inquiry* const inquiry = &inquiries.emplace_back(network, *job);
    inquiry->conversation.ask(inquiry->engine->check(), [&, inquiry](Finding finding) {
      inquiry->finding = std::move(finding);
      if (++answered == inquiries.size()) loop.stop();
    });
  }
  const Pending deadline = loop.after(longest_check, [&] { loop.stop(); });
  if (!inquiries.empty()) loop.run();

  std::vector<std::string> problems;
  for (const Inquiry& inquiry : inquiries) {
    const Finding finding = inquiry.finding.value_or(
        Finding{Finding::Kind::obstacle,
                fmt::format("{} gave no answer within {}", inquiry.engine->name(), format_duration(longest_check))});
    const std::string sentence = fmt::format("job {}: {}.", quote(inquiry.attempt.job), finding.detail);
    if (finding.kind != Finding::Kind::agreed) {
      problems.push_back(sentence);
    } else if (!finding.detail.empty()) {
      fmt::print(stderr, "warning: {}\n", sentence);
    }
  }
  return problems;
}

}  // namespace tablecue
