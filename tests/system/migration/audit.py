"""Judges an upgrade by what commands and targets received. Each `faults` function yields a sentence for each fault."""

import collections

from mixed_load import HOURS


def grouped(receipts, field):
    groups = collections.defaultdict(list)
    for receipt in receipts:
        groups[receipt.run[field]].append(receipt)
    return groups


def faults_of_run(key, receipts, reported):
    attempts = grouped(receipts, "attempt")
    tokens = {receipt.idempotency_key for receipt in receipts}
    if tokens != {None} and len(tokens) < len(attempts):
        yield f"two attempts of {key} share an Idempotency-Key"
    if sorted(attempts) != list(range(1, len(attempts) + 1)):
        yield f"{key} made only the attempts {sorted(attempts)}"
    if any(receipt.run["tables"] != receipts[0].run["tables"] for receipt in receipts):
        yield f"{key} changed its ranges"
    for attempt, starts in attempts.items():
        if starts[0].exit_code is not None and len(starts) > 1:
            yield f"attempt {attempt} of {key} started {len(starts)} times"
        if len({(start.idempotency_key, start.body) for start in starts}) > 1:
            yield f"attempt {attempt} of {key} was sent with different keys or bodies"
        if starts[0].succeeded and attempt < max(attempts):
            yield f"{key} was tried again after it had succeeded"
    last = attempts[max(attempts)][0]
    outcome = ("succeeded" if last.succeeded else "failed", last.exit_code)
    if not reported or reported["state"] != "cancelled" and (reported["state"], reported["exit_code"]) != outcome:
        yield f"{key} ended as {outcome}, but the daemon has {reported}"


def faults_of_ranges(job, table, runs, commits):
    reached = -1
    ranges = [run["tables"][table] for run in runs]
    for after, through in sorted((each["from_version"], each["version"]) for each in ranges):
        if after != reached:
            yield f"{job} reached version {reached} of {table}, and went on after {after}"
        reached = through
    if reached != max(commit["version"] for commit in commits):
        yield f"{job} reached only version {reached} of {table}"


def faults_of_partitions(job, table, runs, commits):
    for commit in commits:
        days = {partition["day"] for partition in commit["partitions"]}
        if days - {run["partition"] for run in runs if run["tables"][table]["version"] >= commit["version"]}:
            yield f"{job} never ran for {commit}"


def faults_of_chain(upstream, downstream, announced):
    """`announced` has the ids of the commits between the two, oldest first."""
    if sorted(announced) != sorted(run["key"] for run in upstream):
        yield "the announced commits are not the upstream runs, once each"
    for run in upstream:
        since = announced[announced.index(run["key"]):] if run["key"] in announced else []
        if not any(later["partition"] == run["partition"] and later["tables"]["sums"]["id"] in since
                   for later in downstream):
            yield f"no downstream run followed {run['key']}"


def faults(load, reported_runs, announced):
    receipts = load.receipts()
    reported = {run["key"]: run for run in reported_runs}
    by_key = grouped(receipts, "key")
    for key, of_run in by_key.items():
        yield from faults_of_run(key, of_run, reported.get(key))
    for key in reported.keys() - by_key.keys():
        yield f"{key} reached no command or target: {reported[key]}"

    def succeeded(job):
        return [of_run[0].run for of_run in by_key.values()
                if of_run[0].run["job"] == job and any(receipt.succeeded for receipt in of_run)]

    # Those left out are judged below, or never succeed.
    for job in load.jobs.keys() - {"report", "history", "long_retry", "ends_meanwhile", "fails_later"}:
        trigger = load.triggers[job]
        judge = faults_of_partitions if "partition_by" in trigger else faults_of_ranges
        for table in trigger["table_names"]:
            yield from judge(job, table, succeeded(job), [each for each in load.acknowledged if each["table"] == table])
    yield from faults_of_chain(succeeded("daily"), succeeded("report"), announced)
    if sorted(run["partition"] for run in succeeded("history")) != HOURS:
        yield "the backfill did not run each hour once"
