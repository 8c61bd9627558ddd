"""The daemon against the stand-in for Unity Catalog, whose tables lie on the local disk."""

import unittest

from company_network import Proxy
from discovery_case import EACH, POLL, DiscoveryTest, job
from local_tables import CATALOG_MANAGED, append, delta_commit, iceberg_metadata, write_whole
from rest_catalog import RestCatalog
from unity import Unity
from workspace import CLIENT, TOKEN, error

A, B, C, VIEW = (f"main.sales.{name}" for name in "abcv")


class Case(DiscoveryTest):
    def setUp(self):
        super().setUp()
        self.unity = Unity()
        self.catalog = {"kind": "unity", "url": self.serve(self.unity).url, "token": self.from_environment(TOKEN)}

    def create(self, *names, **fields):
        for name in names:
            self.unity.add(name, append(self.folder / name), **fields)

    def declare(self, name, **jobs):
        self.write_config(catalogs={"uc": self.catalog}, tables={name: {"catalog": "uc", "poll_seconds": POLL}},
                          jobs=jobs or {"j": job(name)}, limits={"max_read_failure_seconds": 1})

    def discover(self, jobs=EACH, **keys):
        pattern = {"catalog": "uc", "tables": ["main.sales.*"], "every_seconds": POLL, "poll_seconds": POLL}
        self.write_config(catalogs={"uc": self.catalog}, discover=[pattern | keys], jobs=jobs)

    def start_with(self, *names):
        self.start()
        for name in names:
            self.table_has(name, version=0)

    def commit_runs(self, name, version, job_name="j"):
        append(self.folder / name)
        return self.ranges(job_name, name, version)


