"""What a follower answers, and what goes on when it takes over."""

import datetime
import threading
import time

from cluster_case import ClusterTest, job, main
from harness import wait_until
from node import send
from workspace import JOB_ID, START, TOKEN, Workspace


class Takeover(ClusterTest):
    def test_a_follower_refuses_the_api_and_shows_its_role(self):
        leader, follower = self.pair()
        commit = {"table": "orders", "version": 1}
        for method, path in ("POST", "/v1/commits"), ("GET", "/v1/jobs"), ("GET", "/readyz"):
            status, headers, text = send(follower.address, method, path, commit if method == "POST" else None)
            self.assertEqual((status, "Retry-After" in headers, "follower" in text), (503, True, True), path)
        self.assertEqual(leader.commit("orders", 1)["accepted"], 1)
        leader.await_run("copy", "succeeded")
        ours, theirs = leader.metrics(), follower.await_row(leader).metrics()
        self.assertEqual((ours["leader"], ours["journal_reachable"], ours["journal_lag_seconds"]), (1, 1, 0))
        self.assertEqual((theirs["leader"], theirs["journal_reachable"], theirs["lease_seconds_left"]), (0, 1, 0))
        self.assertGreater(ours["lease_seconds_left"], 3000)
        follower.wait("has no lag", lambda: follower.metrics()["journal_lag_rows"] == 0)

    def test_a_clean_stop_hands_over_at_once_and_the_command_line_follows(self):
        first, second = self.pair()
        urls = f"{second.address},{first.address}"
        self.says(first.command("notify", "orders", "--version", "1", "--url", urls), 0, "accepted")
        first.await_run("copy", "succeeded")
        first.stop()
        self.says(first.command("runs", "copy", "--url", f"{first.address},{second.address}"), 0, "succeeded")
        second.stop()
        self.says(first.command("jobs", "--url", urls), 1, "no node leads")

    def test_timers_pauses_and_pending_changes_go_on(self):
        self.config["jobs"] |= {"soon": job("orders", timers={"wait_after_last_change_seconds": 2}),
                                "late": job("orders", timers={"wait_after_last_change_seconds": 3600})}
        first, second = self.pair()
        first.post("/v1/jobs/copy/pause")
        sent_at = time.time()
        first.commit("orders", 7)
        first.wait("has set the timer", lambda: first.get("/v1/jobs/late")["state"] != "idle")
        self.lose(first)
        run = second.await_lead().await_run("soon", "succeeded")
        self.assertGreater(datetime.datetime.fromisoformat(run["started_at"]).timestamp(), sent_at + 1.99)
        self.assertEqual((second.runs("late"), second.runs("copy")), ([], []))
        self.assertEqual(second.commit("orders", 7)["duplicates"], 1)
        second.post("/v1/jobs/copy/resume")
        self.assertEqual(second.await_run("copy", "succeeded")["tables"]["orders"]["version"], 7)

    def test_a_callback_is_taken_by_the_next_leader(self):
        requests = []
        target = self.serve(lambda request: requests.append(request) or (200, {}))
        self.config["jobs"]["copy"]["run"] = {"http": {"url": target.url, "wait_for_callback": True}}
        first, second = self.pair()
        first.commit("orders", 1)
        request = wait_until("the target is called", lambda: requests)[0]
        self.lose(first)
        second.await_lead().await_run("copy", "running")
        token = {"Tablecue-Callback-Token": request.headers["tablecue-callback-token"]}
        status, _, text = send(second.address, "POST", f"/v1/runs/{request.json['key']}/resolve",
                               {"state": "succeeded"}, token)
        self.assertEqual(status, 200, text)
        self.assertEqual(second.await_run("copy", "succeeded")["attempt"], 1)
        self.assertEqual({(it.body, it.headers["idempotency-key"]) for it in requests},
                         {(request.body, request.json["key"])})

    def pair_with_a_workspace(self):
        workspace = Workspace()
        self.config["jobs"]["copy"]["run"] = {"databricks": {
            "url": self.serve(workspace).url, "token": TOKEN, "job_id": JOB_ID, "poll_seconds": 0.05}}
        return *self.pair(), workspace

    def expect_to_see_the_one_run_end(self, node, workspace):
        key = node.await_lead().await_run("copy", "running")["key"]
        workspace.end(key, "SUCCESS")
        run = node.await_run("copy", "succeeded")
        self.assertEqual((run["attempt"], [run["remote_id"]]), (1, [str(it) for it in workspace.runs]))

    def test_an_engine_run_is_followed_to_its_end_by_the_next_leader(self):
        first, second, workspace = self.pair_with_a_workspace()
        first.commit("orders", 1)
        first.wait("has stored the engine's id", lambda: any(run.get("remote_id") for run in first.runs("copy")))
        self.lose(first)
        self.expect_to_see_the_one_run_end(second, workspace)
        self.assertEqual(len(workspace.sent_to(START)), 1)

    def test_an_engine_run_whose_start_was_not_answered_is_found_and_not_doubled(self):
        first, second, workspace = self.pair_with_a_workspace()
        is_lost = threading.Event()
        self.addCleanup(is_lost.set)
        workspace.meddle = lambda request, answer: (answer(), is_lost.wait())[0]
        first.commit("orders", 1)
        wait_until("the engine has made the run", lambda: workspace.runs)
        self.lose(first)
        is_lost.set()
        self.expect_to_see_the_one_run_end(second, workspace)
        self.assertGreater(len(workspace.sent_to(START)), 1)

    def jobs_of(self, node):
        return sorted(it["name"] for it in node.await_lead().get("/v1/jobs")["jobs"])

    def hand_over_to_an_older_file(self):
        first, second = self.pair()
        first.config["jobs"] = {"copy": job("orders", "exit 3"), "added": job("items")}
        self.says(first.command("reload"), 0, "2 jobs")
        first.stop()
        self.assertEqual(self.jobs_of(second), ["added", "copy"])
        return second

    def test_an_older_file_removes_no_job_and_undoes_no_edit_until_a_reload(self):
        second = self.hand_over_to_an_older_file()
        second.commit("orders", 1)
        self.assertEqual(second.await_run("copy", "failed")["exit_code"], 3)
        self.assertIn("not the one in force", second.log())
        self.says(second.command("reload"), 0, "1 job")
        self.assertEqual(self.jobs_of(second), ["copy"])

    def test_an_older_file_is_put_in_force_only_on_request(self):
        second = self.hand_over_to_an_older_file()
        second.stop()
        self.assertEqual(self.jobs_of(second.start()), ["added", "copy"])
        second.stop()
        self.assertEqual(self.jobs_of(second.start("--replace-definitions")), ["copy"])

    def test_an_unseen_file_adds_its_jobs_and_removes_none(self):
        first, second = self.pair(jobs={"other": job("items")})
        first.stop()
        self.assertEqual(self.jobs_of(second), ["copy", "other"])
        second.commit("orders", 1)
        second.await_run("copy", "succeeded")


if __name__ == "__main__":
    main()
