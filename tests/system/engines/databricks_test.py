"""Holds the daemon's requests, and the stand-in's replies, to those of databricks-sdk. No workspace is involved."""

import logging
import unittest
import urllib.parse

from databricks.sdk import WorkspaceClient, errors, oauth
from databricks.sdk.service import jobs

from harness import DaemonTest
from workspace import CLIENT, JOB_ID, START, TOKEN, Workspace


def essentials(workspace):
    """Its distinct calls to the Jobs API."""
    return {request.path: (request.method, request.headers["authorization"], request.body and request.json)
            for request in workspace.requests if request.path.startswith("/api/")}


class Databricks(DaemonTest):
    def setUp(self):
        super().setUp()
        self.ours, self.theirs = Workspace(), Workspace()
        self.our_url, self.their_url = self.serve(self.ours).url, self.serve(self.theirs).url
        self.sdk = WorkspaceClient(host=self.their_url, token=TOKEN, auth_type="pat")

    def test_the_daemon_sends_what_the_sdk_sends(self):
        self.start(j={"run": {"databricks": {"url": self.our_url, "token": TOKEN, "job_id": JOB_ID}},
                      "parameters": {"day": "Monday"}})
        self.assertEqual(self.check("--connect"), (0, ""))
        key = self.is_made(self.fire("j"))["key"]
        self.cancel(key)
        run = self.ends(key, "cancelled")

        document = self.ours.sent_to(START)[0].json["job_parameters"]["tablecue_run"]
        self.assertEqual(self.sdk.jobs.get(JOB_ID).job_id, JOB_ID)
        started = self.sdk.jobs.run_now(JOB_ID, idempotency_token=key, queue=jobs.QueueSettings(enabled=True),
                                        job_parameters={"day": "Monday", "tablecue_run": document})
        self.sdk.jobs.cancel_run(started.run_id)
        ended = self.sdk.jobs.get_run(started.run_id)
        self.assertEqual((ended.state.life_cycle_state, ended.state.result_state, ended.run_page_url),
                         (jobs.RunLifeCycleState.TERMINATED, jobs.RunResultState.CANCELED, run["link"]))
        self.assertEqual(len(essentials(self.theirs)), 4)
        self.assertEqual(essentials(self.ours), essentials(self.theirs))

    def test_the_daemon_logs_in_as_the_sdk_does(self):
        self.configure(j={"run": {"databricks": {"url": self.our_url, "job_id": JOB_ID} | CLIENT}})
        self.assertEqual(self.check("--connect"), (0, ""))
        oauth.ClientCredentials(**CLIENT, token_url=self.their_url + "/oidc/v1/token", scopes="all-apis",
                                use_header=True).token()
        ours, theirs = (
            (login.headers["authorization"], login.headers["content-type"], urllib.parse.parse_qs(login.body))
            for workspace in (self.ours, self.theirs) for login in workspace.sent_to("/oidc/v1/token"))
        self.assertEqual(ours, theirs)

    def test_the_sdk_reads_the_stand_ins_errors_as_the_daemon_does(self):
        self.assertRaises(errors.ResourceDoesNotExist, self.sdk.jobs.get, 7)
        self.assertRaises(errors.ResourceDoesNotExist, self.sdk.jobs.get_run, 7)

    def test_the_daemon_knows_every_result_that_the_sdk_does(self):
        self.start(j={"run": {"databricks": {"url": self.our_url, "token": TOKEN, "job_id": JOB_ID}}})
        for version, result in enumerate(jobs.RunResultState):
            key = self.is_made(self.fire("j", version))["key"]
            self.ours.end(key, result.value)
            self.wait_for(key, "ended", lambda run: run["state"] in ("succeeded", "failed", "cancelled"))


if __name__ == "__main__":
    logging.getLogger("databricks.sdk").setLevel(logging.ERROR)  # It warns that the stand-in describes no host.
    unittest.main()
