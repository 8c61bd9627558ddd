"""Random cron expressions tick when croniter says that they do."""

import datetime
import itertools
import random
import re
import unittest
import zoneinfo

import croniter
from schedule_case import ScheduleTest

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
WEEKDAYS = "sun mon tue wed thu fri sat".split()
SHORTCUTS = ["@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"]


def field(chance, low, high, names=(), stars=0.3):
    def spell(value):
        if value - low < len(names) and chance.random() < 0.4:
            return chance.choice((str.lower, str.upper, str.title))(names[value - low])
        return str(value)

    def item():
        first, last = sorted(chance.sample(range(low, high + 1), 2))
        step = chance.randint(2, max(3, (high - low) // 2))
        return chance.choice((spell(first), spell(last), f"{spell(first)}-{spell(last)}",
                              f"{spell(first)}-{spell(last)}/{step}", f"*/{step}"))

    return "*" if chance.random() < stars else ",".join(item() for _ in range(chance.choice((1, 1, 2, 3))))


def days(chance, stars):
    return f"{field(chance, 1, 31, (), stars)} {field(chance, 1, 12, MONTHS, stars)} " + field(
        chance, 0, 7, WEEKDAYS, stars)


def ticks_of(expression, zone, since, until):
    """Croniter counts in local time, which needs no zone where the clocks never change."""
    zone = zoneinfo.ZoneInfo(zone)
    since, until = (datetime.datetime.fromisoformat(end).astimezone(zone).replace(tzinfo=None)
                    for end in (since, until))
    ticks = croniter.croniter(expression, since).all_next(datetime.datetime)
    return [f"{tick.replace(tzinfo=zone).astimezone(datetime.timezone.utc):%FT%TZ}"
            for tick in itertools.takewhile(lambda tick: tick <= until, ticks)]


def never_ticks(expression):
    try:
        croniter.croniter(expression, datetime.datetime(2026, 1, 1), max_years_between_matches=9).get_next()
    except croniter.CroniterBadDateError:
        return True
    return False


def misleads_croniter(expression):
    written = expression.split()
    if len(written) == 1:
        return False
    _, _, month_days, _, weekdays = croniter.croniter.expand(expression)[0]
    # It takes a field that names every day for a *, and so drops crontab(5)'s rule that either field of days ticks.
    if "*" not in (written[2], written[4]) and ["*"] in (month_days, weekdays):
        return True
    # On its way to a 31 February it passes over 1 March.
    return {1, 31} <= set(month_days) and 30 not in month_days


class Cron(ScheduleTest):
    def schedule(self, expressions, zone="UTC"):
        self.write_config(jobs={text: {"trigger": {"schedule": {"cron": text, "time_zone": zone}},
                                       "run": {"command": "true"}} for text in expressions})

    def compare(self, draw, shortcuts, since, until):
        for zone in ("UTC", "Asia/Kathmandu"):
            chance = random.Random(zone)
            expressions = shortcuts + [text for text in (draw(chance) for _ in range(100))
                                       if not (misleads_croniter(text) or never_ticks(text))]
            self.schedule(expressions, zone)
            runs, _ = self.simulate("--since", since, "--until", until)
            for text in expressions:
                with self.subTest(text, zone=zone):
                    self.assertEqual([run["scheduled_at"] for run in runs[text]], ticks_of(text, zone, since, until))
            self.assertGreater(sum(map(len, runs.values())), 4000)
            self.assertGreater(sum(map(bool, runs.values())), 60)

    def test_minutes_and_hours_over_a_new_year(self):
        self.compare(lambda chance: f"{field(chance, 0, 59, (), 0.02)} {field(chance, 0, 23, (), 0.1)} "
                                    + days(chance, 0.85),
                     ["@hourly"], "2026-12-31T12:00:00Z", "2027-01-01T12:00:00Z")

    def test_days_and_months_over_a_leap_year(self):
        self.compare(lambda chance: f"{chance.randrange(60)} {chance.randrange(24)} {days(chance, 0.3)}",
                     SHORTCUTS, "2027-12-25T00:00:00Z", "2029-01-05T00:00:00Z")

    def test_just_those_that_never_tick_are_refused(self):
        # No day of the week: croniter finds no tick for "0 0 31 2 MON", which crontab(5) runs on February's Mondays.
        expressions = [f"0 0 {day} {month} *" for day in ("29", "30", "31", "30-31", "29,31")
                       for month in ("2", "FEB,apr", "4-6/2", "9,11", "2-11/9", "2,3")]
        self.schedule(expressions)
        status, said = self.check()
        refused = [text for text in expressions if re.search(rf'"{re.escape(text)}".*never', said)]
        self.assertEqual((status, refused), (1, list(filter(never_ticks, expressions))))
        self.assertEqual(len(refused), 7)

    def test_what_misleads_croniter_ticks_as_crontab_says(self):
        expected = {"0 0 31 2 MON": ["02-28"], "0 0 1,31 * *": ["03-01"], "0 0 15 * 0-6": ["02-28", "02-29", "03-01"]}
        self.schedule(expected)
        runs, _ = self.simulate("--since", "2028-02-27", "--until", "2028-03-01")
        self.assertEqual({text: [run["scheduled_at"][5:10] for run in runs[text]] for text in runs}, expected)


if __name__ == "__main__":
    unittest.main()