class Tables(Case):
    def test_a_client_logs_in_once_and_again_when_its_token_is_revoked(self):
        del self.catalog["token"]
        self.catalog |= CLIENT | {"client_secret": self.from_environment(CLIENT["client_secret"]), "workspace_id": "7"}
        self.create(A)
        self.declare(A)
        self.start_with(A)
        self.assertEqual((self.commit_runs(A, 1), self.unity.logins), ([(-1, 1)], 1))
        self.unity.tokens.clear()
        self.assertEqual((self.commit_runs(A, 2), self.unity.logins), ([(-1, 1), (1, 2)], 2))
        self.assertEqual({request.headers["x-databricks-workspace-id"] for request in self.unity.requests}, {"7"})
        self.keeps_secret(CLIENT["client_secret"], "oauth-token")

    def test_a_token_file_is_read_again_and_a_wrong_token_is_not_shown(self):
        del self.catalog["token"]
        self.catalog["token_file"] = "token"
        write_whole(self.folder / "token", "dapi-wrong\n")
        self.create(A)
        self.declare(A)
        self.assertNotIn("dapi-wrong", self.check_says(1, "is forbidden", "401"))
        self.start()
        self.job_is("j", "error")
        write_whole(self.folder / "token", TOKEN + "\r\n")
        self.table_has(A, state="ok", version=0)
        self.keeps_secret("dapi-")

    def test_forbidden_dropped_and_made_again_elsewhere(self):
        self.create(A)
        self.declare(A)
        self.start_with(A)
        self.unity.forbidden.add(A)
        self.assertIn("does not have SELECT", self.job_is("j", "error"))
        self.unity.forbidden.clear()
        self.assertEqual(self.commit_runs(A, 1), [(-1, 1)])
        del self.unity.tables[A]  # Its files stay, as those of a managed table do for a while.
        self.table_has(A, state="dropped")
        self.unity.add(A, append(self.folder / "elsewhere"))
        self.assertEqual(self.ranges("j", A, 0), [(-1, 1), (-1, 0)])
        self.assertEqual(self.alert_kinds(), ["trigger_error", "trigger_recovered"] * 2)

    def test_replaced_between_two_polls(self):
        self.create(A)
        self.declare(A)
        self.start_with(A)
        self.commit_runs(A, 1)
        self.unity.add(A, append(self.folder / "elsewhere", 4))
        self.assertEqual(self.ranges("j", A, 3), [(-1, 1), (-1, 3)])

    def test_a_table_that_cannot_be_read_outside_takes_notices(self):
        self.create(A, table_type="MATERIALIZED_VIEW", capabilities=())
        self.declare(A)
        self.check_says(0, "materialized view that its catalog lets nobody outside read")
        self.start()
        self.assertIn("lets nobody outside read", self.table_has(A, readable=False)["warnings"][0])
        self.notify(A, 5)
        self.assertEqual(self.ranges("j", A, 5), [(-1, 5)])
        self.create(A, table_type="MATERIALIZED_VIEW")
        self.table_has(A, readable=True, warnings=[])

    def test_the_catalog_is_asked_through_a_proxy_whose_refusal_is_its_own(self):
        self.create(A)
        denial = (403, b"", {"X-Squid-Error": "ERR_ACCESS_DENIED 0"})
        self.catalog["proxy"] = self.serve(lambda request: denial).url
        self.declare(A)
        self.assertIn("the proxy refuses the request (HTTP 403)", self.check()[1])
        self.assertEqual(self.unity.requests, [])
        self.catalog["proxy"] = (proxy := Proxy(self)).url
        self.declare(A)
        self.start_with(A)
        self.assertEqual(self.commit_runs(A, 1), [(-1, 1)])
        self.assertTrue(proxy.has_seen(f"GET {self.catalog['url']}/api/2.1/unity-catalog/tables/{A}"))

    def test_no_proxy_without_a_proxy_is_warned_of(self):
        self.write_config(outbound={"no_proxy": "localhost"})
        self.check_says(0, "no_proxy without proxy")

    def test_max_requests_per_second_holds_back_a_listing(self):
        self.create(A)
        self.catalog["max_requests_per_second"] = 0.1
        self.discover()
        self.start()
        self.wait("it has asked", lambda: self.unity.requests)
        self.daemon.terminate()  # The next turn is ten seconds off, and a stop does not wait for it.
        self.assertEqual((self.daemon.wait(), len(self.unity.requests)), (0, 1))

    def test_other_formats_and_places_are_warned_of(self):
        self.declare(A)
        self.create(A, data_source_format="CSV")
        self.check_says(0, 'its format is "CSV"')
        self.unity.add(A, "dbfs:/user/hive/a")
        self.check_says(0, '"dbfs:"')

    def test_iceberg_at_either_path(self):
        for root in ("iceberg-rest", "iceberg"):
            with self.subTest(root):
                self.doCleanups()
                self.setUp()
                iceberg = self.unity.iceberg[root] = RestCatalog("catalogs/main")
                iceberg.tables["sales.a"] = iceberg_metadata(self.folder / A, 1)
                self.unity.add(A, self.folder / A, data_source_format="ICEBERG")
                self.declare(A)
                self.check_says(0)
                self.start()
                self.table_has(A, id="1@1")
                iceberg.tables["sales.a"] = iceberg_metadata(self.folder / A, 2)
                self.assertEqual(self.snapshots("j", A, 2), [(None, "2")])
                self.assertTrue(iceberg.requests[0].path.endswith("?warehouse=main"))

    def test_a_rate_limit_is_waited_out(self):
        self.create(A)
        self.discover()
        refusals = [(*error(429, "REQUEST_LIMIT_EXCEEDED", "Too many"), {"Retry-After": 1})] * 2
        self.unity.meddle = lambda request, answer: refusals.pop() if refusals else answer()
        self.assertEqual(self.check(), (0, ""))
        self.start_with(A)
        self.unity.meddle = lambda *_: (*error(429, "REQUEST_LIMIT_EXCEEDED", "Too many"), {"Retry-After": 3600})
        self.wait("the listing fails", lambda: "429" in (self.pattern()["error"] or ""))
        asked = len(self.unity.requests)
        self.assertEqual(self.commit_runs(A, 1, f"j.{A}"), [(-1, 1)])
        self.assertEqual(len(self.unity.requests), asked)


