#include "tests/system/crash/receivers.h"

#include <set>
#include <sstream>

#include <fmt/format.h>

namespace tablecue::testing {
namespace {

// Each record is one appending write, so those of concurrent commands do not mix. A quarter of first attempts fail.
constexpr std::string_view command_script = R"(
IFS= read -r document
printf '%s\n' "$document" >> starts
[ -z "$1" ] || sleep "$1"
case $TABLECUE_RUN_KEY.$TABLECUE_ATTEMPT in *[0-3].1) [ -e stop-failing ] || exit 1 ;; esac
echo "$TABLECUE_RUN_KEY.$TABLECUE_ATTEMPT" >> successes
)";

struct JobPlan {
  WatchingJob job{};
  std::string run{};
  double quiet_seconds{};
  int concurrent_runs{1};
};

std::vector<JobPlan> job_plans(const HttpTargetServer& server) {
  const std::string quick = "command: [/bin/sh, job.sh]";
  const std::string slow = "command: [/bin/sh, job.sh, '0.08']";  // Often outlives the daemon that started it.
  const std::string http = fmt::format("http: {{url: '{}'}}", server.url());
  const std::string callback = fmt::format("http: {{url: '{}', wait_for_callback: true}}", server.url());
  return {
      {.job = {"any", {"a", "b"}}, .run = quick},
      {.job = {"any_quiet", {"c"}}, .run = quick, .quiet_seconds = 0.015},
      {.job = {.name = "all", .tables = {"a", "b", "c"}, .needs_all = true}, .run = slow, .concurrent_runs = 2},
      {.job = {.name = "folding", .tables = {"b"}, .retries = false}, .run = quick},
      {.job = {"http", {"a", "c"}}, .run = http},
      {.job = {.name = "http_all_quiet", .tables = {"b", "c"}, .needs_all = true}, .run = http, .quiet_seconds = 0.015},
      {.job = {"dropping", {"a"}}, .run = http, .concurrent_runs = 2},
      {.job = {"callback", {"b", "c"}}, .run = callback}};
}

std::string yaml_of(const JobPlan& plan) {
  return fmt::format(R"(  {}:
    trigger:
      table_update: {{table_names: [{}], condition: {}, wait_after_last_change_seconds: {}}}
    run: {{{}}}
    max_concurrent_runs: {}
    max_retries: {}
    min_retry_interval_millis: 5
)",
                     plan.job.name, fmt::join(plan.job.tables, ", "),
                     plan.job.needs_all ? "ALL_UPDATED" : "ANY_UPDATED", plan.quiet_seconds, plan.run,
                     plan.concurrent_runs, plan.job.retries ? -1 : 0);
}

// Whole lines only: a command may be writing the last.
std::vector<std::string> lines_of(const std::filesystem::path& file) {
  std::istringstream text(read_file(file));
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line) && !text.eof();) lines.push_back(line);
  return lines;
}

}  // namespace

Receivers::Receivers(const TestDaemon& daemon) : daemon_(daemon) {
  std::string config = "tables: {a: {}, b: {}, c: {}}\njobs:\n";
  for (const JobPlan& plan : job_plans(server_)) {
    config += yaml_of(plan);
    jobs_.push_back(plan.job);
  }
  daemon.write_config(config);
  write_file(daemon.folder() / "job.sh", command_script);
}

bool Receivers::call_back() {
  std::unique_lock lock(mutex_);
  while (!owed_.empty()) {
    const Callback callback = owed_.front();
    lock.unlock();
    const Answer answer = daemon_.post(fmt::format("/v1/runs/{}/resolve", callback.key),
                                       fmt::format(R"({{"state": "{}"}})", callback.succeeded ? "succeeded" : "failed"),
                                       {{"Tablecue-Callback-Token", callback.token}});
    if (answer.status == 0) return false;
    // A failure that is reported twice finds its run at the next attempt.
    if (answer.status != 200 && (answer.status != 403 || callback.succeeded)) {
      throw std::runtime_error(fmt::format("a callback got {}: {}", answer.status, answer.body));
    }
    ++callbacks_;
    lock.lock();
    owed_.pop_front();
  }
  return true;
}

void Receivers::stop_failing() {
  write_file(daemon_.folder() / "stop-failing", "");
  const std::lock_guard lock(mutex_);
  failing_ = false;
}

bool Receivers::command_succeeded(std::string_view key, std::int64_t attempt) const {
  return contains(read_file(daemon_.folder() / "successes"), fmt::format("{}.{}\n", key, attempt));
}

void Receivers::add_to(Evidence& evidence) const {
  evidence.jobs = jobs_;
  const auto lines = lines_of(daemon_.folder() / "successes");
  const std::set successes(lines.begin(), lines.end());
  for (const std::string& document : lines_of(daemon_.folder() / "starts")) {
    Receipt& start = evidence.receipts.emplace_back(receipt_of(document));
    start.succeeded = successes.contains(fmt::format("{}.{}", start.key, start.attempt));
  }
  const std::lock_guard lock(mutex_);
  evidence.receipts.insert(evidence.receipts.end(), requests_.begin(), requests_.end());
}

std::size_t Receivers::dropped_replies() const {
  const std::lock_guard lock(mutex_);
  return dropped_replies_;
}

// As an idempotent service does, it gives a repeated request the outcome of the first.
TargetReply Receivers::respond(const ReceivedRequest& request) {
  const std::lock_guard lock(mutex_);
  Receipt& receipt = requests_.emplace_back(receipt_of(request.body));
  receipt.by_http = true;
  receipt.idempotency_key = request.header("idempotency-key");
  auto& outcomes = outcomes_[receipt.job];
  const std::size_t earlier = outcomes.size();
  const auto [outcome, is_new] = outcomes.try_emplace(receipt.idempotency_key, !failing_ || earlier % 4 != 0);
  receipt.succeeded = outcome->second;

  if (receipt.job == "callback") {
    owed_.push_back({receipt.key, request.header("tablecue-callback-token"), receipt.succeeded});
    return {.status = 202};
  }
  if (receipt.job == "dropping" && failing_ && is_new && earlier % 3 == 0) {
    ++dropped_replies_;
    return TargetReply::drop();
  }
  return {.status = receipt.succeeded ? 200U : 422U};
}

}  // namespace tablecue::testing
