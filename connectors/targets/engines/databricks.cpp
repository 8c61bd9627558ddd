// The Databricks Jobs API 2.2. A start under a known idempotency token answers with the run that has it.

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "connectors/targets/engines/engine.h"

namespace tablecue::engines {
namespace {

constexpr Duration task_settle = std::chrono::minutes(5);

// A job has the first three, or a list of triggers.
bool starts_itself(const Reply& job) {
  std::vector<std::string> triggers{"/settings/trigger", "/settings/schedule", "/settings/continuous"};
  for (std::size_t index = 0; index < job.count("/settings/triggers"); ++index)
    triggers.push_back(fmt::format("/settings/triggers/{}", index));
  return std::ranges::any_of(triggers, [&](const std::string& at) {
    return !job.text(at).empty() && job.text(at + "/pause_status") != "PAUSED";
  });
}

bool has_working_task(const Reply& run) {
  for (std::size_t index = 0; index < run.count("/tasks"); ++index) {
    for (const char* const stage : {"state/life_cycle_state", "status/state"}) {
      if (is_one_of(run.text(fmt::format("/tasks/{}/{}", index, stage)), {"RUNNING", "TERMINATING"})) return true;
    }
  }
  return false;
}

bool says_missing(const Reply& reply) {
  const std::string code = reply.text("/error_code");
  return is_one_of(code, {"RESOURCE_DOES_NOT_EXIST", "NOT_FOUND"}) ||
         (code == "INVALID_PARAMETER_VALUE" && reply.text("/message").find("does not exist") != std::string::npos);
}

class Databricks final : public Engine {
 public:
  explicit Databricks(const Attempt& attempt) : Engine("Databricks", attempt) {}

  std::optional<Login> login() const override {
    if (setting("client_id").empty()) return std::nullopt;
    const std::string account = setting("account_id");
    return Login{.path = account.empty() ? "/oidc/v1/token" : "/oidc/accounts/" + percent_encode(account) + "/v1/token",
                 .content_type = "application/x-www-form-urlencoded",
                 .authorization = basic_authorization(setting("client_id"), setting("client_secret")),
                 .body = "grant_type=client_credentials&scope=all-apis"};
  }

  // A host that serves several workspaces routes by this.
  TextMap api_headers() const override {
    if (setting("workspace_id").empty()) return {};
    return {{"X-Databricks-Workspace-Id", setting("workspace_id")}};
  }

  Next start() override { return run_now(refused); }

  Next poll(const std::string& id) override {
    // Only a start finds a run by its token. It is also refused for a run that was deleted.
    if (id.empty()) return run_now(unclear);
    return Call{.path = "/api/2.2/jobs/runs/get?run_id=" + percent_encode(id), .then = [this, id](const Reply& reply) {
                  return says_missing(reply) ? Finding{absent} : read_run(reply, id);
                }};
  }

  Next stop(const std::string& id) override {
    return Call{.method = "POST",
                .path = "/api/2.2/jobs/runs/cancel",
                .body = fmt::format(R"({{"run_id":{}}})", id),
                .then = [this](const Reply& reply) { return stop_reply(reply); }};
  }

  Next check() override {
    return Call{.path = "/api/2.2/jobs/get?job_id=" + setting("job_id"), .then = [this](const Reply& reply) -> Finding {
                  if (!reply.ok() || reply.find("/job_id") == nullptr) return job_refusal(reply);
                  return {agreed, starts_itself(reply) ? says("also starts this job by a trigger of its own") : ""};
                }};
  }

 private:
  Finding job_refusal(const Reply& reply) const {
    return refusal((says_missing(reply) ? "has no job " : "will not run the job ") + setting("job_id"), reply);
  }

  std::string link_to(const std::string& id) const {
    const std::string workspace = setting("workspace_id");
    return fmt::format("{}/jobs/{}/runs/{}{}", setting("ui_url", target_.url), setting("job_id"), id,
                       workspace.empty() ? "" : "?o=" + percent_encode(workspace));
  }

  std::string job_parameters() const {
    TextMap parameters = attempt_.parameters;
    if (setting("pass_document") != "false") parameters.emplace(document_parameter, attempt_.document);
    std::string members;
    for (const auto& [name, value] : parameters) {
      members += fmt::format("{}{}:{}", members.empty() ? "" : ",", json_string(name), json_string(value));
    }
    return "{" + members + "}";
  }

  Call run_now(Finding::Kind if_refused) const {
    // Without the queue, a run past the job's own limit would be skipped.
    return {.method = "POST",
            .path = "/api/2.2/jobs/run-now",
            .body = fmt::format(
                R"({{"job_id":{},"idempotency_token":"{}","job_parameters":{},"queue":{{"enabled":true}}}})",
                setting("job_id"), key(), job_parameters()),
            .creates = true,
            .then = [this, if_refused](const Reply& reply) -> Finding {
              if (const std::int64_t id = reply.number("/run_id"); reply.ok() && id > 0) {
                return {live, "", std::to_string(id), link_to(std::to_string(id))};
              }
              Finding finding = job_refusal(reply);
              if (finding.kind == refused && reply.is_json()) finding.kind = if_refused;
              return finding;
            }};
  }

  Finding read_run(const Reply& reply, const std::string& id) const {
    // `status` is the successor of `state`.
    const bool has_state = reply.find("/state/life_cycle_state") != nullptr;
    const std::string stage = reply.text(has_state ? "/state/life_cycle_state" : "/status/state");
    const std::string result = reply.text(has_state ? "/state/result_state" : "/status/termination_details/code");
    const std::string message = reply.text(has_state ? "/state/state_message" : "/status/termination_details/message");
    if (!reply.ok() || stage.empty()) return surprise(reply);

    const std::string page = reply.text("/run_page_url");
    Finding run{live, "", id, page.starts_with("https://") && setting("ui_url").empty() ? page : link_to(id)};
    if (is_one_of(stage, {"TERMINATED", "SKIPPED", "INTERNAL_ERROR"})) {
      run.kind = stage == "TERMINATED" ? kind_of(result, has_state) : failed;
      if (result != "SUCCESS") {
        run.detail = with_reason(says("ended the run as " + (result.empty() ? stage : result)), message);
      }
      // After an INTERNAL_ERROR, Databricks ends the cluster only as soon as it can.
      if (run.kind != succeeded && has_working_task(reply)) {
        run.settle = wait_setting("settle_seconds", task_settle);
        return in_doubt(run, "A task may still run");
      }
    } else if (!is_one_of(stage,
                          {"QUEUED", "PENDING", "RUNNING", "TERMINATING", "BLOCKED", "WAITING", "WAITING_FOR_RETRY"})) {
      run.detail = strange_state(stage);
    }
    return run;
  }

  static Finding::Kind kind_of(std::string_view result, bool is_result_state) {
    if (is_one_of(result, {"SUCCESS", "SUCCESS_WITH_FAILURES"})) return succeeded;
    if (is_one_of(result, {"CANCELED", "USER_CANCELED"})) return cancelled;
    // Every other termination code names an error.
    if (!is_result_state && !result.empty()) return failed;
    return is_one_of(result, {"FAILED", "TIMEDOUT", "MAXIMUM_CONCURRENT_RUNS_REACHED", "EXCLUDED", "UPSTREAM_FAILED",
                              "UPSTREAM_CANCELED", "DISABLED"})
               ? failed
               : unclear;
  }
};

}  // namespace

std::unique_ptr<Engine> make_databricks(const Attempt& attempt) { return std::make_unique<Databricks>(attempt); }

}  // namespace tablecue::engines
