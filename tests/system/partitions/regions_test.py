"""The example's regions, rolling windows and weeks give the same tables however their month goes."""

import datetime
import hashlib
import random
import sys
import unittest

from example_case import ExampleTest
from harness import wait_until

SEED = 20260105
REGIONS = ("eu", "us")
# From a Monday: four weeks, and three days of a fifth that never becomes whole.
MONTH = [str(datetime.date(2026, 1, 5) + datetime.timedelta(days)) for days in range(31)]
WEEKS = ["2026-W02", "2026-W03", "2026-W04", "2026-W05"]
MARTS = ("region_sales", "rolling_sales", "weekly_sales")
PARTITIONS = ([f"region={region}/day={day}" for region in REGIONS for day in MONTH], MONTH, WEEKS)


def month_of_sales():
    chance = random.Random(SEED)
    return [{"id": f"{region}-{day}-{number}", "day": day, "region": region, "cents": chance.randrange(1, 10000)}
            for day in MONTH for region in REGIONS for number in range(chance.randrange(2, 6))]


def checksums_of(sales):
    """What `jobs.py fingerprint` should print for each mart, worked out without SQL."""
    def total(days, regions=REGIONS):
        return sum(sale["cents"] for sale in sales if sale["day"] in days and sale["region"] in regions)

    marts = ([f"{day}\t{region}\t{total([day], [region])}\n" for day in MONTH for region in REGIONS],
             [f"{day}\t{total(MONTH[max(at - 6, 0):at + 1])}\n" for at, day in enumerate(MONTH)],
             [f"{MONTH[at]}\t{total(MONTH[at:at + 7])}\n" for at in range(0, 7 * len(WEEKS), 7)])
    return [f"{len(lines)} rows, checksum {hashlib.sha256(''.join(lines).encode()).hexdigest()[:16]}\n"
            for lines in marts]


