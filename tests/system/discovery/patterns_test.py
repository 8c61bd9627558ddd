"""Discovery under a local folder, templates, and mistakes in their configuration."""

import json
import shutil
import unittest

from discovery_case import EACH, POLL, DiscoveryTest, job
from local_tables import append, iceberg_metadata, write_whole

TEMPLATE = EACH["j.${each}"]


class Case(DiscoveryTest):
    def setUp(self):
        super().setUp()
        self.lake = self.folder / "lake"
        append(self.lake / "s/old", 2)

    def discover(self, jobs=EACH, top=None, **keys):
        pattern = {"under": "lake", "name": "{schema}.{table}", "every_seconds": POLL, "poll_seconds": POLL}
        self.write_config(discover=[pattern | keys], jobs=jobs, **top or {})

    def begin(self, *arguments, **keys):
        self.discover(*arguments, **keys)
        self.start()
        self.table_has("s.old", version=1)

    def create(self, path, commits=1):
        """All its commits appear at once."""
        (self.lake / path).parent.mkdir(exist_ok=True)
        append(self.folder / "draft", commits).rename(self.lake / path)


class Folders(Case):
    def test_only_the_first_listing_is_history(self):
        self.begin()
        self.create("s/new", 3)
        self.assertEqual(self.ranges("j.s.new", "s.new", 2), [(-1, 2)])
        self.kill()
        self.create("t/newer")
        self.start()
        self.assertEqual(self.ranges("j.t.newer", "t.newer", 0), [(-1, 0)])
        self.assertEqual([len(self.runs(name)) for name in self.names("jobs")], [1, 0, 1])

    def test_each_new_table_runs_once_whenever_the_daemon_is_killed(self):
        self.begin()
        for number in range(8):
            self.create(f"s/t{number}")
            if number % 2:
                self.wait("it is found", lambda: self.find("tables", f"s.t{number}"))
            self.restart()
        for name in (f"s.t{number}" for number in range(8)):
            self.wait("it has run", lambda: self.find("jobs", f"j.{name}") and self.runs(f"j.{name}"))
        self.lists_again()
        self.assertEqual(sorted(run["job"] for run in self.get("/v1/runs")["runs"]),
                         [f"j.s.t{number}" for number in range(8)])

    def test_formats_and_folders_that_are_no_tables(self):
        write_whole(self.lake / "s/ice/metadata/v1.metadata.json", json.dumps(iceberg_metadata(self.lake / "s/ice", 1)))
        write_whole(self.lake / "s/plain/a.csv", "")
        for path in ("s/_temporary", "s/.hidden", "_trash/t"):
            self.create(path)
        self.begin()
        self.table_has("s.ice", id="1@1")
        self.assertEqual(self.names("tables"), ["s.ice", "s.old"])
        for kind, expected in (("iceberg", ["s.ice"]), ("files", ["s.ice", "s.old", "s.plain"])):
            self.discover(format=kind)
            self.tablecue("reload")
            self.assertEqual(self.names("jobs"), [f"j.{name}" for name in expected])

    def test_a_table_that_goes_is_dropped_and_then_forgotten(self):
        self.begin()
        shutil.rmtree(self.lake / "s/old")
        self.assertIn("dropped", self.job_is("j.s.old", "error"))
        self.lists_again()
        self.create("s/old")
        self.assertEqual(self.ranges("j.s.old", "s.old", 0), [(-1, 0)])
        self.kill()
        self.discover(top={"retention_days": 0.00002})
        self.start()
        shutil.rmtree(self.lake / "s/old")
        self.wait("its job is gone", lambda: not self.names("jobs"))

    def test_a_missing_top_folder_fails_the_listing(self):
        self.begin()
        self.lake.rename(self.folder / "away")
        self.wait("the listing fails", lambda: self.pattern()["error"])
        self.check_says(1, "cannot be listed")
        self.assertEqual(self.names("jobs"), ["j.s.old"])
        (self.folder / "away").rename(self.lake)
        append(self.lake / "s/old")
        self.assertEqual(self.ranges("j.s.old", "s.old", 2), [(-1, 2)])

    def test_a_reload_keeps_what_is_found_and_new_globs_make_a_first_listing(self):
        self.create("t/other")
        self.begin(tables=["s.*"])
        self.discover(tables=["s.*", "t.*"])
        self.tablecue("reload")
        self.table_has("t.other", version=0)
        self.create("t/new")
        self.assertEqual(self.ranges("j.t.new", "t.new", 0), [(-1, 0)])
        self.assertEqual([run["job"] for run in self.get("/v1/runs")["runs"]], ["j.t.new"])
        self.write_config()
        self.tablecue("reload")
        self.assertEqual((self.names("jobs"), self.get("/v1/discovery")["patterns"]), ([], []))

    def test_a_job_names_a_table_that_is_yet_to_come(self):
        self.begin({"j": job("s.Later")})
        self.check_says(1, 'table "s.later" is missing')
        self.job_is("j", "error")
        self.create("s/Later")
        self.assertEqual(self.ranges("j", "s.later", 0), [(-1, 0)])

    def test_a_declared_table_and_the_first_pattern_win(self):
        append(self.folder / "own", 5)
        append(self.folder / "second/s/old", 7)
        self.create("s/own")
        self.write_config(discover=[{"under": under, "name": "{schema}.{table}"} for under in ("lake", "second")],
                          tables={"s.own": {"location": "own"}}, jobs=EACH)
        self.start()
        self.table_has("s.own", version=4)
        self.table_has("s.old", version=1)
        self.assertEqual(self.names("jobs"), ["j.s.old", "j.s.own"])

    def test_a_late_table_alerts(self):
        self.begin(expect_every_seconds=1)
        self.wait("it is late", lambda: self.alert_kinds() == ["table_late"])

    def test_simulate_knows_the_discovered_jobs(self):
        self.begin()
        self.create("s/new")
        self.ranges("j.s.new", "s.new", 0)
        self.assertEqual({name: len(runs) for name, runs in self.simulate()[0].items()}, {"j.s.new": 1, "j.s.old": 0})
        runs, _ = self.simulate(commits=[{"table": "s.old", "version": 9, "timestamp": "2026-01-01T00:00:00Z"}])
        self.assertEqual(len(runs["j.s.old"]), 1)

    def test_odd_names(self):
        self.begin()
        for name in ("two words", "$(date)", "{{job.name}}", "${env.HOME}", "OLD", "bad\udcff", "größe", "Mixed-1"):
            self.create(f"s/{name}")
        self.assertEqual(self.ranges("j.s.mixed-1", "s.mixed-1", 0), [(-1, 0)])
        self.assertEqual(self.ranges("j.s.größe", "s.größe", 0), [(-1, 0)])
        self.restart()
        self.lists_again()
        self.assertEqual(self.names("jobs"), ["j.s.größe", "j.s.mixed-1", "j.s.old"])
        self.assertEqual(self.find("tables", "s.old")["version"], 1)
        told = "\n".join(self.get("/v1/discovery")["warnings"] + self.pattern()["warnings"])
        for text in (told, self.check_says(0), self.daemon_log()):
            for name in ("two words", "$(date)", "{{job.name}}", "env.home", "has the same name", "bad"):
                self.assertIn(name, text)

    def test_a_new_table_that_gets_no_job_is_alerted_once_to_each_recipient(self):
        received = []
        hook = self.serve(lambda request: received.append(request.json) or (200, {}))
        self.create("s/other")
        self.begin({"j.${each}": EACH["j.${each}"] | {"webhook_notifications": {"on_failure": [{"url": hook.url}]}}})
        self.create("s/two words")
        self.wait("it is delivered", lambda: received)
        self.create("s/fine")
        self.ranges("j.s.fine", "s.fine", 0)
        self.restart()
        self.lists_again()
        (alert,) = self.get("/v1/alerts")["alerts"]
        self.assertEqual((alert["event"], alert["job"]), ("discovery_failed", "j.s.old"))
        self.assertIn('A new table gets no job. The table "s.two words" has no job', alert["message"])