class CatalogManaged(Case):
    def stage(self, version, is_ratified=True):
        name = f"{version:020}.{'3a0d65cd' if is_ratified else 'ffffffff'}-4056-49b8-937b-95f9e3ee90e5.json"
        text = delta_commit(version)
        write_whole(self.folder / A / "_delta_log/_staged_commits" / name, text)
        if is_ratified:
            commit = {"version": version, "timestamp": 1767225600000, "file_name": name, "file_size": len(text),
                      "file_modification_timestamp": 1767225600000}
            self.unity.ratified[A] = version, [*self.unity.ratified[A][1], commit]

    def follow(self, properties, configure):
        self.unity.add(A, append(self.folder / A, protocol=CATALOG_MANAGED), properties=properties)
        self.unity.ratified[A] = 0, []
        configure()
        self.assertEqual(self.check(), (0, ""))
        self.start_with(A)
        self.stage(1)
        self.stage(2, is_ratified=False)
        self.assertEqual(self.ranges("j", A, 1), [(-1, 1)])
        self.kill()
        self.stage(2)
        self.stage(3)
        append(self.folder / A, 2)  # Publishes 1 and 2.
        self.unity.ratified[A] = 3, self.unity.ratified[A][1][2:]
        self.start()
        self.assertEqual(self.ranges("j", A, 3), [(-1, 1), (1, 3)])
        append(self.folder / A)
        self.unity.ratified[A] = 3, []
        self.stage(4)
        self.assertEqual(self.ranges("j", A, 4), [(-1, 1), (1, 3), (3, 4)])
        self.assertEqual([commit["version"] for commit in self.get(f"/v1/tables/{A}/commits")["commits"]],
                         [4, 3, 2, 1, 0])
        self.assertEqual(self.alert_kinds(), [])

    def test_told_by_its_properties(self):
        self.follow({"delta.feature.catalogManaged": "supported"}, lambda: self.declare(A))

    def test_told_only_by_its_log_on_a_server_with_the_preview(self):
        self.unity.has_delta_api = False
        self.follow({}, lambda: self.declare(A))

    def test_discovered(self):
        self.follow({}, lambda: self.discover({"j": job(A)}))


