// Kubernetes Jobs. The idempotency key is the Job's name.

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "base/text.h"
#include "connectors/targets/engines/engine.h"

namespace tablecue::engines {
namespace {

namespace json = boost::json;

// Linux starts no program with a longer "NAME=value", counting its NUL.
constexpr std::size_t max_variable_bytes = std::size_t{128} << 10;

constexpr Duration default_keep_time = std::chrono::hours(1);
constexpr int polls_without_pod = 4;  // The Job's controller gets a second or so to make one.

// Kubernetes would replace $(NAME) in a variable's value. It reads $$ as $.
std::string literal(std::string_view text) {
  std::string escaped;
  for (const char byte : valid_utf8(text)) escaped.append(byte == '$' ? 2 : 1, byte);
  return escaped;
}

json::array variables_of(const Attempt& attempt) {
  const Reply document(200, attempt.document);
  TextMap values{{"TABLECUE_RUN", attempt.document},
                 {"TABLECUE_RUN_KEY", attempt.id.key.value},
                 {"TABLECUE_JOB", attempt.job},
                 {"TABLECUE_ATTEMPT", document.text("/attempt")},
                 {"TABLECUE_UPDATED_TABLES", document.text("/updated_tables")},
                 {"TABLECUE_PARTITION", document.text("/partition")}};
  std::string left_out;
  for (const std::string name : {"TABLECUE_RUN", "TABLECUE_UPDATED_TABLES"}) {
    if (name.size() + 1 + values[name].size() < max_variable_bytes) continue;
    values.erase(name);
    left_out += (left_out.empty() ? "" : " ") + name;
  }
  if (!left_out.empty()) values["TABLECUE_LEFT_OUT"] = left_out;
  json::array variables;
  for (const auto& [name, value] : values) variables.push_back(json::object{{"name", name}, {"value", literal(value)}});
  return variables;
}

// Ours go first, so that the container's own can refer to them.
void add_variables(json::value* containers, const json::array& variables) {
  if (containers == nullptr || !containers->is_array()) return;
  for (json::value& container : containers->get_array()) {
    if (!container.is_object()) continue;
    json::value& env = container.get_object()["env"];
    if (env.is_null()) env.emplace_array();
    if (json::array* const own = env.if_array()) own->insert(own->begin(), variables.begin(), variables.end());
  }
}

std::string manifest_of(const Attempt& attempt, const std::string& spec_text) {
  json::error_code error;
  json::value spec = json::parse(valid_utf8(spec_text), error);
  if (json::value* const pod = spec.find_pointer("/template/spec", error); pod != nullptr && pod->is_object()) {
    // By default Kubernetes would run a failed program again, under the same key.
    pod->get_object().emplace("restartPolicy", "Never");
    const json::array variables = variables_of(attempt);
    for (const char* list : {"initContainers", "containers"})
      add_variables(pod->get_object().if_contains(list), variables);
    if (!spec.get_object().contains("backoffLimitPerIndex")) spec.get_object().emplace("backoffLimit", 0);
  }
  return fmt::format(R"({{"apiVersion":"batch/v1","kind":"Job","metadata":{{"name":"{}",)"
                     R"("labels":{{"app.kubernetes.io/managed-by":"tablecue","tablecue/run":"{}"}},)"
                     R"("annotations":{{"tablecue/job":{}}}}},"spec":{}}})",
                     attempt.idempotency_key, attempt.id.key.value, json_string(attempt.job), json::serialize(spec));
}

class Kubernetes final : public Engine {
 public:
  explicit Kubernetes(const Attempt& attempt) : Engine("Kubernetes", attempt) {}

  Next start() override {
    return Call{.method = "POST",
                .path = jobs_path() + "?fieldValidation=Strict",
                .body = manifest_of(attempt_, target_.spec),
                .creates = true,
                .then = [this](const Reply& reply) -> Next {
                  if (is_job(reply) || reply.text("/reason") == "AlreadyExists") return job(live);
                  if (is_over_quota(reply)) return wait_for_quota(reply);
                  // Such as two writers of one resource quota.
                  if (reply.status() == 409) return Finding{obstacle, says("is busy (" + reply.complaint() + ")")};
                  return job_refusal(reply);
                }};
  }

  Next poll(const std::string&) override {
    return Call{.path = job_path(), .then = [this](const Reply& reply) { return read_job(reply); }};
  }

  // By default a deleted Job's Pods would run on. The precondition spares a Job that has ended since the last poll.
  Next stop(const std::string&) override {
    return Call{.method = "DELETE",
                .path = job_path(),
                .body = fmt::format(R"({{"apiVersion":"v1","kind":"DeleteOptions","propagationPolicy":"Foreground",)"
                                    R"("preconditions":{{"resourceVersion":{}}}}})",
                                    json_string(seen_version_)),
                .then = [this](const Reply& reply) { return stop_reply(reply); }};
  }

  bool stop_removes_run() const override { return true; }

  std::optional<Duration> keep_time() const override {
    if (Reply(200, target_.spec).find("/ttlSecondsAfterFinished") != nullptr) return std::nullopt;
    return wait_setting("keep_finished_seconds", default_keep_time);
  }

  // From the start, a time to live could remove the Job while the daemon is down, before its end is seen.
  Next expire() override {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(keep_time().value_or(default_keep_time));
    return Call{.method = "PATCH",
                .path = job_path(),
                .body = fmt::format(R"({{"spec":{{"ttlSecondsAfterFinished":{}}}}})", seconds.count()),
                .content_type = "application/merge-patch+json",
                .then = [this](const Reply& reply) { return stop_reply(reply); }};
  }

