// Prefect 3's REST API. A start under a known idempotency key answers with the flow run that has it.

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "base/text.h"
#include "connectors/targets/engines/engine.h"

namespace tablecue::engines {
namespace {

namespace json = boost::json;

constexpr Duration default_crash_settle = std::chrono::minutes(5);

// The schema of one of the flow's parameters, or null.
const json::value* declared(const Reply& deployment, std::string_view name) {
  const json::value* const all = deployment.find("/parameter_openapi_schema/properties");
  return all != nullptr && all->is_object() ? all->get_object().if_contains(name) : nullptr;
}

bool takes_text(const json::value& schema) {
  const json::object* const rules = schema.if_object();
  if (rules == nullptr) return true;
  if (const json::value* const type = rules->if_contains("type")) return *type == "string";
  const json::value* const choices = rules->if_contains("anyOf");
  if (choices == nullptr || !choices->is_array()) return !rules->contains("$ref") && !rules->contains("allOf");
  return std::ranges::any_of(choices->get_array(), takes_text);
}

// A job's parameters are text, and Prefect checks each against the type that the flow gives it.
json::value as_declared(const std::string& text, const json::value* schema) {
  if (schema != nullptr && !takes_text(*schema)) {
    json::error_code error;
    json::value parsed = json::parse(text, error);
    // Prefect would evaluate such an object as a template.
    if (!error && json::serialize(parsed).find("__prefect_kind") == std::string::npos) return parsed;
  }
  return json::string(valid_utf8(text));
}

class Prefect final : public Engine {
 public:
  explicit Prefect(const Attempt& attempt) : Engine("Prefect", attempt) {}

  // Prefect Cloud's address goes on after /api.
  std::string api_root() const override {
    const bool names_api = (target_.url + "/").find("/api/", target_.url.find("://") + 3) != std::string::npos;
    return names_api ? target_.url : target_.url + "/api";
  }

  Next start() override {
    return with_deployment([this](const Reply& deployment) {
      return Call{.method = "POST",
                  .path = fmt::format("/deployments/{}/create_flow_run", percent_encode(deployment.text("/id"))),
                  .body = start_body(deployment),
                  .creates = true,
                  .then = [this](const Reply& reply) {
                    return reply.ok() ? read_run(reply, "") : refusal("will not run the " + deployment_name(), reply);
                  }};
    });
  }

  Next poll(const std::string& id) override {
    if (!id.empty()) {
      return Call{.path = "/flow_runs/" + percent_encode(id), .then = [this](const Reply& reply) {
                    return reply.is_not_found() ? Finding{absent} : read_run(reply, "");
                  }};
    }
    return Call{.method = "POST",
                .path = "/flow_runs/filter",
                .body = fmt::format(R"({{"flow_runs":{{"idempotency_key":{{"any_":["{}"]}}}},"limit":1}})", key()),
                .then = [this](const Reply& reply) {
                  return reply.ok() && reply.text("") == "[]" ? Finding{absent} : read_run(reply, "/0");
                }};
  }

  Next stop(const std::string& id) override {
    return Call{.method = "POST",
                .path = fmt::format("/flow_runs/{}/set_state", percent_encode(id)),
                .body = R"({"state":{"type":"CANCELLING"}})",
                .then = [this](const Reply& reply) -> Finding {
                  if (!is_one_of(reply.text("/status"), {"ABORT", "WAIT"})) return stop_reply(reply);
                  return {obstacle, with_reason(says("will not stop the run"), reply.text("/details/reason"))};
                }};
  }

  Next check() override {
    return with_deployment([this](const Reply& deployment) -> Finding {
      const bool has_schema = deployment.find("/parameter_openapi_schema/properties") != nullptr;
      for (const auto& [name, value] : attempt_.parameters) {
        if (has_schema && declared(deployment, name) == nullptr && declared(deployment, "kwargs") == nullptr) {
          return {refused, fmt::format("The flow of Prefect's {} has no parameter {}", deployment_name(), quote(name))};
        }
      }
      return {agreed, deployment.text("/status") == "NOT_READY" ? no_worker() : ""};
    });
  }