class Templates(Case):
    def test_an_empty_list_is_warned_of(self):
        self.write_config(jobs={"j.${each}": {"for_each": [], "run": {"command": ["true"]}}})
        self.check_says(0, "makes no job, since its list is empty")

    def test_parts_lists_and_maps(self):
        def echo(items, text):
            return {"for_each": items, "run": {"command": ["echo", text]}}
        self.create("s/scratch")
        self.discover({
            "t.${each.table}": echo({"tables": "c.s.*", "exclude": "*.scratch"}, "${each.catalog}/${each.schema}"),
            "l.${each}": echo(["a", "b"], "${each}"), "l.b": {"run": {"command": ["echo", "written out"]}},
            "m.${each.id}": echo([{"id": "x", "size": 3}], "${each.size}")}, name="c.{schema}.{table}")
        self.start()
        self.wait("the first listing has made its job", lambda: self.find("jobs", "t.old"))
        for name in self.names("jobs"):
            self.tablecue("run", name)
            self.run_in(name, "succeeded")
        self.assertEqual({name: self.printed(name) for name in self.names("jobs")},
                         {"t.old": ["c/s"], "l.a": ["a"], "l.b": ["written out"], "m.x": ["3"]})

    def test_a_second_table_does_not_take_the_job_of_the_first(self):
        self.begin({"j.${each.table}": TEMPLATE})
        self.create("a/old")
        self.wait("the clash is told", lambda: self.get("/v1/discovery")["warnings"])
        self.assertEqual(self.job("j.old")["tables"], ["s.old"])
        self.restart()
        self.assertEqual(self.job("j.old")["tables"], ["s.old"])

    def test_nor_does_a_third_take_that_of_the_second(self):
        self.begin({"j.${each.table}": TEMPLATE})
        self.create("z/new")
        self.ranges("j.new", "z.new", 0)
        self.create("a/new")
        self.wait("the clash is told", lambda: self.get("/v1/discovery")["warnings"])
        self.assertEqual(self.job("j.new")["tables"], ["z.new"])

    def test_a_cycle_fails_the_listing(self):
        self.begin({"j.${each}": TEMPLATE | {"for_each": {"tables": "t.*"}, "writes": ["s.old"]},
                    "back": job("s.old") | {"writes": ["t.loop"]}})
        self.create("t/loop")
        self.wait("the listing fails", lambda: "cycle" in (self.pattern()["error"] or ""))
        append(self.lake / "s/old")
        self.restart()
        self.assertEqual(self.ranges("back", "s.old", 2), [(-1, 2)])

    def test_a_gate_that_does_not_exist_fails_the_listing(self):
        self.begin({"j.${each}": TEMPLATE | {"for_each": {"tables": "s.*"}},
                    "publish.${each}": TEMPLATE | job("${each}", passed=["j.${each}"])})
        self.create("t/unchecked")
        self.wait("the listing fails", lambda: "j.t.unchecked" in (self.pattern()["error"] or ""))
        self.assertEqual(self.names("jobs"), ["j.s.old", "publish.s.old"])

    def test_a_gate_for_each_table(self):
        gated = TEMPLATE | job("${each}", passed=["j.${each}"])
        self.begin(EACH | {"publish.${each}": gated})
        self.create("s/new")
        self.assertEqual(self.ranges("publish.s.new", "s.new", 0), [(-1, 0)])


