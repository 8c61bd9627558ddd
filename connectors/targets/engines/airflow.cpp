// Airflow 3's REST API. The idempotency key is the DAG run's id.

#include <fmt/core.h>

#include "base/text.h"
#include "connectors/targets/engines/engine.h"

namespace tablecue::engines {
namespace {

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
    // A DAG has one run for each logical date, so with a date a retry would collide with the attempt before it.
    return Call{.method = "POST",
                .path = dag_path() + "/dagRuns",
                .body = fmt::format(R"({{"dag_run_id":"{}","logical_date":null,"conf":{}}})", key(), attempt_.document),
                .creates = true,
                .then = [this](const Reply& reply) -> Next {
                  if (reply.status() == 409) return poll(key());
                  if (reply.ok()) return read_run(reply);
                  return dag_refusal(reply);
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
    return Call{.path = dag_path(), .then = [this](const Reply& dag) -> Finding {
                  if (dag.text("/dag_id").empty()) return dag_refusal(dag);
                  if (dag.text("/has_import_errors") == "true")
                    return {refused, says("cannot import the " + dag_name())};
                  if (dag.text("/is_stale") == "true") return {refused, says("no longer finds the " + dag_name())};
                  return {agreed, pause_of(dag)};
                }};
  }

 private:
  std::string dag_name() const { return "DAG " + quote(setting("dag_id")); }
  std::string dag_path() const { return "/api/v2/dags/" + percent_encode(setting("dag_id")); }
  std::string run_path() const { return dag_path() + "/dagRuns/" + key(); }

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
    } else if (state != "queued" && state != "running") {
      run.detail = strange_state(state);
    }
    return run;
  }
};

}  // namespace

std::unique_ptr<Engine> make_airflow(const Attempt& attempt) { return std::make_unique<Airflow>(attempt); }

}  // namespace tablecue::engines
