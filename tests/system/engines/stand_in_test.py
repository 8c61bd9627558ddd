"""What real servers will not do on demand: outages, rate limits, expiry and strange answers.

All engines share the code that deals with these, so the Databricks stand-in serves for them.
"""

import json
import os
import threading
import time
import unittest

from harness import DaemonTest, reserve_port, wait_until
from workspace import CLIENT, JOB_ID, START, TOKEN, Workspace, error

QUICK = {"poll_seconds": 0.05}


class StandInTest(DaemonTest):
    def setUp(self):
        super().setUp()
        self.workspace = Workspace()
        self.server = self.serve(self.workspace)

    def job(self, job=None, **keys):
        target = {"url": self.server.url, "token": TOKEN, "job_id": JOB_ID} | QUICK | keys
        return {"run": {"databricks": {name: value for name, value in target.items() if value}}} | (job or {})

    def begin(self, job=None, **keys):
        """Returns the key of a run that the workspace has."""
        self.start(j=self.job(job, **keys))
        return self.is_made(self.fire("j"))["key"]

    def answer_all(self, reply):
        self.workspace.meddle = lambda request, answer: reply

    def behave(self):
        self.workspace.meddle = lambda request, answer: answer()

    def tokens_sent(self):
        return [request.json["idempotency_token"] for request in self.workspace.sent_to(START)]

    def await_polls(self):
        seen = len(self.workspace.sent_to("runs/get"))
        wait_until("the run is polled again", lambda: len(self.workspace.sent_to("runs/get")) > seen + 2)


class Outcomes(StandInTest):
    def test_a_run_gets_its_parameters_and_document_and_is_linked(self):
        key = self.begin({"parameters": {"upto": 'v"{{job.trigger.table_update.version}}'}})
        sent = self.workspace.sent_to(START)[0].json["job_parameters"]
        self.assertEqual((sent["upto"], json.loads(sent["tablecue_run"])["key"]), ('v"1', key))
        self.workspace.end(key, "SUCCESS")
        run, theirs = self.ends(key, "succeeded"), self.workspace.run_of(key)
        self.assertEqual((run["remote_id"], run["link"]), (str(theirs["run_id"]), theirs["run_page_url"]))

    def test_the_document_can_be_left_out(self):
        self.begin(pass_document="false")
        self.assertEqual(self.workspace.sent_to(START)[0].json["job_parameters"], {})

    def test_each_way_to_end(self):
        self.start(j=self.job())
        ends = [("TERMINATED", "SUCCESS_WITH_FAILURES", "succeeded"), ("TERMINATED", "TIMEDOUT", "failed"),
                ("SKIPPED", None, "failed"), ("INTERNAL_ERROR", "FAILED", "failed"),
                ("TERMINATED", "CANCELED", "cancelled"), ("TERMINATED", "A_NEW_RESULT", "unknown")]
        for version, (stage, result, state) in enumerate(ends):
            key = self.is_made(self.fire("j", version))["key"]
            self.workspace.end(key, result, stage)
            self.ends(key, state, f"{result or stage}: Said so")

    def test_the_newer_status_field_is_read(self):
        key = self.begin()
        self.workspace.run_of(key).update(
            state=None, status={"state": "TERMINATED", "termination_details": {"code": "DRIVER_ERROR"}})
        self.ends(key, "failed", "DRIVER_ERROR")

    def test_a_run_has_not_ended_while_a_task_works(self):
        key = self.begin({"max_retries": 1})
        task = {"state": {"life_cycle_state": "RUNNING"}}
        self.workspace.run_of(key)["tasks"] = [task]
        self.workspace.end(key, None, "INTERNAL_ERROR")
        self.shows(key, "A task may still run")
        self.await_polls()
        self.assertEqual(self.tokens_sent(), [key])
        task["state"]["life_cycle_state"] = "TERMINATED"
        wait_until("the retry is made", lambda: self.tokens_sent() == [key, key + "-2"])

    def test_a_task_that_never_ends_makes_the_run_unknown_unless_the_job_assumes_its_end(self):
        self.start(j=self.job(settle_seconds=0.1), sure=self.job(settle_seconds=0.1, assume_ended=True))
        for job, state in ("j", "unknown"), ("sure", "failed"):
            key = self.is_made(self.fire(job))["key"]
            self.workspace.run_of(key)["tasks"] = [{"status": {"state": "RUNNING"}}]
            self.workspace.end(key, None, "INTERNAL_ERROR")
            self.ends(key, state, "INTERNAL_ERROR")

    def test_a_host_of_several_workspaces_is_told_which(self):
        key = self.begin(token=None, workspace_id=1234567, account_id="a-1", **CLIENT)
        self.cancel(key)
        self.ends(key, "cancelled")
        login, *calls = self.workspace.requests
        self.assertEqual(login.path, "/oidc/accounts/a-1/v1/token")
        self.assertEqual({call.headers.get("x-databricks-workspace-id") for call in calls}, {"1234567"})

    def test_check_warns_of_each_kind_of_active_trigger(self):
        self.configure(j=self.job())
        active, paused = {"pause_status": "UNPAUSED"}, {"pause_status": "PAUSED"}
        for settings, warns in [({"triggers": [paused, {"table_update": {}} | active]}, True),
                                ({"triggers": [{"periodic": {}}]}, True), ({"trigger": active}, True),
                                ({"schedule": active}, True), ({"continuous": active}, True),
                                ({"triggers": [paused]}, False), ({"schedule": paused, "trigger": None}, False)]:
            self.answer_all((200, {"job_id": JOB_ID, "settings": settings}))
            status, errors = self.check("--connect")
            self.assertEqual((status, "also starts this job" in errors), (0, warns), settings)

    def test_a_strange_state_is_shown_and_waited_out(self):
        key = self.begin()
        self.workspace.end(key, None, "HIBERNATING")
        self.shows(key, '"HIBERNATING"')
        self.workspace.end(key, "SUCCESS")
        self.ends(key, "succeeded")

    def test_a_retry_has_a_new_token(self):
        key = self.begin({"max_retries": 1})
        self.workspace.end(key, "FAILED")
        wait_until("there are two runs", lambda: len(self.workspace.runs) == 2)
        self.workspace.end(key + "-2", "SUCCESS")
        self.assertEqual(self.ends(key, "succeeded")["remote_id"], str(self.workspace.run_of(key + "-2")["run_id"]))
        self.assertEqual(self.tokens_sent(), [key, key + "-2"])

    def test_a_run_that_has_gone_is_unknown_and_never_made_again(self):
        key = self.begin({"idempotent": True, "max_retries": 3})
        self.kill()
        self.workspace.runs.clear()
        self.start()
        wait_until("the job is blocked", lambda: self.get("/v1/jobs/j")["state"] == "blocked")
        self.ends(key, "unknown", "no longer has the run")
        self.assertEqual(self.tokens_sent(), [key])