class Mistakes(Case):
    def test_each_is_named(self):
        unity = {"kind": "unity", "url": "http://127.0.0.1:9", "token": "t"}
        keys = {"endpoint": "http://127.0.0.1:9", "access_key": "a", "secret_key": "b"}
        for config, phrase in [
            ({"discover": [{"tables": ["a.*"]}]}, "needs exactly one of catalog and under"),
            ({"discover": [{"under": "lake/*"}]}, "takes no wildcard"),
            ({"discover": [{"under": "s3://lake"}]}, "lies in none of `stores`"),
            ({"discover": [{"under": "lake", "name": "lake"}]}, "Write a {word} for each level"),
            ({"discover": [{"under": "lake", "name": "a.{t}", "tables": "b.*"}]}, "no `name` of its own can match"),
            ({"discover": [{"under": "lake"}] * 2}, "repeats an earlier one"),
            ({"discover": [{"under": "lake", "every_second": 1}]}, "every_seconds"),
            ({"catalogs": {"unity": unity}, "discover": [{"catalog": "unty"}]}, '"unity"'),
            ({"catalogs": {"uc": unity}, "discover": [{"catalog": "uc", "tables": "main.sales"}]}, "end it in .*"),
            ({"catalogs": {"uc": unity}, "tables": {"a.b": {"catalog": "uc"}}}, "needs three parts"),
            ({"catalogs": {"uc": unity | {"client_id": "a"}}}, "both client_id and client_secret"),
            ({"catalogs": {"g": {"kind": "glue", "region": "eu-west-1"}}}, "needs AWS credentials"),
            ({"stores": {"s3://b": keys | {"credentials_file": "f"}}}, "takes one credential"),
            ({"stores": {"s3://b": keys | {"external_id": "f"}}}, "external_id needs role_arn"),
            ({"stores": {"gs://b": {"instance_role": True}}}, "never guesses"),
            ({"stores": {"abfss://c@a": {"sas": "https://a.invalid/c?sig=1"}}}, "the token alone"),
            ({"tables": {"t": {"probe": "true", "location": "t"}}}, "takes the place of location"),
            ({"jobs": {"j": job("t") | {"for_each": ["a", "b"]}}, "tables": {"t": {}}}, "${each}"),
            ({"jobs": {"j.${each.size}": {"for_each": ["a"], "run": {"command": "true"}}}}, "each.size"),
            ({"jobs": {"j.${each}": TEMPLATE | {"max_retrys": 1}}}, "max_retries"),
        ]:
            with self.subTest(phrase):
                self.write_config(**config)
                self.check_says(1, phrase)

    def test_a_mistyped_bucket_is_warned_of(self):
        store = {"s3://company-lake": {"endpoint": "http://127.0.0.1:9"}}
        self.write_config(stores=store, tables={"t": {"location": "s3://compny-lake/t"}})
        self.check_says(0, "lies in none of `stores`", 'Did you mean "s3://company-lake"?')
        self.write_config(tables={"t": {"location": "s3://other/t", "poll_seconds": 5}})
        self.check_says(0, "Add its store")
        self.write_config(stores=store, tables={"t": {"location": "s3://other/t", "source": "s3"}})
        self.assertEqual(self.check(), (0, ""))


if __name__ == "__main__":
    unittest.main()