class Regions(ExampleTest):
    def setUp(self):
        super().setUp()
        self.sales = month_of_sales()
        self.markers = 0

    def checksums(self):
        return [self.execute(sys.executable, "jobs.py", "fingerprint", table) for table in MARTS]

    def partitions(self, job):
        return {item["partition"]: item for item in self.get(f"/v1/jobs/{job}/partitions?limit=1000")["partitions"]}

    def all_have_succeeded(self, job, names):
        wait_until(f"all of {job} has succeeded", lambda: set(names) == {
            name for name, item in self.partitions(job).items() if item["state"] == "succeeded"})

    def settle(self):
        """Returns once every load has gone through all three jobs."""
        def last_load_has_run():
            version = self.get("/v1/tables/shop.raw.sales")["version"]
            return any(run["tables"]["shop.raw.sales"]["version"] == version for run in self.runs("region_sales"))

        wait_until("the last load has run", last_load_has_run)
        self.all_have_succeeded("region_sales", PARTITIONS[0])
        wait_until("each run is announced", lambda: {run["key"] for run in self.runs("region_sales")} <= {
            commit["id"] for commit in self.get("/v1/tables/shop.mart.region_sales/commits?limit=1000")["commits"]})
        # A job reads commits in order, so one that lists this far-off day, which can never run, has read the rest.
        self.markers += 1
        year = 2100 + self.markers
        self.post("/v1/commits", {"table": "shop.mart.region_sales", "id": f"marker-{year}",
                                  "partitions": [{"region": "eu", "day": f"{year}-06-01"}]})
        for job, names in zip(MARTS[1:], PARTITIONS[1:]):
            wait_until(f"{job} has read it", lambda: any(name.startswith(str(year)) for name in self.partitions(job)))
            self.all_have_succeeded(job, names)

    def runs_caused_by(self, action):
        """Each job's new runs, as its history gives them."""
        before = [len(self.runs(job)) for job in MARTS]
        action()
        self.settle()
        return [sorted(self.history(job)[count:]) for job, count in zip(MARTS, before)]

    def test_a_clean_month_then_a_backfill_then_a_late_day(self):
        self.assertEqual(self.runs_caused_by(lambda: self.load("sales", self.sales)),
                         [[(name, 1, "table_update") for name in names] for names in PARTITIONS])
        self.assertEqual(self.checksums(), checksums_of(self.sales))

        def wipe_and_backfill():
            for table in MARTS:
                self.sql(f"DELETE FROM {table}")
            printed = self.tablecue("backfill", "region_sales", "--from", MONTH[0], "--to", MONTH[-1], "--downstream")
            self.assertEqual(self.checksums(), checksums_of(self.sales))
            self.assertEqual(printed.splitlines()[-1], "97/97: 97 succeeded")

        self.assertEqual(self.runs_caused_by(wipe_and_backfill),
                         [[(name, 2, cause) for name in names]
                          for names, cause in zip(PARTITIONS, ("backfill", "late_data", "late_data"))])

        late = {"id": "late", "day": MONTH[10], "region": "us", "cents": 777}
        self.assertEqual(self.runs_caused_by(lambda: self.load("sales", [late])),
                         [[(name, 3, "late_data") for name in names]
                          for names in ([f"region=us/day={MONTH[10]}"], MONTH[10:17], ["2026-W03"])])
        self.assertEqual(self.checksums(), checksums_of(self.sales + [late]))

    def kill_once_past(self, job, count):
        """Restarts the daemon as soon as the job has more than `count` runs."""
        wait_until(f"{job} has gone on", lambda: len(self.runs(job)) > count)
        self.restart()

    def test_a_rough_month_ends_as_a_clean_one(self):
        chance = random.Random(SEED)
        late = chance.sample([sale for sale in self.sales if sale["id"].endswith("-1")], 6)
        # One comes at a wrong price, under the wrong region and day.
        on_time = [sale for sale in self.sales if sale not in late]
        on_time.append(late[0] | {"day": MONTH[3], "region": "eu" if late[0]["region"] == "us" else "us", "cents": 1})

        # The thirds of each region's month come out of order, with rows twice, and the daemon is killed during each.
        batches = [[sale for sale in on_time if sale["region"] == region and sale["day"] in MONTH[at:at + 11]]
                   for region in REGIONS for at in range(0, len(MONTH), 11)]
        chance.shuffle(batches)
        for batch in batches:
            count = len(self.runs("region_sales"))
            self.load("sales", batch + chance.sample(batch, 3))
            self.kill_once_past("region_sales", count + 2)
        self.settle()
        for checksum, clean in zip(self.checksums(), checksums_of(self.sales)):
            self.assertNotEqual(checksum, clean)
        self.assertIn("0 new commits, 62 duplicates", self.load("sales", on_time))

        # Half of the late rows find no daemon. It is killed again while the windows are rebuilt.
        count = len(self.runs("rolling_sales"))
        self.kill()
        self.assertIn("was not told", self.load("sales", late[:3], status=1))
        self.start()
        self.load("sales", late[3:])
        self.kill_once_past("rolling_sales", count)
        self.kill_once_past("rolling_sales", count + 7)
        self.settle()
        self.assertEqual(self.checksums(), checksums_of(self.sales))

    def test_the_samples_go_as_the_guide_says(self):
        self.load_file("sales", "samples/sales.csv")
        self.all_have_succeeded("rolling_sales", MONTH[:6])
        self.says("weekly_sales", "2026-01-11")
        self.assertEqual(self.runs("weekly_sales"), [])
        self.load_file("sales", "samples/late-sales.csv")
        self.all_have_succeeded("rolling_sales", MONTH[:7])
        self.all_have_succeeded("weekly_sales", WEEKS[:1])
        printed = self.tablecue("backfill", "region_sales", "--from", MONTH[0], "--to", MONTH[6], "--downstream")
        self.assertEqual(printed.splitlines()[-1], "22/22: 22 succeeded")
        self.assertEqual(self.execute(sys.executable, "jobs.py", "show", "weekly_sales"), "2026-01-05\t34350\n")
        self.assertEqual(self.job("rolling_sales")["state"], "waiting")


if __name__ == "__main__":
    unittest.main()