class Outages(StandInTest):
    def test_a_lost_reply_is_sent_again_with_its_token(self):
        replies = [None, (200, b"<html>Sign in</html>")]
        self.workspace.meddle = lambda request, answer: (answer(), replies.pop())[1] if replies else answer()
        key = self.begin()
        self.assertEqual((self.tokens_sent(), len(self.workspace.runs)), ([key] * 3, 1))

    def test_a_kill_between_start_and_reply_makes_one_run(self):
        self.start(j=self.job())
        may_kill = threading.Event()
        self.workspace.meddle = lambda request, answer: (answer(), may_kill.wait(), self.behave(), self.kill())[0]
        key = self.fire("j")
        may_kill.set()
        self.daemon.wait()
        self.start()
        self.is_made(key)
        self.assertEqual((self.tokens_sent(), len(self.workspace.runs)), ([key] * 2, 1))

    def test_an_engine_that_is_down_at_first(self):
        port = reserve_port()
        self.start(j=self.job(url=f"http://127.0.0.1:{port}"))
        key = self.fire("j")
        self.shows(key, "does not answer")
        self.serve(self.workspace, port)
        self.assertIsNone(self.wait_for(key, "calm", lambda run: run["remote_id"] and not run["trouble"])["trouble"])

    def test_a_run_is_followed_through_outages_and_a_restart(self):
        key = self.begin()
        self.answer_all(error(503, "TEMPORARILY_UNAVAILABLE", "Back\nsoon"))
        self.shows(key, "is failing (HTTP 503: Back soon)")
        self.answer_all((404, b"<html>No such backend</html>"))
        self.restart()
        self.shows(key, "does not answer as Databricks's API does")
        self.workspace.end(key, "SUCCESS")
        self.behave()
        self.ends(key, "succeeded")
        self.assertEqual(self.tokens_sent(), [key])

    def test_retry_after_holds_back_every_run_on_that_engine(self):
        times = []

        def limit_once(request, answer):
            times.append(time.monotonic())
            return answer() if len(times) > 1 else (*error(429, "REQUEST_LIMIT_EXCEEDED", "Slow"), {"Retry-After": 2})

        self.workspace.meddle = limit_once
        self.start(j=self.job(), k=self.job())
        self.wait_for(self.fire("j"), "limited", lambda run: "rate" in (run["trouble"] or "") or run["remote_id"])
        self.is_made(self.fire("k"))
        self.assertGreaterEqual(times[1] - times[0], 2)

    def test_a_refusal_after_a_lost_reply_is_not_a_failure(self):
        def lose_reply_and_run(request, answer):
            answer()
            self.workspace.runs.clear()
            self.behave()

        self.workspace.meddle = lose_reply_and_run
        self.start(j=self.job({"max_retries": 1}))
        key = self.fire("j")
        self.ends(key, "unknown", "does not exist")
        self.assertEqual(set(self.tokens_sent()), {key})


