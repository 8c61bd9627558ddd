"""The deltalake library writes a table to MinIO. Run it through scripts/live-test."""

import pyarrow
from deltalake import DeltaTable, write_deltalake

from lake import ENDPOINT, REGION, WRITER_KEY, WRITER_SECRET, Lake, expect, open_lake

LOCATION = "s3://lake/sales/daily orders"  # The space tries the signature's encoding.
OPTIONS = {"AWS_ENDPOINT_URL": ENDPOINT, "AWS_REGION": REGION, "AWS_ALLOW_HTTP": "true",
           "AWS_ACCESS_KEY_ID": WRITER_KEY, "AWS_SECRET_ACCESS_KEY": WRITER_SECRET,
           "AWS_EC2_METADATA_DISABLED": "true"}


def append(day: str = "2026-01-01") -> None:
    rows = pyarrow.table({"day": [day], "amount": [1]})
    write_deltalake(LOCATION, rows, mode="append", partition_by=["day"], storage_options=OPTIONS)


def ranges_at(lake: Lake, version: int) -> list[tuple[object, object]]:
    lake.wait_for_commit(lambda commit: bool(commit["version"] == version))
    return lake.ranges("from_version", "version")


def test(lake: Lake) -> None:
    lake.configure({"location": LOCATION}, {})
    status, errors = lake.check()
    expect("check names the missing table", (status, 'table "t" is missing' in errors), (1, True))
    lake.start_daemon()
    lake.wait_for_job("error")

    append()
    expected = [(-1, 0)]
    expect("the first write starts a run", ranges_at(lake, 0), expected)
    expect("check passes", lake.check(), (0, ""))
    append()
    expected.append((0, 1))
    expect("an append starts a run", ranges_at(lake, 1), expected)
    DeltaTable(LOCATION, storage_options=OPTIONS).optimize.compact()
    expect("OPTIMIZE starts none", ranges_at(lake, 2), expected)
    append("2026-01-02")
    expected.append((1, 3))
    expect("the next range has no gap", ranges_at(lake, 3), expected)
    key = lake.call("/v1/runs?job=j")["runs"][0]["key"]
    partitions = [commit["partitions"] for commit in lake.call(f"/v1/runs/{key}/commits")["commits"]]
    expect("partitions come from the log", partitions, [[], [{"day": "2026-01-02"}]])

    lake.mc("rm", "--recursive", "--force", "live/lake/sales/")
    expect("a drop marks the job", "is dropped" in lake.wait_for_job("error"), True)
    append()
    lake.wait_for_job("idle")
    expected.append((-1, 0))
    expect("a table that is made again starts afresh", ranges_at(lake, 0), expected)

    lake.set_polling(0.5)
    lake.is_cut_off = True
    for version in (1, 2):
        append()
        expected.append((version - 1, version))
        expect("the poller finds a commit whose event is lost", ranges_at(lake, version), expected)
    lake.reconnect()
    append()
    expected.append((2, 3))
    expect("no run doubles once the webhook is back", ranges_at(lake, 3), expected)

    with lake.without_access(lake.give_access):
        append()
        append()
    expected.append((3, 5))
    expect("access that is given back releases what gathered", ranges_at(lake, 5), expected)
    lake.expect_each_run_started_once()


if __name__ == "__main__":
    with open_lake() as opened:
        test(opened)
