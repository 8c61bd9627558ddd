"""Each format of webhook, against a stand-in, and what a refusal shows."""

import json
import os
import unittest
import unittest.mock
import urllib.parse

from alert_case import AlertTest, on_failure
from harness import call, wait_until

MARKUP = "<!channel> @everyone [x](https://evil.test) ```` {{DATE(1)}} **b**"


class FormatsTest(AlertTest):
    def body_for(self, format, query="", **keys):
        """Of a job whose name is markup, and whose failure is told in more text than any service takes."""
        target = self.serve(lambda request: (202, b"")).url
        trigger = {"table_update": {"table_names": ["j"]}}
        job = {"trigger": trigger, "run": {"http": {"url": target, "wait_for_callback": True}}}
        self.top = {"tables": {"j": {}}}
        self.start(**{MARKUP: job | on_failure({"url": self.hook + query, "format": format, **keys})})
        self.post("/v1/commits", {"table": "j", "version": 1})
        runs = f"/v1/runs?state=running&job={urllib.parse.quote(MARKUP)}"
        key = wait_until("the run has started", lambda: self.get(runs)["runs"])[0]["key"]
        self.post(f"/v1/runs/{key}/resolve", {"state": "failed", "message": "&`é" * 250})
        return self.bodies(1)[0]

    def test_slack_gets_plain_text_blocks(self):
        body = self.body_for("slack")
        texts = [block["text"] for block in body["blocks"]]
        self.assertEqual({text["type"] for text in texts}, {"plain_text"})
        self.assertIn("&lt;!channel&gt;", texts[0]["text"])
        self.assertIn("tablecue retry", texts[2]["text"])
        for text in [body["text"], *(text["text"] for text in texts)]:
            self.assertLessEqual(len(text), 3000)
            self.assertNotRegex(text, r"<|@everyone|\]\(|://")

    def test_teams_gets_a_card_without_markdown(self):
        body = self.body_for("teams")
        (attachment,) = body["attachments"]
        self.assertEqual((body["type"], attachment["contentType"], attachment["content"]["type"]),
                         ("message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard"))
        runs = [run for block in attachment["content"]["body"] for run in block["inlines"]]
        self.assertEqual({run["type"] for run in runs}, {"TextRun"})
        self.assertIn("**b** failed", runs[0]["text"])
        self.assertNotRegex("".join(run["text"] for run in runs), r"\{\{|://")

    def test_discord_gets_one_code_block_and_confirms_it(self):
        body = self.body_for("discord", "/hook?thread_id=1")
        self.assertEqual(self.requests[0].path, "/hook?thread_id=1&wait=true")
        self.assertEqual(body["allowed_mentions"], {"parse": []})
        self.assertLessEqual(len(body["content"].encode()), 2000)
        before, block, after = body["content"].split("```")
        self.assertEqual(before, "")
        self.assertIn("@everyone", block)
        self.assertTrue(block.endswith("...\n"))
        self.assertIn("tablecue retry", after)

    def test_pagerduty_gets_an_event(self):
        body = self.body_for("pagerduty", routing_key="k" * 32)
        self.assertEqual((body["routing_key"], body["event_action"]), ("k" * 32, "trigger"))
        self.assertLessEqual(len(body["dedup_key"]), 255)
        self.assertLessEqual(len(body["payload"]["summary"].encode()), 1024)
        self.assertEqual([body["payload"][key] for key in ("source", "severity", "class")],
                         ["tablecue", "error", "run_failed"])

    def pagerduty(self, key="k"):
        return {"url": self.hook, "format": "pagerduty", "routing_key": key * 32}

    def events(self, count):
        """Each action, with the number of its incident."""
        bodies = self.bodies(count)
        keys = list(dict.fromkeys(body["dedup_key"] for body in bodies))
        return [f"{body['event_action']} {keys.index(body['dedup_key'])}" for body in bodies]

    def test_recovery_resolves_its_own_incident_once(self):
        self.start(j=on_failure(self.pagerduty()))
        self.run_job()
        self.run_job()
        self.table_event("access_lost")
        self.bodies(3)
        self.restart()
        self.table_event("access_restored")
        (self.folder / "mended").touch()
        self.run_job(state="succeeded")
        self.run_job(state="succeeded")
        self.wait_until_delivered()
        events = self.events(5)
        self.assertEqual(events[:3] + events[-2:], ["trigger 0", "trigger 0", "trigger 1", "resolve 1", "resolve 0"])

    def test_a_late_callback_resolves_an_unknown_run(self):
        starts = []
        target = {"url": self.serve(lambda request: starts.append(request) or (202, b"")).url,
                  "wait_for_callback": True}
        self.start(j=on_failure(self.pagerduty()) | {"run": {"http": target}, "timeout_seconds": 1})
        key = self.run_job(state="unknown")
        call("POST", f"{self.url}/v1/runs/{key}/resolve", {"state": "succeeded"},
             {"Tablecue-Callback-Token": starts[0].headers["tablecue-callback-token"]})
        self.assertEqual(self.events(2), ["trigger 0", "resolve 0"])

    def test_another_partition_resolves_nothing(self):
        trigger = {"table_update": {"table_names": ["j"]}, "partition_by": "region"}
        self.start(j=on_failure(self.pagerduty()) | {"trigger": trigger})
        self.post("/v1/commits", {"table": "j", "version": 1, "partitions": [{"region": "eu"}]})
        failed = self.bodies(1)[0]["payload"]["custom_details"]["run"]
        (self.folder / "mended").touch()
        self.post("/v1/commits", {"table": "j", "version": 2, "partitions": [{"region": "us"}]})
        self.bodies(2)
        self.post(f"/v1/runs/{failed}/retry")
        self.assertEqual(self.events(3), ["trigger 0", "resolve 1", "resolve 0"])

    def test_services_at_one_address_each_get_it(self):
        self.start(j=on_failure(self.pagerduty("a"), self.pagerduty("b")))
        self.run_job()
        self.assertEqual({body["routing_key"][0] for body in self.bodies(2)}, {"a", "b"})

    def test_a_refusal_shows_its_reason_and_no_secret(self):
        self.enterContext(unittest.mock.patch.dict(os.environ, HOOK_TOKEN="header-secret"))
        self.answer = (400, b'{"message": "Cannot send an empty message",\n"at": "\\/path-secret header-secret"}')
        webhook = {"url": self.hook + "/path-secret", "headers": {"Authorization": "Bearer ${env.HOOK_TOKEN}"}}
        self.start(j=on_failure(webhook) | {"run": {"command": "env > seen; false"}})
        self.run_job()
        failure = self.failure('it answered 400: {"message": "Cannot send an empty message", "at"')
        self.assertEqual((failure["recipient"], failure["channel"], failure["job"]), (self.hook, "webhook", "j"))
        self.assertEqual(self.requests[0].headers["authorization"], "Bearer header-secret")
        wait_until("the log has the reason", lambda: "Cannot send an empty message" in self.daemon_log())
        self.assertNotIn("-secret", self.daemon_log() + json.dumps(failure) + (self.folder / "seen").read_text())
        self.assertEqual(self.metric('alert_recipients_failing{channel="webhook"}'), 1)

        self.answer = (204, b"")
        self.wait_until_delivered()
        self.assertEqual(self.get("/v1/alerts")["failing_recipients"], [])
        self.assertEqual(self.metric('alert_delivery_failures_total{channel="webhook"}'), len(self.requests) - 1)

    def test_teams_may_refuse_with_a_200(self):
        self.answer = (200, b"Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP "
                            b"error 429 with ContextId 1")
        self.start(j=on_failure({"url": self.hook, "format": "teams"}))
        self.run_job()
        self.failure("it answered 429")
        self.assertEqual(self.metric("alerts_waiting"), 1)

    def test_mistakes_are_named(self):
        for notifications, words in [
            (on_failure({"url": self.hook, "format": "irc"}), "Write json or slack"),
            (on_failure({"format": "slack"}), "needs url"),
            (on_failure({"format": "pagerduty"}), "needs routing_key"),
            (on_failure({"url": self.hook, "routing_key": "k"}), "needs format: pagerduty"),
            (on_failure(on_start=[self.pagerduty()]), "takes problems only"),
            (on_failure(self.pagerduty(), gather_seconds=5), "has no effect"),
            (on_failure({"url": self.hook, "headers": {"Idempotency-Key": "x"}}), "sets that header itself"),
        ]:
            self.configure(j=notifications)
            self.assertIn(words, self.check()[1])


if __name__ == "__main__":
    unittest.main()