class Stops(StandInTest):
    def test_a_cancel_waits_for_the_end_across_a_restart(self):
        self.workspace.obeys_cancel = False
        key = self.begin()
        self.post("/v1/commits", {"table": "j", "version": 2})
        self.cancel(key)
        self.shows(key, "was told to stop it")
        self.restart()
        self.await_polls()
        self.assertEqual(self.tokens_sent(), [key])
        self.workspace.end(key, "CANCELED")
        self.ends(key, "cancelled")
        wait_until("the next run is made", lambda: len(self.workspace.runs) == 2)

    def test_a_timeout_waits_for_the_end_before_the_retry(self):
        self.workspace.obeys_cancel = False
        key = self.begin({"timeout_seconds": 1, "max_retries": 1})
        self.shows(key, "It has timed out")
        self.await_polls()
        self.assertEqual(self.tokens_sent(), [key])
        self.workspace.obeys_cancel = True
        self.workspace.end(key, "CANCELED")
        self.ends(key, "failed", "timed out after 1 s")
        self.assertEqual(self.tokens_sent(), [key, key + "-2"])

    def test_a_run_that_succeeds_despite_a_cancel_has_succeeded(self):
        self.workspace.obeys_cancel = False
        key = self.begin()
        self.cancel(key)
        self.shows(key, "was told to stop it")
        self.workspace.end(key, "SUCCESS")
        self.ends(key, "succeeded")

    def test_a_cancel_during_the_start_reaches_the_run(self):
        may_answer = threading.Event()
        self.workspace.meddle = lambda request, answer: may_answer.wait() and answer()
        self.start(j=self.job())
        key = self.fire("j")
        wait_until("the start has arrived", self.tokens_sent)
        self.cancel(key)
        may_answer.set()
        self.ends(key, "cancelled")
        self.assertEqual(self.workspace.run_of(key)["state"]["result_state"], "CANCELED")

    def test_a_run_that_never_left_is_cancelled_at_once(self):
        self.start(j=self.job(url=f"http://127.0.0.1:{reserve_port()}"))
        key = self.fire("j")
        self.shows(key, "does not answer")
        self.cancel(key)
        self.ends(key, "cancelled", "made no run")

    def test_a_stop_that_cannot_be_delivered_is_unknown(self):
        key = self.begin(stop_wait_seconds=0.1)
        self.answer_all(None)
        self.cancel(key)
        self.ends(key, "unknown", "could not be stopped")


