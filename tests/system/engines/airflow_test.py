"""Airflow's API server, scheduler and local executor. Its tokens last seconds, so every test renews some."""

import json
import os
import secrets
import subprocess
import unittest

from harness import DaemonTest, call, wait_until
from real_engine import PEERS, RealEngine

LOGIN = {"username": "admin", "password": secrets.token_hex(8)}
DAGS = """
import json, os, pathlib, time
from airflow.sdk import DAG, Param, task

for work in "succeed", "fail", "hang", "idle":
    with DAG(work, is_paused_upon_creation=work == "idle"):
        @task
        def only(dag_run=None):
            (pathlib.Path.home() / f"{dag_run.run_id}.pid").write_text(str(os.getpid()))
            (pathlib.Path.home() / dag_run.run_id).write_text(json.dumps(dag_run.conf))
            time.sleep(600 if dag_run.dag_id == "hang" else 0)
            assert dag_run.dag_id != "fail"

        only()

with DAG("typed", is_paused_upon_creation=False, params={
        "partition": Param("all", type="string"), "limit": Param(0, type="integer"), "label": "", "full": False,
        "day": Param(None, type=["null", "string"], format="date"), "regions": Param([], type="array")}):
    @task
    def show(dag_run=None, params=None):
        (pathlib.Path.home() / dag_run.run_id).write_text(json.dumps(dict(params)))

    show()
"""


class Airflow(RealEngine, DaemonTest):
    KIND = "airflow"
    URL = "http://127.0.0.1:8080"
    MISSING = 'has no DAG "missing"'
    FAILURE = "shows the DAG run as failed"
    IDLE = 'The DAG "idle" is paused'
    WRONG_CREDENTIAL = {"password": "not-the-password"}

    @classmethod
    def setUpClass(cls):
        cls.make_home()
        settings = {
            "CORE__LOAD_EXAMPLES": "False", "CORE__PARALLELISM": "2", "CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin",
            "API__HOST": "127.0.0.1", "API__BASE_URL": cls.URL, "API_AUTH__JWT_SECRET": secrets.token_hex(32),
            "API_AUTH__JWT_EXPIRATION_TIME": "5", "API_AUTH__JWT_LEEWAY": "0", "METRICS__STATSD_ON": "False",
            "METRICS__OTEL_ON": "False", "TRACES__OTEL_ON": "False", "SENTRY__SENTRY_ON": "False"}
        os.environ.update({"AIRFLOW__" + name: value for name, value in settings.items()},
                          AIRFLOW_HOME=str(cls.home), PATH=f"{PEERS}/airflow/bin:{os.environ['PATH']}")
        (cls.home / "dags").mkdir()
        (cls.home / "dags/works.py").write_text(DAGS)
        (cls.home / "simple_auth_manager_passwords.json.generated").write_text(json.dumps({"admin": LOGIN["password"]}))
        for command in ["db", "migrate"], ["dags", "reserialize"]:
            subprocess.run(["airflow", *command], check=True, capture_output=True)
        cls.spawn("api", "airflow", "api-server")
        cls.spawn("scheduler", "airflow", "scheduler", "--skip-serve-logs")
        cls.await_peer("Airflow has the DAGs", lambda: cls.api("GET", "/dags")["total_entries"] == 5)

    @classmethod
    def fresh_login(cls):
        return {"authorization": "Bearer " + call("POST", cls.URL + "/auth/token", LOGIN)["access_token"]}

    @classmethod
    def api(cls, method, path):
        return call(method, f"{cls.URL}/api/v2{path}", headers=cls.fresh_login())

    def keys_for(self, work):
        return {"dag_id": work} | LOGIN | ({"settle_seconds": 1} if work == "fail" else {})

    def is_start(self, request):
        return request.path.endswith("/dagRuns")

    def dag_runs(self, work):
        return self.api("GET", f"/dags/{work}/dagRuns?limit=100")["dag_runs"]

    def tokens_of(self, work):
        return [run["dag_run_id"] for run in self.dag_runs(work)]

    def document_of(self, token):
        return json.loads((self.home / token).read_text())

    def is_working(self, token):
        return (self.home / token).exists()

    def is_stopped(self, token):
        return [run["state"] for run in self.dag_runs("~") if run["dag_run_id"] == token] == ["failed"]

    def remove(self, token):
        self.api("DELETE", f"/dags/idle/dagRuns/{token}")

    def test_parameters_set_the_params_of_the_dag(self):
        version = "{{job.trigger.table_update.version}}"
        parameters = {"limit": version, "label": version, "full": "true", "day": "", "regions": '["eu"]'}
        key = self.begin("typed", {"parameters": parameters}, conf="params")
        self.assertEqual(self.check("--connect"), (0, ""))
        self.ends(key, "succeeded")
        params = self.document_of(key)
        self.assertEqual(params.pop("tablecue_run")["key"], key)
        self.assertEqual(params, {"partition": "all", "limit": 1, "label": "1", "full": True, "day": None,
                                  "regions": ["eu"]})

    def test_params_that_do_not_fit_are_named(self):
        self.start(document=self.job("typed"), unset=self.job("typed", {"parameters": {"limit": "1"}}),
                   wrong=self.job("typed", {"parameters": {"limit": "many", "limits": "1"}}, conf="params"))
        warnings = self.check("--connect")[1]
        for words in 'overrides the param "partition"', "set only with conf: params", 'has no param "limits"':
            self.assertIn(words, warnings)
        self.ends(self.fire("document"), "failed", "partition")
        self.ends(self.fire("wrong"), "failed", "'many' is not of type 'integer'")

    def test_a_cancelled_task_is_gone_before_the_run_ends(self):
        key = self.begin("hang")
        wait_until("the work has begun", lambda: self.is_working(key))
        self.cancel(key)
        self.shows(key, "for its work to end")
        self.ends(key, "cancelled")
        self.assertRaises(ProcessLookupError, os.kill, int((self.home / f"{key}.pid").read_text()), 0)

    def test_an_expired_login_is_renewed(self):
        def count_logins(request):
            if request.path == "/auth/token":
                logins.append(request)
            return False

        logins, self.is_start = [], count_logins
        key = self.begin("idle", url=self.relay(None))
        wait_until("it has logged in again", lambda: len(logins) > 1)
        self.cancel(key)
        self.ends(key, "cancelled")


if __name__ == "__main__":
    unittest.main()
