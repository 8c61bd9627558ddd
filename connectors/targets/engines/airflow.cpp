// Airflow 3's REST API. The idempotency key is the DAG run's id.

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "base/text.h"
#include "connectors/targets/engines/engine.h"

namespace tablecue::engines {
namespace {

namespace json = boost::json;

// By default a task's heartbeat comes every 5 s, and a task that is to end gets 5 s before it is killed.
constexpr Duration default_failure_settle = std::chrono::seconds(20);

// One of a DAG's params as {"value": default, "schema": {...}}, or null.
const json::value* dag_param(const Reply& details, std::string_view name) {
  const json::value* const all = details.find("/params");
  return all != nullptr && all->is_object() ? all->get_object().if_contains(name) : nullptr;
}

// A job's parameters are text. A param has the types that its schema names, or else that of its default.
json::value as_param(const std::string& text, const json::value* param) {
  json::value as_text = json::string(valid_utf8(text));
  if (param == nullptr) return as_text;
  json::error_code error;
  const json::value* const types = param->find_pointer("/schema/type", error);
  const json::value* const usual = param->is_object() ? param->get_object().if_contains("value") : param;
  const auto allows = [&](const char* type) {
    return types->is_array() ? std::ranges::count(types->get_array(), json::value(type)) > 0 : *types == type;
  };
  if (types != nullptr && text.empty() && allows("null")) return nullptr;
  if (types != nullptr ? allows("string") : usual == nullptr || usual->is_string() || usual->is_null()) return as_text;
  error.clear();
  json::value parsed = json::parse(text, error);
  return error ? as_text : parsed;
}

class Airflow final : public Engine {
 public:
  explicit Airflow(const Attempt& attempt) : Engine("Airflow", attempt) {}

  std::string api_root() const override {
    constexpr std::string_view api = "/api/v2";
    return target_.url.substr(0, target_.url.size() - (target_.url.ends_with(api) ? api.size() : 0));
  }

  std::optional<Login> login() const override {
    if (setting("username").empty()) return std::nullopt;
    return Login{.path = "/auth/token",
                 .content_type = "application/json",
                 .body = fmt::format(R"({{"username":{},"password":{}}})", json_string(setting("username")),
                                     json_string(setting("password")))};
  }

  Next start() override {
    if (!sets_params()) return trigger(attempt_.document);
    return Call{.path = dag_path() + "/details", .then = [this](const Reply& details) -> Next {
                  if (details.text("/dag_id").empty()) return dag_refusal(details);
                  return trigger(params_conf(details));
                }};
  }

  Next poll(const std::string&) override {
    return Call{.path = run_path(), .then = [this](const Reply& reply) -> Next {
                  if (reply.is_not_found()) return Finding{absent};
                  Finding run = read_run(reply);
                  if (reply.text("/state") != "queued") return run;
                  return Call{.path = dag_path(), .is_repeat = true, .then = [this, run](const Reply& dag) {
                                return Finding{live, pause_of(dag), run.id, run.link};
                              }};
                }};
  }

  // Airflow has no cancel. It ends the tasks of a run that is marked as failed.
  Next stop(const std::string&) override {
    return Call{
        .method = "PATCH", .path = run_path(), .body = R"({"state":"failed"})", .then = [this](const Reply& reply) {
          return stop_reply(reply);
        }};
  }

  Next check() override {
    return Call{.path = dag_path(), .then = [this](const Reply& dag) -> Next {
                  if (dag.text("/dag_id").empty()) return dag_refusal(dag);
                  if (dag.text("/has_import_errors") == "true")
                    return Finding{refused, says("cannot import the " + dag_name())};
                  if (dag.text("/is_stale") == "true")
                    return Finding{refused, says("no longer finds the " + dag_name())};
                  return Call{.path = dag_path() + "/details",
                              .is_repeat = true,
                              .then = [this, pause = pause_of(dag)](const Reply& details) {
                                const std::string params = params_warning(details);
                                const bool has_both = !pause.empty() && !params.empty();
                                return Finding{agreed, pause + (has_both ? ". " : "") + params};
                              }};
                }};
  }

 private:
  std::string dag_name() const { return "DAG " + quote(setting("dag_id")); }
  std::string dag_path() const { return "/api/v2/dags/" + percent_encode(setting("dag_id")); }
  std::string run_path() const { return dag_path() + "/dagRuns/" + key(); }

  bool sets_params() const { return setting("conf") == "params"; }

  // A DAG has one run for each logical date, so with a date a retry would collide with the attempt before it.
  Call trigger(const std::string& conf) {
    return {.method = "POST",
            .path = dag_path() + "/dagRuns",
            .body = fmt::format(R"({{"dag_run_id":"{}","logical_date":null,"conf":{}}})", key(), conf),
            .creates = true,
            .then = [this](const Reply& reply) -> Next {
              if (reply.status() == 409) return poll(key());
              if (reply.ok()) return read_run(reply);
              return dag_refusal(reply);
            }};
  }

  // Airflow lays the top level of conf over the DAG's params.
  std::string params_conf(const Reply& details) const {
    std::string members;
    for (const auto& [name, text] : attempt_.parameters) {
      if (name == document_parameter) continue;
      members += fmt::format("{}:{},", json_string(name), json::serialize(as_param(text, dag_param(details, name))));
    }
    return fmt::format(R"({{{}"{}":{}}})", members, document_parameter, attempt_.document);
  }

  std::string params_warning(const Reply& details) const {
    if (!details.ok()) return {};
    for (const auto& [name, text] : attempt_.parameters) {
      if ((dag_param(details, name) != nullptr) == sets_params()) continue;
      return sets_params()
                 ? fmt::format("The {} has no param {}", dag_name(), quote(name))
                 : fmt::format("The param {} of the {} is set only with conf: params", quote(name), dag_name());
    }
    for (const std::string_view field :
         {"key", "job", "attempt", "cause", "updated_tables", "tables", "partition", "revision", "window", "parameters",
          "dimensions", "scheduled_at", "missing", "files"}) {
      if (sets_params() || dag_param(details, field) == nullptr) continue;
      return fmt::format("The run document overrides the param {} of the {}. Set conf: params", quote(field),
                         dag_name());
    }
    return {};
  }

  Finding dag_refusal(const Reply& reply) const {
    return refusal((reply.status() == 404 ? "has no " : "will not run the ") + dag_name(), reply);
  }

  std::string pause_of(const Reply& dag) const {
    return dag.text("/is_paused") == "true" ? fmt::format("The {} is paused in Airflow, so its runs wait", dag_name())
                                            : "";
  }

  Finding read_run(const Reply& reply) const {
    const std::string state = reply.text("/state");
    if (!reply.ok() || state.empty()) return surprise(reply);
    Finding run{
        live, "", key(),
        fmt::format("{}/dags/{}/runs/{}", setting("ui_url", api_root()), percent_encode(setting("dag_id")), key())};
    if (state == "success") {
      run.kind = succeeded;
    } else if (state == "failed") {
      run.kind = failed;
      run.detail = says("shows the DAG run as failed");
      // After a cancel or dagrun_timeout, the tasks show as ended at once, and run on until their next heartbeat.
      if (!reply.text("/start_date").empty()) run.settle = wait_setting("settle_seconds", default_failure_settle);
    } else if (state != "queued" && state != "running") {
      run.detail = strange_state(state);
    }
    return run;
  }
};

}  // namespace

std::unique_ptr<Engine> make_airflow(const Attempt& attempt) { return std::make_unique<Airflow>(attempt); }

}  // namespace tablecue::engines
