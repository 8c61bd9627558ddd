"""A mistake in a team's files keeps its last good definitions, and holds up no other team."""

import json
import os
import shutil
import unittest
import unittest.mock

from daemon import ROOT, job, wait_until
from team_case import TeamCase, teams, tokens


def files_of(team, edition="first", tables=(), **jobs):
    """The edition shows as the description of the team's job."""
    return {"tables": dict.fromkeys([f"{team}.t", *tables], {}),
            "jobs": {f"{team}.job": job([f"{team}.t"], description=edition),
                     **{f"{team}.{name}": spec for name, spec in jobs.items()}}}


def add_delta_table(folder):
    (folder / "_delta_log").mkdir(parents=True)
    actions = [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": {"partitionColumns": []}}]
    (folder / f"_delta_log/{0:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))


B = files_of("b", tables=["b.used"])
EDITED = files_of("b", "broken", ["b.used"])


def edited(section, name, spec):
    return EDITED | {section: EDITED.get(section, {}) | {name: spec}}


# What team b's file holds, and a part of the message. Team a is read before it, and c after it.
MISTAKES = [
    ("jobs: [", "b/main.yaml:"),
    ("", "is empty"),
    (None, "folder that is not there"),
    (edited("jobs", "c.stolen", job(["b.t"])), "not among the jobs of team"),
    (edited("jobs", "${each}.made", job(["b.t"], for_each=["b", "c"])), '"c.made" is not among'),
    (edited("jobs", "b.heir", job(["b.t"], renamed_from="c.gone")), '"c.gone" is not among'),
    (edited("tables", "a.t", {}), "declared twice"),
    (edited("tables", "c.t", {}), "declared twice"),
    (edited("tables", "main.t", {}), "declared twice"),
    (files_of("b", "broken"), '"b.used"'),
    (edited("tables", "b.absent", {"location": "nowhere"}), "is missing"),
    (edited("jobs", "b.env", job(["b.t"], ["echo", "${env.TABLECUE_TEST_UNSET}"])), "is not set"),
    (edited("variables", "blank", {"description": "no default"}), "has no value"),
    (edited("pools", "mine", {"slots": 1}), "belongs in the main file"),
    (edited("strangers", "mine", {}), "It takes variables, tables, views, jobs"),
]


class FilesTest(TeamCase):
    def start_teams(self, names="abc", files=None, **config):
        good = {f"{name}/main.yaml": files_of(name) for name in names}
        good |= {"b/main.yaml": B, "c/uses.yaml": {"jobs": {"c.uses": job(["b.used"])}}}
        return self.start({"teams": teams(*names), "tables": {"main.t": {}}, **config}, good | (files or {}))

    def editions(self):
        return {job["team"]: job["description"] for name, job in self.daemon.jobs().items() if name.endswith(".job")}

    def errors(self):
        return {team["name"]: team["error"] for team in self.daemon.get("/v1/teams")["teams"] if team["error"]}

    def alerted_jobs(self):
        return [alert["job"] for alert in self.daemon.items("/v1/alerts", "alerts") if alert["event"] == "team_refused"]

    def test_each_mistake_holds_up_its_team_only(self):
        daemon = self.start_teams()
        for number, (content, words) in enumerate(MISTAKES, 1):
            with self.subTest(words):
                shutil.rmtree(daemon.folder / "b") if content is None else daemon.write("b/main.yaml", content)
                self.assertEqual(daemon.run("check")[0], 1)
                for step in ("reload", "reload again", "restart"):
                    edition = f"{number} {step}"
                    for other in "ac":
                        daemon.write(f"{other}/main.yaml", files_of(other, edition))
                    if step == "restart":
                        daemon.crash()
                    else:
                        status, message = daemon.reload()
                        self.assertEqual((status, "team b are refused" in message, words in message),
                                         (200, True, True), message)
                    self.assertEqual(self.editions(), {"a": edition, "b": "first", "c": edition})
                    self.assertEqual({team: words in error for team, error in self.errors().items()}, {"b": True})
                    self.assertEqual((self.alerted_jobs(), daemon.metric("teams_refused")), (["b.job"] * number, 1))
                daemon.commit("b.t", number)
                daemon.wait_for_runs("b.job", "succeeded", number)
            daemon.write("b/main.yaml", B)
            self.assertEqual((daemon.reload(), self.errors()), ((200, "reloaded 5 tables and 4 jobs"), {}))
        self.assertEqual(daemon.run("check")[0], 0)

    def test_two_change_together_while_two_others_are_broken(self):
        daemon = self.start_teams("abcdef", {"a/main.yaml": files_of("a", tables=["moves"], m=job(["moves"]))})
        daemon.write("a/main.yaml", files_of("a", "second", m=job(["moves"])))
        daemon.write("e/main.yaml", files_of("e", "second", ["moves"]))
        daemon.write("b/main.yaml", files_of("b", "second"))  # It removes a table that c uses.
        daemon.write("d/main.yaml", "jobs: [")
        for _ in range(2):
            self.assertEqual(daemon.reload()[0], 200)
            self.assertEqual({team for team, edition in self.editions().items() if edition == "second"}, {"a", "e"})
            self.assertEqual({team: ("b.used" in error, "d/main" in error) for team, error in self.errors().items()},
                             {"b": (True, False), "d": (False, True)})
            daemon.crash()
        self.assertCountEqual(self.alerted_jobs(), ["b.job", "d.job"])

    def test_a_mistake_in_the_main_file_refuses_all(self):
        daemon = self.start_teams()
        daemon.write("a/main.yaml", files_of("a", "second"))
        daemon.config["jobs"] = {"main": job(["typo"])}
        for b_file in (B, "jobs: ["):
            daemon.write("b/main.yaml", b_file)
            status, message = daemon.reload()
            self.assertEqual((status, '"typo"' in message), (400, True), message)
            self.assertEqual((set(self.editions().values()), self.errors()), ({"first"}, {}))

    def test_a_first_start_with_a_broken_team(self):
        daemon = self.start_teams(files={"a/main.yaml": "jobs: ["}, jobs={"a.in_main": job(["main.t"])},
                                  auth=tokens(ann={"jobs": ["a.*"]}))
        self.assertEqual(daemon.reload()[0], 200)
        self.assertEqual((set(self.editions()), list(self.errors()), self.alerted_jobs()), ({"b", "c"}, ["a"], [""]))
        self.assertRegex(daemon.run("teams")[1], r"\na +0 +\S*a/main.yaml:")
        with daemon.called_by("ann"):
            self.assertEqual(list(self.errors()), ["a"])
        # To move a job into files that are refused would remove it.
        daemon.config["jobs"] = {}
        self.assertRegex(daemon.reload()[1], '(?s)a/main.yaml:.*"a.in_main" would be lost')
        daemon.write("a/main.yaml", files_of("a", in_main=job(["main.t"])))
        self.assertEqual((daemon.reload()[0], daemon.jobs()["a.in_main"]["team"], self.errors()), (200, "a", {}))

    def test_a_restart_without_a_variable_that_the_last_good_definitions_need(self):
        secret = {"jobs": {"b.secret": job(["b.t"], ["echo", "${env.TABLECUE_TEST_SECRET}"])}}
        with unittest.mock.patch.dict(os.environ, TABLECUE_TEST_SECRET="x"):
            daemon = self.start_teams(files={"b/secret.yaml": secret})
        for version in (1, 2):
            daemon.crash()
            self.assertIn("TABLECUE_TEST_SECRET", self.errors()["b"])
            self.assertEqual(daemon.run("notify", "b.t", "--version", str(version))[0], 0)
            self.assertIn("TABLECUE_TEST_SECRET", daemon.wait_for_job("b.secret", state="paused")["why"])
        self.assertIn("TABLECUE_TEST_SECRET", daemon.run("resume", "b.secret")[1])
        self.assertEqual(daemon.items("/v1/runs", "runs", job="b.secret"), [])
        # The files are refused still, so what runs is the definition that was kept.
        daemon.write("b/secret.yaml", "jobs: [")
        with unittest.mock.patch.dict(os.environ, TABLECUE_TEST_SECRET="x"):
            daemon.crash()
        runs = wait_until("it ran", lambda: daemon.items("/v1/runs", "runs", job="b.secret", state="succeeded"))
        self.assertEqual([run["tables"]["b.t"]["version"] for run in runs], [2])
        daemon.crash()
        daemon.run("run", "b.secret")
        runs = wait_until("it failed", lambda: daemon.items("/v1/runs", "runs", job="b.secret", state="failed"))
        self.assertIn("TABLECUE_TEST_SECRET", runs[0]["message"])

    def test_an_alert_reaches_each_of_the_teams_recipients_once(self):
        def tells(path):
            return job(["b.t"], webhook_notifications={"on_failure": [f"http://127.0.0.1:9/{path}"]})
        told = {"jobs": {"b.x": tells("one"), "b.y": tells("one"), "b.z": tells("two")}}
        daemon = self.start_teams(files={"b/told.yaml": told})
        daemon.write("b/main.yaml", "jobs: [")
        daemon.reload()
        self.assertCountEqual(self.alerted_jobs(), ["b.x", "b.z"])
        wait_until("both were tried", lambda: len(daemon.get("/v1/alerts")["failing_recipients"]) == 2)

    def test_a_refused_teams_template_goes_on_with_discovery(self):
        template = {"jobs": {"b.for.${each}": job(["${each}"], for_each={"tables": "lake.*"})}}
        daemon = self.start_teams(files={"b/template.yaml": template, "lake/.keep": ""},
                                  discover=[{"under": "lake", "name": "lake.{table}", "every_seconds": 0.05}])
        daemon.write("b/template.yaml", "jobs: [")
        daemon.reload()
        for table in ("one", "two"):
            add_delta_table(daemon.folder / "lake" / table)
            wait_until("it had a job", lambda: f"b.for.lake.{table}" in daemon.jobs())
            self.assertEqual((daemon.jobs()["b.for.lake.one"]["team"], list(self.errors())), ("b", ["b"]))
            daemon.crash()
        # This cycle is there only with the tables that were found.
        template["jobs"]["b.for.${each}"]["writes"] = ["b.t"]
        template["jobs"]["b.back"] = job(["b.t"], writes=["lake.one"])
        daemon.write("b/template.yaml", template)
        daemon.crash()
        self.assertIn("cycle", self.errors()["b"])

    def test_simulate_takes_in_the_teams_files(self):
        daemon = self.start_teams()
        daemon.commit("b.t", 1)
        daemon.write("a/new.yaml", {"jobs": {"a.new": job(["b.t"])}})
        status, output = daemon.run("simulate", "--config", "tablecue.yaml", "--json")
        self.assertEqual(status, 0, output)
        self.assertEqual({job["name"] for job in json.loads(output)["jobs"] if job["simulated"]["count"]},
                         {"a.new", "b.job"})
        posted = json.dumps(daemon.config | {"jobs": {"main": job(["main.t"])}})
        self.assertIn("cannot include files", daemon.send("POST", "/v1/simulate", {"config": posted})[2])

    def test_the_example(self):
        daemon = self.start({"tables": {"t": {}}})
        status, output = daemon.run("check", "--offline", "--config", str(ROOT / "configs/teams/tablecue.yaml"))
        self.assertEqual((status, "2 jobs" in output, "warning" in output), (0, True, False), output)


if __name__ == "__main__":
    unittest.main()
