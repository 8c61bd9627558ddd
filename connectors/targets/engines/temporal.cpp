// Temporal's HTTP API. The idempotency key is the workflow's id, so a poll also follows a continue-as-new.

#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "connectors/targets/engines/engine.h"

namespace tablecue::engines {
namespace {

using namespace std::chrono_literals;

constexpr Duration default_terminate_after = 60s;
constexpr double longest_heartbeat_seconds = 3600;  // A longer timeout is not waited for.
constexpr std::int64_t already_exists = 6;          // A gRPC status.
constexpr std::int64_t events_at_start = 2;         // The workflow is started, and its first task scheduled.
constexpr int polls_before_worry = 4;               // A worker gets a second or so to take the first task.

class Temporal final : public Engine {
 public:
  explicit Temporal(const Attempt& attempt) : Engine("Temporal", attempt) {}

  Next start() override {
    // Without the policy, a start that comes after the workflow has closed would run it again.
    const std::string body = fmt::format(
        R"({{"workflowType":{{"name":{}}},"taskQueue":{{"name":{}}},"input":[{}],"requestId":"{}","identity":"tablecue",)"
        R"("workflowIdReusePolicy":"WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE"}})",
        json_string(setting("workflow_type")), json_string(setting("task_queue")), attempt_.document, key());
    return Call{
        .method = "POST", .path = workflow_path(), .body = body, .creates = true, .then = [this](const Reply& reply) {
          const bool exists = reply.ok() ? !reply.text("/runId").empty() : reply.number("/code") == already_exists;
          return exists ? workflow(live) : namespace_refusal(reply);
        }};
  }

  Next poll(const std::string&) override {
    return Call{.path = workflow_path(), .then = [this](const Reply& reply) { return read_workflow(reply); }};
  }

  Next stop(const std::string&) override { return order("cancel"); }

  // A cancel is only a request to the workflow's code. One that no worker has begun has nothing to clean up.
  std::optional<Call> insist(Duration waited) override {
    const bool is_untouched = events_ == events_at_start + 1;
    if (!is_untouched && waited < wait_setting("terminate_after_seconds", default_terminate_after)) return std::nullopt;
    return order("terminate");
  }

  Next check() override {
    return Call{.path = namespace_path(), .then = [this](const Reply& reply) -> Next {
                  if (reply.find("/namespaceInfo") == nullptr) return namespace_refusal(reply);
                  return Call{.path = namespace_path() + "/task-queues/" + percent_encode(setting("task_queue")),
                              .is_repeat = true,
                              .then = [this](const Reply& queue) {
                                return Finding{agreed, queue.ok() && queue.count("/pollers") == 0 ? no_worker() : ""};
                              }};
                }};
  }

 private:
  std::string namespace_name() const { return setting("namespace", "default"); }
  std::string namespace_path() const { return "/api/v1/namespaces/" + percent_encode(namespace_name()); }
  std::string workflow_path() const { return namespace_path() + "/workflows/" + key(); }

  std::string no_worker() const {
    return says(fmt::format("has no worker that takes from the task queue {}", quote(setting("task_queue"))));
  }

  Finding namespace_refusal(const Reply& reply) const {
    return refusal(reply.status() == 404 ? "has no namespace " + quote(namespace_name()) : "refuses the workflow",
                   reply);
  }

  Finding workflow(Finding::Kind kind, std::string detail = {}) const {
    const std::string pages = setting("ui_url");
    return {kind, std::move(detail), key(),
            pages.empty()
                ? target_.url + workflow_path()
                : fmt::format("{}/namespaces/{}/workflows/{}", pages, percent_encode(namespace_name()), key())};
  }

  Call order(const std::string& verb) const {
    return {.method = "POST",
            .path = workflow_path() + "/" + verb,
            .body = R"({"reason":"The run was cancelled or timed out in tablecue","identity":"tablecue"})",
            .then = [this](const Reply& reply) { return stop_reply(reply); }};
  }

  Next read_workflow(const Reply& reply) {
    if (reply.is_not_found()) return Finding{absent};
    constexpr std::string_view prefix = "WORKFLOW_EXECUTION_STATUS_";
    std::string status = reply.text("/workflowExecutionInfo/status");
    if (status.empty()) return surprise(reply);
    if (status.starts_with(prefix)) status.erase(0, prefix.size());
    events_ = reply.number("/workflowExecutionInfo/historyLength");

    if (status == "COMPLETED") return workflow(succeeded);
    const auto closed = [&](Finding::Kind kind, std::string_view how) {
      return with_activities(workflow(kind, says(fmt::format("shows the workflow as {}", how))), reply);
    };
    if (status == "FAILED") return read_failure(closed(failed, "failed"));
    if (status == "TIMED_OUT") return closed(failed, "timed out");
    if (status == "CANCELED") return closed(cancelled, "cancelled");
    if (status == "TERMINATED") return closed(cancelled, "terminated");
    if (status == "PAUSED") return workflow(live, "The workflow is paused in Temporal");
    if (status != "RUNNING" && status != "CONTINUED_AS_NEW") return workflow(live, strange_state(status));
    if (reply.number("/pendingWorkflowTask/attempt") > 1) {
      return workflow(live,
                      fmt::format("Temporal's workers keep failing the workflow's task. They may not know the type {}",
                                  quote(setting("workflow_type"))));
    }
    const bool is_waiting = events_ == events_at_start && ++idle_polls_ > polls_before_worry;
    return workflow(live, is_waiting ? no_worker() : "");
  }

  // An activity outlives its workflow. It hears of the end at its next heartbeat, and without heartbeats never.
  Finding with_activities(Finding end, const Reply& reply) const {
    for (std::size_t index = 0; index < reply.count("/pendingActivities"); ++index) {
      const auto field = [&](const char* name) {
        return reply.text(fmt::format("/pendingActivities/{}/{}", index, name));
      };
      if (field("state").ends_with("_SCHEDULED") || field("lastStartedTime").empty()) continue;
      const std::string timeout = field("activityOptions/heartbeatTimeout");  // Such as "1.5s".
      const double seconds = to_number<double>(timeout.substr(0, timeout.find('s'))).value_or(0);
      if (std::isnan(seconds) || seconds <= 0 || seconds > longest_heartbeat_seconds) {
        return in_doubt(end, fmt::format("The activity {} may still run", quote(field("activityType/name"))));
      }
      end.settle = std::max(end.settle, std::chrono::ceil<Duration>(std::chrono::duration<double>(seconds)));
    }
    return end;
  }

  Call read_failure(const Finding& end) const {
    return {.path = workflow_path() + "/history?historyEventFilterType=HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT",
            .is_repeat = true,
            .then = [end](const Reply& reply) {
              const std::string why =
                  reply.text("/history/events/0/workflowExecutionFailedEventAttributes/failure/message");
              Finding explained = end;
              explained.detail = with_reason(end.detail, why);
              return explained;
            }};
  }

  std::int64_t events_{};  // At the last poll.
  std::int64_t idle_polls_{};
};

}  // namespace

std::unique_ptr<Engine> make_temporal(const Attempt& attempt) { return std::make_unique<Temporal>(attempt); }

}  // namespace tablecue::engines
