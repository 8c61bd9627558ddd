"""The page's grid of partitions, and the backfills that start from it."""

import datetime
import unittest

from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

from daemon import job
from page_case import MARKUP, PageCase

MARKED = ".cell[aria-pressed=true]"


def cell(name):
    return f".cell[data-key='{name}']"


def row(title):
    return f".grid-row[data-key='{title}'] .cell"


class GridTest(PageCase):
    def start_job(self, partition_by, values, **keys):
        """Each of the values is in both tables, and has run."""
        spec = job(["t", "u"], trigger={"condition": "ALL_UPDATED"})
        spec["trigger"]["partition_by"] = partition_by
        daemon, page = self.start({"tables": {"t": {}, "u": {}}, "jobs": {"j": spec}, **keys})
        for table in "tu":
            daemon.commit(table, 1, partitions=values)
        daemon.wait_for_runs("j", "succeeded", len(values))
        return daemon, page

    def test_every_missing_day_is_drawn_up_to_today_whatever_odd_values_came(self):
        today = datetime.datetime.now(datetime.timezone.utc).date()
        seen = [today - datetime.timedelta(back) for back in (500, 200, 100)]
        odd = ["unknown", "9999-12-31"]
        _, page = self.start_job("day", [{"day": str(day)} for day in seen + odd])
        self.open("jobs/j")
        page.wait_for_keys(row("Others"), odd)
        self.check_on_both_screens("gaps")
        missing = page.keys(".cell[data-state=missing]")
        future = page.keys(".cell[data-state=future]")
        page.click(".pager a", "Earlier")
        page.find(cell(seen[0]))
        missing += page.keys(".cell[data-state=missing]")
        # The day may turn meanwhile.
        last = datetime.date.fromisoformat(max(missing))
        self.assertIn(last, (today, datetime.datetime.now(datetime.timezone.utc).date()))
        every = [seen[0] + datetime.timedelta(number) for number in range((last - seen[0]).days + 1)]
        self.assertEqual(sorted(missing), [str(day) for day in every if day not in seen])
        self.assertTrue(all(day > str(last) for day in future))
        page.click(".pager a", "Later")
        page.find(cell(last))

    def test_hours_are_in_the_zone_of_the_job_and_a_missing_day_has_its_row(self):
        by = {"column": "hour", "time_zone": "Asia/Kolkata"}
        _, page = self.start_job(by, [{"hour": "2024-01-01T05"}, {"hour": "2024-01-03T20"}])
        self.open("jobs/j")
        page.click(".pager a", "Newest seen")
        page.wait_for_keys(".grid-row", [f"2024-01-0{day}" for day in (1, 2, 3, 4)])
        page.wait_for_texts(row("2024-01-02") + "[data-state=missing]", [f"{hour:02}:30" for hour in range(24)])
        page.wait_for_texts(".cell[data-state=succeeded]", ["01:30", "10:30"])
        page.click(cell("2024-01-01T05"))
        page.find(".chosen", "10:30 in Asia/Kolkata")
        self.check_on_both_screens("hours")

    def test_hours_that_are_written_in_a_zone_are_shown_in_it(self):
        _, page = self.start_job({"column": "hour", "hours_in": "Asia/Kolkata"}, [{"hour": "2024-01-01T05"}])
        self.open("jobs/j?until=2024-01-01")
        page.wait_for_texts(row("2024-01-01"), [f"{hour:02}" for hour in range(24)])
        page.wait_for_texts(".cell[data-state=succeeded]", ["05"])

    def test_a_day_has_as_many_hours_as_its_clocks_gave_it(self):
        _, page = self.start_job({"column": "hour", "time_zone": "Europe/Berlin"}, [{"hour": "2024-03-31T05"}])
        self.open("jobs/j?until=2024-03-31")
        page.wait_for_texts(row("2024-03-31"), [f"{hour:02}" for hour in range(24) if hour != 2])

    def test_weeks_have_a_row_for_each_year(self):
        _, page = self.start_job({"column": "week", "period": "week"}, [{"week": "2023-W51"}, {"week": "2024-W02"}])
        self.open("jobs/j?until=2024-06-01")
        page.wait_for_texts(".cell[data-state=succeeded]", ["W02", "W51"])
        page.wait_for_keys(row("2023") + "[data-state=missing]", ["2023-W52"])
        page.find(cell("2024-W01") + "[data-state=missing]")
        page.wait_for_texts(row("2024") + ":nth-last-child(-n+2)", ["W52", "2025-W01"])
        self.check_on_both_screens("weeks")

    def test_each_value_of_a_dimension_has_rows_with_its_gaps(self):
        values = [{"region": region, "day": f"2024-01-0{day}"}
                  for region, day in [(MARKUP, 2), ("eu", 1), ("eu", 3)]]
        _, page = self.start_job(["region", "day"], values)
        self.open("jobs/j?until=2024-01-31")
        page.wait_for_texts(".grid-row strong", [MARKUP, "eu"])
        page.find(cell("region=eu/day=2024-01-02") + "[data-state=missing]")
        page.type("[name=from]", "2024-01-02")
        page.type("[name=to]", "2024-01-03")
        page.wait_for_texts(MARKED, 2 * ["02", "03"])
        self.check_on_both_screens("dimensions")
        page.type("[type=search]", "EU")
        page.wait_for_texts(".grid-row strong", ["eu"])

    def test_plain_values_are_a_list(self):
        _, page = self.start_job("region", [{"region": MARKUP}, {"region": "eu"}])
        self.open("jobs/j")
        page.wait_for_texts(".cell[data-state=succeeded]", [MARKUP, "eu"])

    def test_each_waiting_cell_says_what_it_waits_for(self):
        daemon, page = self.start_job("day", [{"day": "2024-01-01"}])
        daemon.commit("t", 2, partitions=[{"day": f"2024-01-0{day}"} for day in (2, 4, 5, 6)])
        daemon.commit("u", 2, partitions=[{"day": "2024-01-03"}])
        self.open("jobs/j?until=2024-01-31")
        for day, table in [("2024-01-02", "u"), ("2024-01-03", "t")]:
            page.click(cell(day))
            page.find(".chosen .why", f"Partition {day} waits for {table}")
        daemon.post("/v1/jobs/j/pause")
        page.find(".chosen .why", "Paused until")
        page.driver.refresh()
        page.find(".chosen .why", "Partition 2024-01-03 waits for t")
        self.check_on_both_screens("waiting_cell")

    def test_a_click_only_looks_and_a_chosen_range_is_backfilled(self):
        daemon, page = self.start_job("day", [{"day": "2024-01-30"}, {"day": "2024-02-02"}])
        self.open("jobs/j?until=2024-02-01")
        for day in ("2024-02-02", "2024-01-31"):
            page.click(cell(day))
            page.find(".chosen strong", day)
        self.assertEqual((page.keys(MARKED), page.find("[name=from]").get_property("value")), ([], ""))
        page.press(Keys.ARROW_UP, Keys.ARROW_LEFT, Keys.ARROW_LEFT)  # To the end of February, and two days back.
        self.assertEqual(page.evaluate("document.activeElement.dataset.key"), "2024-02-27")
        page.click("button", "Range from here")
        page.wait_for_keys(MARKED, ["2024-01-31"])
        ActionChains(page.driver).key_down(Keys.SHIFT).click(page.find(cell("2024-02-02"))).key_up(Keys.SHIFT).perform()
        wanted = ["2024-01-31", "2024-02-01", "2024-02-02"]
        page.wait_for_keys(MARKED, wanted)
        page.click("label", "Even if inputs are missing")
        self.act("Backfill")
        page.find("dialog[open]", "even if their inputs are missing")
        self.check_on_both_screens("backfill_question")
        self.assertEqual(len(daemon.runs("j")), 2)
        self.confirm("Backfill 3 partitions?")
        page.find(".progress", "has ended3 succeeded")
        page.wait_for_texts(cell("2024-02-02") + " sup", ["2"])
        self.assertEqual((page.keys(MARKED), page.find("[type=checkbox]").is_selected()), ([], False))
        page.click(".progress a")
        page.wait_for_texts("[data-title=Covers]", ["2024-02-02 revision 2", "2024-02-01", "2024-01-31"])

    def test_a_typed_range_marks_the_cells_that_run(self):
        daemon, page = self.start_job("hour", [{"hour": "2024-01-01T05"}])
        self.open("jobs/j?until=2024-01-03")
        self.act("Backfill")
        page.find(".toast.error", "Choose the first")
        page.type("[name=from]", "2024-01-03")
        page.type("[name=to]", "2024-01-02")
        page.find(".backfill .refusal", "reversed")
        page.type("[name=from]", "2024-01-01T22")
        wanted = ["2024-01-01T22", "2024-01-01T23"] + [f"2024-01-02T{hour:02}" for hour in range(24)]
        page.wait_for_keys(MARKED, wanted)
        self.act("Backfill")
        page.wait_for_texts(".toast.error", [])
        self.confirm("26 runs will wait for missing inputs")
        page.find(".progress", "26 queued")
        self.assertEqual(sorted(run["partition"] for run in daemon.runs("j", "queued")), wanted)

    def test_whoever_opens_a_job_sees_its_backfills_and_the_unfinished_first(self):
        daemon, page = self.start_job("day", [{"day": "2024-01-01"}])
        held = daemon.post("/v1/jobs/j/runs", {"partitions": {"from": "2024-02-01", "to": "2024-02-02"}})["id"]
        for number in range(5):
            daemon.post("/v1/jobs/j/runs", {"partitions": {"from": "2024-01-01", "to": "2024-01-01"}})
            daemon.wait_for_runs("j", "succeeded", number + 2)
        self.open("jobs/j?until=2024-02-01")
        page.find(f"header + .progress[data-key={held}]", "2 waiting for inputs2024-02-01 to 2024-02-02")
        page.click(cell("2024-02-01"))
        page.find(".chosen .why", "waiting for t, u")
        self.act("Cancel backfill")
        self.confirm("2024-02-01 to 2024-02-02 are cancelled")
        page.click("[data-key=Backfills] .pager a", "Next page")
        page.find(f".progress[data-key={held}]", "has ended2 cancelled")


if __name__ == "__main__":
    unittest.main()