class Views(Case):
    def test_through_views_and_functions_as_one_entry(self):
        self.create(A, B, C)
        self.unity.add_view("main.other.inner", [A], ["main.other.f"])
        self.unity.functions["main.other.f"] = [B]
        self.unity.add_view(VIEW, ["main.other.inner"], table_type="METRIC_VIEW")
        self.discover({"j": job(VIEW, C, condition="ALL_UPDATED")})
        self.assertEqual(self.check(), (0, ""))
        self.start_with(A, B, C)
        self.assertEqual(sorted(self.job("j")["tables"]), [A, B, C])
        append(self.folder / B)
        self.wait("only c is awaited", lambda: self.job("j")["waiting_for"] == [C])
        self.assertEqual(self.commit_runs(C, 1), [(-1, 1)])
        self.assertEqual(self.runs("j")[0]["updated_tables"], [B, C])

    def test_a_new_definition(self):
        self.create(A, B)
        self.unity.add_view(VIEW, [A])
        self.declare(VIEW)
        self.start_with(A)
        self.unity.add_view(VIEW, [B])
        self.table_has(B, version=0)
        self.assertEqual(self.job("j")["tables"], [B])
        self.assertEqual(self.commit_runs(B, 1), [(-1, 1)])

    def test_changes_gather_while_it_is_dropped_or_forbidden(self):
        self.create(A)
        self.unity.add_view(VIEW, [A])
        self.declare(VIEW)
        self.start_with(A)
        del self.unity.tables[VIEW]
        self.assertIn(f"{VIEW} is dropped", self.job_is("j", "error"))
        for version in (1, 2):
            append(self.folder / A)
            self.table_has(A, version=version)
        self.restart()
        self.job_is("j", "error")
        self.unity.add_view(VIEW, [A])
        self.assertEqual(self.ranges("j", A, 2), [(-1, 2)])
        self.unity.forbidden.add(VIEW)
        self.assertIn("does not have SELECT", self.job_is("j", "error"))
        self.unity.forbidden.clear()
        self.assertEqual(self.commit_runs(A, 3), [(-1, 2), (2, 3)])
        self.assertEqual(self.alert_kinds(), ["trigger_error", "trigger_recovered"] * 2)

    def test_a_definition_that_does_not_fit_its_job(self):
        self.create(A, B)
        self.unity.add_view(VIEW, [A, B])
        self.declare(VIEW, j=job(VIEW, command=["echo", f"{{{{job.trigger.table_update.`{A}`.version}}}}"]))
        self.start_with(A, B)
        self.unity.add_view(VIEW, [B])
        self.assertIn("does not fit", self.job_is("j", "error"))
        self.check_says(1, A)
        self.restart()
        self.assertIn("does not fit", self.job_is("j", "error"))
        self.unity.add_view(VIEW, [A])
        self.assertEqual(self.commit_runs(A, 1), [(-1, 1)])

    def test_one_that_is_made_after_the_start(self):
        self.create(A)
        self.declare(VIEW)
        self.start()
        self.job_is("j", "error")
        self.unity.add_view(VIEW, [A])
        self.table_has(A, version=0)
        self.assertEqual(self.commit_runs(A, 1), [(-1, 1)])

    def test_a_table_that_becomes_a_view(self):
        self.create(A, VIEW)
        self.declare(VIEW)
        self.start_with(VIEW)
        self.unity.add_view(VIEW, [A])
        self.table_has(A, version=0)
        self.assertEqual(self.commit_runs(A, 1), [(-1, 1)])

    def test_views_that_read_each_other(self):
        self.unity.add_view(VIEW, [A])
        self.unity.add_view(A, [VIEW])
        self.declare(VIEW)
        self.check_says(1, VIEW)