 private:
  std::string deployment_name() const { return "deployment " + quote(setting("deployment")); }
  std::string no_worker() const { return says("has no worker that takes runs of the " + deployment_name()); }

  Call with_deployment(std::function<Next(const Reply&)> use) const {
    const std::string name = setting("deployment");
    const auto slash = name.find('/');
    return {.path = slash == std::string::npos
                        ? "/deployments/" + name
                        : fmt::format("/deployments/name/{}/{}", percent_encode(name.substr(0, slash)),
                                      percent_encode(name.substr(slash + 1))),
            .then = [this, use = std::move(use)](const Reply& reply) -> Next {
              if (reply.ok() && !reply.text("/id").empty()) return use(reply);
              return refusal("has no " + deployment_name(), reply);
            }};
  }

  // A flow fails on a parameter that it does not declare, so the document always goes into the context too.
  std::string start_body(const Reply& deployment) const {
    json::object parameters;
    for (const auto& [name, text] : attempt_.parameters)
      parameters[name] = as_declared(text, declared(deployment, name));
    if (const json::value* const schema = declared(deployment, document_parameter)) {
      const bool is_untyped =
          schema->is_object() && !schema->get_object().contains("type") && !schema->get_object().contains("anyOf");
      const json::value object_schema{{"type", "object"}};
      parameters[document_parameter] = as_declared(attempt_.document, is_untyped ? &object_schema : schema);
    }
    return fmt::format(R"({{"name":"{0}","idempotency_key":"{0}","parameters":{1},"context":{{"{2}":{3}}}}})", key(),
                       json::serialize(parameters), document_parameter, attempt_.document);
  }

  // Outside a work pool, the process that reports a flow's exit is its parent, and nothing starts it again.
  static bool is_process_gone(const Reply& reply, const std::string& at) {
    const std::string message = reply.text(at + "/state/message");
    return reply.text(at + "/work_pool_id").empty() && reply.text(at + "/work_queue_id").empty() &&
           (message.starts_with("Process exited with") || message.starts_with("Flow run process exited with"));
  }

  Finding read_run(const Reply& reply, const std::string& at) const {
    const std::string id = reply.text(at + "/id");
    if (!reply.ok() || id.empty()) return surprise(reply);
    const std::string root = api_root();
    const std::string pages = setting("ui_url", root.substr(0, root.rfind("/api")));
    Finding run{live, "", id, fmt::format("{}/runs/flow-run/{}", pages, percent_encode(id))};
    const std::string state = reply.text(at + "/state_type");
    if (state == "COMPLETED") {
      run.kind = succeeded;
    } else if (is_one_of(state, {"FAILED", "CRASHED", "CANCELLED"})) {
      run.kind = state == "CANCELLED" ? cancelled : failed;
      run.detail = with_reason(says("shows the flow run as " + ascii_lower(state)), reply.text(at + "/state/message"));
      if (state == "CRASHED" && !is_process_gone(reply, at)) {
        // A worker may only have lost sight of it, and Kubernetes may start its Pod late or again.
        run.settle = wait_setting("settle_seconds", default_crash_settle);
        return in_doubt(run, "The flow may still run");
      }
    } else if (state == "PAUSED") {
      run.detail = "The flow run is paused in Prefect";
    } else if (reply.text(at + "/state_name") == "Late") {
      run.detail = no_worker();
    } else if (!is_one_of(state, {"", "SCHEDULED", "PENDING", "RUNNING", "CANCELLING"})) {
      run.detail = strange_state(state);
    }
    return run;
  }
};

}  // namespace

std::unique_ptr<Engine> make_prefect(const Attempt& attempt) { return std::make_unique<Prefect>(attempt); }

}  // namespace tablecue::engines