class Credentials(StandInTest):
    def test_a_wrong_name_or_credential_is_found_by_check_and_shown_on_the_job(self):
        secret = "a-wrong-secret"
        jobs = {"name": self.job(job_id=7), "token": self.job(token=secret), "none": self.job(token=None),
                "login": self.job(token=None, client_id="robot", client_secret=secret),
                "file": self.job(token=None, token_file="absent")}
        words = {"name": "has no job 7", "token": "refuses the credential", "none": "wants a credential",
                 "login": "refuses the login", "file": "cannot be read"}
        self.start(good=self.job(), **jobs)
        self.assertEqual(self.check(), (0, ""))
        status, errors = self.check("--connect")
        self.assertEqual((status, "good" in errors, self.tokens_sent()), (1, False, []))
        for name, expected in words.items():
            self.assertRegex(errors, f'job "{name}": .*{expected}')
            self.ends(self.fire(name), "failed", expected)
            self.assertIn(expected, self.get(f"/v1/jobs/{name}")["why"])
        self.assertNotIn(secret, errors + self.daemon_log() + json.dumps(self.get("/v1/runs")))

    def test_runs_share_a_login_and_renew_it(self):
        self.start(j=self.job(token=None, **CLIENT), k=self.job(token=None, **CLIENT))
        keys = [self.is_made(self.fire(job))["key"] for job in "jk"]
        self.workspace.tokens = set()
        for key in keys:
            self.workspace.end(key, "SUCCESS")
            self.ends(key, "succeeded")
        self.assertEqual(self.workspace.logins, 2)

    def test_a_token_file_may_rotate_under_a_run(self):
        (self.folder / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
        key = self.begin(token=None, token_file="token")
        self.workspace.tokens = {"the-next-token"}
        self.shows(key, "refuses the credential")
        self.workspace.end(key, "SUCCESS")
        (self.folder / "token").write_text("the-next-token")
        self.ends(key, "succeeded")

    def test_a_restart_gives_a_run_the_token_of_the_configuration(self):
        key = self.begin()
        self.workspace.tokens = {"the-next-token"}
        self.shows(key, "refuses the credential")
        self.workspace.end(key, "SUCCESS")
        self.configure(j=self.job(token="the-next-token"))
        self.restart()
        self.ends(key, "succeeded")


class Scale(StandInTest):
    def test_a_thousand_runs_take_no_thread_each(self):
        job = self.job({"max_concurrent_runs": 100}, poll_seconds=10)
        names = [f"j{number}" for number in range(10)]
        self.start(**dict.fromkeys(names, job))
        threads = len(os.listdir(f"/proc/{self.daemon.pid}/task"))
        may_answer = threading.Event()  # Keeps the stand-in from spending its time on polls.
        self.addCleanup(may_answer.set)
        self.workspace.meddle = lambda request, answer: may_answer.wait() and answer()
        keys = [self.post(f"/v1/jobs/{name}/runs", {"token": str(number)})["runs"][0]["key"]
                for name in names for number in range(100)]
        may_answer.set()
        wait_until("all are made", lambda: len(self.workspace.runs) == 1000)
        self.assertLess(len(os.listdir(f"/proc/{self.daemon.pid}/task")), threads + 20)
        for key in keys:
            self.workspace.end(key, "SUCCESS")
        wait_until("all have succeeded", lambda: len(self.get("/v1/runs?state=succeeded&limit=1000")["runs"]) == 1000)
        self.assertEqual(set(self.tokens_sent()), set(keys))

    def test_a_stuck_job_says_what_holds_it_and_delays_no_other_on_its_engine(self):
        may_answer = threading.Event()
        self.addCleanup(may_answer.set)
        self.workspace.meddle = lambda request, answer: (b"stuck" not in request.body or may_answer.wait()) and answer()
        self.start(stuck=self.job({"max_concurrent_runs": 100}, poll_seconds=10), j=self.job())
        keys = [self.post("/v1/jobs/stuck/runs", {"token": str(number)})["runs"][0]["key"] for number in range(70)]
        self.wait_for(keys[-1], "held", lambda run: '64 requests at once from the job "stuck"' in str(run["trouble"]))
        key = self.is_made(self.fire("j"))["key"]
        self.workspace.end(key, "SUCCESS")
        self.ends(key, "succeeded")
        self.assertEqual(len(self.tokens_sent()), 65)
        may_answer.set()
        self.wait_for(keys[-1], "calm", lambda run: run["remote_id"] and not run["trouble"])


class Requests(DaemonTest):
    def test_a_name_of_dots_calls_no_other_route(self):
        seen = []
        url = self.serve(lambda request: seen.append(request.path) or (404, {})).url
        engines = {"airflow": {"dag_id": ".."}, "prefect": {"deployment": "flow/."},
                   "temporal": {"namespace": "..", "workflow_type": "w", "task_queue": "q"}}
        self.start(**{name: {"run": {name: {"url": url} | keys}} for name, keys in engines.items()})
        for name in engines:
            self.ends(self.fire(name), "failed", "would call another route")
        self.assertEqual(seen, [])

    def test_a_container_gets_no_variable_that_would_keep_it_from_starting(self):
        seen = []
        url = self.serve(lambda request: seen.append(request.json) or (400, {})).url
        spec = {"template": {"spec": {"containers": [{"name": "c", "image": "i"}]}}}
        self.start(j={"run": {"kubernetes": {"url": url, "spec": spec}},
                      "parameters": {f"p{number}": "x" * 4000 for number in range(40)}})
        self.ends(self.fire("j"), "failed")
        container = seen[0]["spec"]["template"]["spec"]["containers"][0]
        variables = {each["name"]: each["value"] for each in container["env"]}
        self.assertNotIn("TABLECUE_RUN", variables)
        self.assertEqual([variables["TABLECUE_" + name] for name in ("LEFT_OUT", "UPDATED_TABLES", "ATTEMPT")],
                         ["TABLECUE_RUN", '["j"]', "1"])


if __name__ == "__main__":
    unittest.main()
