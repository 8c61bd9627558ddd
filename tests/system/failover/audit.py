"""Judges the promises from the outside: what commands and targets received, against what senders were told."""

import dataclasses
import datetime
import itertools

CLOCK_SLACK_SECONDS = 0.002  # The daemon's times are whole milliseconds in a document.


@dataclasses.dataclass
class Receipt:
    """One start of a command, or one request to the target."""

    document: dict
    began: float
    ended: float  # Matters only in a pool.
    is_command: bool = False


@dataclasses.dataclass
class Evidence:
    config: dict
    receipts: list
    acknowledged: dict  # By table and version: when it was first sent.
    refusals: list = dataclasses.field(default_factory=list)
    forgotten_events: int = 0  # Acknowledged, and later accepted as new.
    ticks_due_until: float = 0


def seconds_of(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def audit(evidence):
    """One sentence for each broken promise."""
    findings = list(evidence.refusals)
    if evidence.forgotten_events:
        findings.append(f"lost: {evidence.forgotten_events} acknowledged events were accepted again")
    runs = {}
    for receipt in sorted(evidence.receipts, key=lambda receipt: receipt.began):
        first = runs.setdefault(receipt.document["key"], receipt)
        # A request may come again, but only as it was.
        if first is not receipt and (receipt.is_command or receipt.document != first.document):
            findings.append(f"twice: {receipt.document['key']} of {receipt.document['job']} was started again")
    jobs = evidence.config["jobs"]
    for name, job in jobs.items():
        own = [run for run in runs.values() if run.document["job"] == name]
        by_shard = "partition_by" in job["trigger"].get("table_update", {})
        check = check_windows if "schedule" in job["trigger"] else check_shards if by_shard else check_ranges
        findings += [f"{finding} in {name}" for finding in check(job["trigger"], own, evidence)]
    for name, pool in evidence.config["pools"].items():
        findings += check_pool(pool["slots"], [
            run for run in runs.values() if jobs[run.document["job"]].get("pool") == name])
    return findings


def check_joins(spans):
    for (_, end), (start, _) in itertools.pairwise(sorted(spans)):
        if start != end:
            yield f"{'gap' if start > end else 'twice'}: one run ends at {end} and the next starts at {start}"


def check_ranges(trigger, runs, evidence):
    quiet = trigger["table_update"].get("wait_after_last_change_seconds", 0)
    for table in trigger["table_update"]["table_names"]:
        sent = evidence.acknowledged[table]
        ranges = [(run.document["tables"][table], run) for run in runs if table in run.document["updated_tables"]]
        spans = [(-1, -1)] + [(it["from_version"], it["version"]) for it, _ in ranges]
        yield from check_joins(spans)
        if (reached := max(end for _, end in spans)) != max(sent):
            yield f"lost: {table} was acknowledged up to {max(sent)}, and run up to {reached}"
        for it, run in ranges:
            if (waited := run.began - sent.get(it["version"], 0)) < quiet - CLOCK_SLACK_SECONDS:
                yield f"early: version {it['version']} of {table} ran after {waited:.3f} s"


def check_shards(trigger, runs, evidence):
    table, = trigger["table_update"]["table_names"]
    shards = [run.document["partition"] for run in runs]
    if missing := {f"s{number}" for number in evidence.acknowledged[table]} - set(shards):
        yield f"lost: {len(missing)} shards never ran, such as {min(missing)}"
    if len(shards) > len(set(shards)):
        yield f"twice: {len(shards)} runs for {len(set(shards))} shards"


def check_windows(_, runs, evidence):
    spans = [(seconds_of(run.document["window"]["start"]), seconds_of(run.document["window"]["end"])) for run in runs]
    yield from check_joins(spans)
    if max((end for _, end in spans), default=0) < evidence.ticks_due_until:
        yield "gap: the last ticks never ran"
    for (_, end), run in zip(spans, runs):
        if run.began < end - CLOCK_SLACK_SECONDS:
            yield f"early: a tick ran {end - run.began:.3f} s before its time"


def check_pool(slots, runs):
    in_use = 0
    for at, change in sorted([(run.began, 1) for run in runs] + [(run.ended, -1) for run in runs]):
        in_use += change
        if change > 0 and in_use > slots:
            yield f"pool: {in_use} runs at once in {slots} slots, at {at:.3f}"