class Listings(Case):
    def test_pages_globs_and_requests(self):
        self.create(A, B, C, "main.sales.tmp_1", "main.other.a", "second.sales.a")
        self.unity.add_view(VIEW, [A])
        self.unity.page_size, self.unity.has_empty_pages = 2, True
        self.discover(exclude=["*.TMP_*"])
        self.start_with(A, B, C)
        self.assertEqual(self.names("jobs"), [f"j.{name}" for name in (A, B, C)])
        self.assertEqual(self.commit_runs(A, 1, f"j.{A}"), [(-1, 1)])
        self.assertEqual([request.path for request in self.unity.requests
                          if "/tables/" in request.path or "=other" in request.path or "=second" in request.path], [])

    def test_a_table_comes_goes_and_comes_elsewhere(self):
        self.discover()
        self.check_says(0, "has no table that matches")
        self.start()
        self.lists_again()  # What the first listing finds is history.
        self.unity.add(A, append(self.folder / A, 2))
        self.assertEqual(self.ranges(f"j.{A}", A, 1), [(-1, 1)])
        del self.unity.tables[A]
        self.assertIn("dropped", self.job_is(f"j.{A}", "error"))
        self.unity.add(A, append(self.folder / "elsewhere"))
        self.assertEqual(self.ranges(f"j.{A}", A, 0), [(-1, 1), (-1, 0)])

    def test_an_outage_drops_nothing_and_a_restart_needs_no_catalog(self):
        self.create(A)
        self.discover()
        self.start_with(A)
        self.unity.meddle = lambda request, answer: (500, {}) if "/tables" in request.path else answer()
        self.wait("the listing fails", lambda: "500" in (self.pattern()["error"] or ""))
        self.assertIn("\ntablecue_discovery_failing 1\n", self.execute("curl", "-s", self.url + "/metrics"))
        self.create(B)
        self.unity.meddle = lambda *_: None
        self.restart()
        self.assertEqual(self.commit_runs(A, 1, f"j.{A}"), [(-1, 1)])
        self.unity.meddle = lambda request, answer: answer()
        self.assertEqual(self.ranges(f"j.{B}", B, 0), [(-1, 0)])
        self.assertEqual(self.alert_kinds(), [])

    def test_a_first_start_without_the_catalog(self):
        self.create(A, B)
        self.unity.add_view(VIEW, [B])
        self.discover(EACH | {"j": job(VIEW)})
        self.unity.meddle = lambda *_: None
        self.check_says(0, "cannot be listed")
        self.start()
        self.unity.meddle = lambda request, answer: answer()
        self.table_has(A, version=0)
        self.table_has(B, version=0)
        self.assertEqual(self.commit_runs(A, 1, f"j.{A}"), [(-1, 1)])
        self.assertEqual(self.commit_runs(B, 1), [(-1, 1)])

    def test_check_fails_for_a_refused_listing_and_for_a_table_that_a_job_names(self):
        self.create(A)
        self.unity.add(B, self.folder / "nothing")
        self.discover()
        self.check_says(0, f'table "{B}" is missing')
        self.discover({"j": job(C)})
        self.check_says(1, f'table "{C}" is missing')
        self.unity.tokens.clear()
        self.check_says(1, "cannot be listed", "401")

    def test_a_table_that_becomes_visible_runs_from_its_first_commit(self):
        self.create(A, B)
        self.unity.forbidden.add(B)
        self.discover()
        self.start_with(A)
        self.unity.forbidden.clear()
        self.assertEqual(self.ranges(f"j.{B}", B, 0), [(-1, 0)])

    def test_a_listing_that_does_not_advance(self):
        self.discover()
        self.unity.meddle = lambda *_: (200, {"next_page_token": "again"})
        self.check_says(0, "does not advance")

    def test_a_reply_that_is_no_listing_drops_nothing(self):
        self.create(A)
        self.discover()
        self.start_with(A)
        for reply in (b"<html>Sign in</html>", {"error_code": "TEMPORARILY_UNAVAILABLE", "message": "Later"}):
            self.unity.meddle = lambda *_: (200, reply)
            self.wait("the listing fails", lambda: self.pattern()["error"])
            self.unity.meddle = lambda request, answer: answer()
            self.wait("the listing works", lambda: not self.pattern()["error"])
        self.assertEqual(self.alert_kinds(), [])

    def test_listings_that_fail_for_long_are_alerted_once_in_an_outage(self):
        self.create(A)
        self.write_config(catalogs={"uc": self.catalog}, jobs=EACH, limits={"max_read_failure_seconds": 3 * POLL},
                          discover=[{"catalog": "uc", "every_seconds": POLL}])
        self.start_with(A)
        for outages in (1, 2):
            self.unity.meddle = lambda *_: (200, b"<html>Sign in</html>")
            self.wait("it alerts", lambda: len(self.alert_kinds()) >= outages)
            tried = len(self.unity.requests)
            self.wait("it has tried again", lambda: len(self.unity.requests) > tried + 2)
            self.unity.meddle = lambda request, answer: answer()
            self.wait("the listing works", lambda: not self.pattern()["error"])
            self.assertEqual(self.alert_kinds(), ["discovery_failed"] * outages)
        alert = self.get("/v1/alerts")["alerts"][0]
        self.assertEqual(alert["job"], f"j.{A}")
        self.assertIn('Those of "uc" cannot be listed', alert["message"])


if __name__ == "__main__":
    unittest.main()
