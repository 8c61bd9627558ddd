"""A job's description, owner and tags, and times with a unit."""

import json
import re
import unittest

from daemon import ROOT, job
from team_case import TeamCase

URL = "http://127.0.0.1:9"


def with_every_time(time):
    """A configuration that has each key which ends in _seconds, in each place that reads one."""
    def times(*names):
        return {f"{name}_seconds": time for name in names}

    def engine(name, *own, **keys):
        return {"run": {name: {"url": URL, **keys, **times("poll", "stop_wait", *own)}}}
    timers = times("wait_after_last_change", "max_wait", "min_time_between_triggers")
    return {
        "limits": times("request_timeout", "idle_timeout", "max_read_failure"),
        "journal": {"postgres": "postgresql://127.0.0.1:9/none", **times("lease")},
        "pools": {"p": {"slots": 1, "closed": [{"cron": "@yearly", **times("for")}]}},
        "discover": [{"under": ".", **times("every", "poll", "expect_every")}],
        "tables": {"t": {"probe": {"command": ["true"], **times("timeout")}, **times("poll", "expect_every")}, "u": {}},
        "jobs": {
            "whole": job(["t"], trigger={**timers, **times("expire_after")}, deadline=times("every"),
                         webhook_notifications={"on_failure": [URL], **times("gather")},
                         **times("timeout", "upstream_grace", "expect_every")),
            "old_spelling": job(["t"], trigger={"min_time_between_triggers": time}),
            "daily": job(["u"], trigger={"partition_by": {"column": "day", **times("complete_after")},
                                         **times("late_data_within")}),
            "files": {"trigger": {"any_of": [{"file_arrival": {"url": "in", **timers}}, {"schedule": times("every")}]},
                      "run": {"command": "true"}},
            "a": engine("airflow", "settle", dag_id="d"), "p": engine("prefect", "settle", deployment="f/d"),
            "d": engine("databricks", "settle", job_id=1, token="t"),
            "t": engine("temporal", "terminate_after", workflow_type="w", task_queue="q"),
            "k": engine("kubernetes", "keep_finished", spec={"template": {"spec": {"containers": [{"image": "i"}]}}})}}


class LabelsTest(TeamCase):
    def test_lists_filter_by_owner_and_tag(self):
        daemon = self.start({"tables": {"t": {}}, "jobs": {
            "a": job(["t"], description="Two\nlines", owner="Ann & co", tags=["gold", "eu"]),
            "b": job(["t"], owner="bob", tags={"tier": "gold", "eu": None}),
            "c": job(["t"], tags="gold", description=None)}})
        self.assertEqual([(job["description"], job["owner"], job["tags"]) for job in daemon.jobs().values()],
                         [("Two\nlines", "Ann & co", ["gold", "eu"]), (None, "bob", ["tier:gold", "eu"]),
                          (None, None, ["gold"])])
        for query, names in (({"tag": "GOLD"}, "ac"), ({"tag": "tier:gold"}, "b"), ({"owner": "ann"}, ""),
                             ({"tag": "eu", "owner": "bob"}, "b")):
            self.assertEqual("".join(daemon.jobs(limit=1, **query)), names)
        self.assertRegex(daemon.run("jobs", "--owner", "ann & co", "--tag", "eu")[1], "WHY\na [^\n]*\n$")
        daemon.config["jobs"]["c"]["owner"] = "bob"
        daemon.reload()
        self.assertEqual([job["owner"] for job in daemon.jobs(owner="bob").values()], ["bob"] * 2)

    def test_import_bundle_carries_description_and_tags(self):
        labelled = {"description": 'Say "hi"\nagain',
                    "tags": {"tier": "gold", "eu": "", "by": "${resources.jobs.j.id}"}}
        daemon = self.start({"tables": {"t": {}}}, {"bundle/databricks.yml": {
            "bundle": {"name": "b"}, "resources": {"jobs": {"j": labelled}}}})
        output = daemon.run("import-bundle", "bundle")[1]
        self.assertRegex(output, r'description: "Say \\"hi\\"\\nagain"\n +tags:\n +- eu\n +- "tier:gold"\n')
        self.assertIn("tags.by: it is too long, or has a variable", output)

    def test_every_time_takes_a_unit(self):
        sources = [ROOT / "docs/configuration.md", *ROOT.glob("app/config/*.cpp")]
        keys = {key for path in sources for key in re.findall(r'["`.]([a-z_]+_seconds)["`]', path.read_text())}
        self.assertEqual(set(re.findall(r'"(\w+_seconds)"', json.dumps(with_every_time(1)))), keys)
        daemon = self.start({"tables": {"t": {}}})
        for time in ("90s", "5m", "1h", "0.04d"):
            daemon.write("times.yaml", with_every_time(time))
            status, output = daemon.run("check", "--offline", "--config", "times.yaml")
            self.assertEqual(status, 0, output)

    def test_what_each_unit_means(self):
        times = {"90s": 90, "5m": 300, "2h": 7200, "1d": 86_400, "1.5 H": 5400}
        config = {time: {"trigger": {"schedule": {"every_seconds": time}}, "run": {"command": "true"}}
                  for time in [*times, *map(str, times.values())]}
        daemon = self.start({"jobs": config})
        for time, seconds in times.items():
            jobs = daemon.jobs()
            self.assertEqual(jobs[time]["next_tick"], jobs[str(seconds)]["next_tick"])
        for time in ("5M", "1w", "5ms", "1h30m", "m", "-5m"):
            daemon.config["jobs"] = {"j": {"timeout_seconds": time, "run": {"command": "true"}}}
            self.assertIn("such as 90s, 5m, 2h or 1d", daemon.reload()[1])


if __name__ == "__main__":
    unittest.main()