  Next remove() override {
    return Call{.method = "DELETE",
                .path = job_path() + "?propagationPolicy=Background",
                .then = [this](const Reply& reply) { return stop_reply(reply); }};
  }

  bool is_over_quota(const Reply& reply) const override {
    const std::string message = reply.text("/message");
    return reply.status() == 403 && (message.find("exceeded quota") != std::string::npos ||
                                     message.find("status unknown for quota") != std::string::npos);
  }

  // Tries each of the three rights that a run needs, and changes nothing.
  Next check() override {
    const Call may_delete{
        .method = "DELETE", .path = job_path() + "?dryRun=All", .then = [](const Reply&) { return Finding{agreed}; }};
    const Call may_get{.path = job_path(), .then = [may_delete](const Reply&) -> Next { return may_delete; }};
    return Call{.method = "POST",
                .path = jobs_path() + "?fieldValidation=Strict&dryRun=All",
                .body = manifest_of(attempt_, target_.spec),
                .then = [this, may_get](const Reply& reply) -> Next {
                  if (is_job(reply)) return may_get;
                  if (is_over_quota(reply)) return Finding{agreed, quota_trouble(reply)};
                  return job_refusal(reply);
                }};
  }

 private:
  static bool is_job(const Reply& reply) { return reply.ok() && !reply.text("/metadata/name").empty(); }

  std::string namespace_name() const { return setting("namespace", "default"); }
  std::string jobs_path() const {
    return fmt::format("/apis/batch/v1/namespaces/{}/jobs", percent_encode(namespace_name()));
  }
  std::string job_path() const { return jobs_path() + "/" + key(); }

  Finding job_refusal(const Reply& reply) const {
    return refusal(reply.status() == 404 ? "has no namespace " + quote(namespace_name()) : "refuses the Job", reply);
  }

  std::string quota_trouble(const Reply& reply) const {
    return fmt::format("A quota of the namespace {} in Kubernetes has no room for the Job ({})",
                       quote(namespace_name()), reply.complaint());
  }

  // The quota is checked before the name, so it may be this very Job that fills it.
  Call wait_for_quota(const Reply& refusal) const {
    return {.path = job_path(), .then = [this, trouble = quota_trouble(refusal)](const Reply& reply) {
              return is_job(reply) ? job(live) : Finding{obstacle, trouble};
            }};
  }

  Finding job(Finding::Kind kind, std::string detail = {}) const {
    const std::string pages = setting("ui_url");
    return {kind, std::move(detail), key(),
            pages.empty() ? target_.url + job_path()
                          : fmt::format("{}/{}/{}", pages, percent_encode(namespace_name()), key())};
  }

  Next read_job(const Reply& reply) {
    if (reply.is_not_found()) return Finding{absent};
    if (!is_job(reply)) return surprise(reply);
    seen_version_ = reply.text("/metadata/resourceVersion");
    // SuccessCriteriaMet and FailureTarget come earlier, while Pods may still run.
    for (std::size_t index = 0; index < reply.count("/status/conditions"); ++index) {
      const auto field = [&](const char* name) {
        return reply.text(fmt::format("/status/conditions/{}/{}", index, name));
      };
      if (field("status") != "True") continue;
      if (field("type") == "Complete") return job(succeeded);
      if (field("type") == "Failed") {
        // Before Kubernetes 1.31, a Job fails while its Pods are still being ended.
        const Finding end =
            job(failed, with_reason(with_reason(says("shows the Job as failed"), field("reason")), field("message")));
        const Finding not_yet = job(live, says("shows the Job as failed, but a Pod of it has not ended"));
        return by_pods(end, not_yet, reply.number("/status/terminating") > 0 ? not_yet : end);
      }
    }
    // Without the right to list its Pods, the Job's removal shows that they have ended.
    if (!reply.text("/metadata/deletionTimestamp").empty()) {
      return by_pods(job(cancelled, says("shows the Job as deleted")), job(live), job(live));
    }
    if (reply.text("/spec/suspend") == "true") return job(live, "The Job is suspended in Kubernetes");
    const bool has_no_pod = reply.find("/status/startTime") != nullptr && reply.number("/status/active") == 0 &&
                            reply.number("/status/succeeded") == 0 && reply.number("/status/failed") == 0;
    podless_polls_ = has_no_pod ? podless_polls_ + 1 : 0;
    if (podless_polls_ <= polls_without_pod) return job(live);
    return job(live, says("makes no Pod for the Job. A quota or a policy may refuse it: see the Job's events"));
  }

  Call by_pods(const Finding& if_ended, const Finding& if_running, const Finding& if_hidden) const {
    return {.path = fmt::format("/api/v1/namespaces/{}/pods?limit=1&labelSelector={}&fieldSelector={}",
                                percent_encode(namespace_name()), percent_encode("job-name=" + key()),
                                percent_encode("status.phase!=Succeeded,status.phase!=Failed")),
            .is_repeat = true,
            .then = [=](const Reply& pods) {
              if (pods.status() / 100 == 4 && pods.status() != 429) return if_hidden;
              const bool are_gone = pods.ok() && pods.text("/items") == "[]" && pods.text("/metadata/continue").empty();
              return are_gone ? if_ended : if_running;
            }};
  }

  std::int64_t podless_polls_{};
  std::string seen_version_;
};

}  // namespace

std::unique_ptr<Engine> make_kubernetes(const Attempt& attempt) { return std::make_unique<Kubernetes>(attempt); }

}  // namespace tablecue::engines
