"""What discovered tables cost the daemon, their catalog and their store. Run it through scripts/bench-discovery.

The catalog and the store are stand-ins in this process, and all tables are model-written.
"""

import collections
import http.server
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any, Callable

INTERVAL_SECONDS = 30  # Between polls, and between listings.
TABLES_IN_A_SCHEMA = 1000
PAGE_SIZE = 50  # The most that the open-source server's description allows.
FIRST_COMMIT = "".join(json.dumps(action) + "\n" for action in (
    {"protocol": {"minReaderVersion": 1}}, {"metaData": {"id": "a", "partitionColumns": []}},
    {"add": {"path": "0", "partitionValues": {}, "dataChange": True}}))


class Cloud(http.server.ThreadingHTTPServer):
    """Unity Catalog and S3 at one address."""

    request_queue_size = 256

    def __init__(self, tables: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tables = tables
        self.requests: collections.Counter[str] = collections.Counter()
        self.listed_at = 0.0  # When the last page was served.

    def answer(self, path: str, query: dict[str, str]) -> tuple[str, str | None]:
        """The kind of the request, and the reply's body if there is such a thing."""
        if path.startswith("/lake/"):
            return "store", self._from_store(path, query)
        if path.endswith("/temporary-table-credentials"):
            keys = {"access_key_id": "a" * 20, "secret_access_key": "s" * 40, "session_token": "t" * 1000}
            return "credential", json.dumps({"aws_temp_credentials": keys,
                                             "expiration_time": int(time.time() + 3600) * 1000})
        return "catalog", json.dumps(self._from_catalog(path.rpartition("/")[2], query))

    @staticmethod
    def _from_store(path: str, query: dict[str, str]) -> str | None:
        if "prefix" not in query:
            return FIRST_COMMIT if path.endswith(f"{0:020}.json") else None
        key = f"{query['prefix'].partition('/')[0]}/_delta_log/{0:020}.json"
        item = (f"<Contents><Key>{key}</Key><Size>{len(FIRST_COMMIT)}</Size><ETag>1</ETag>"
                "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>")
        is_listed = key.startswith(query["prefix"]) and key > query.get("start-after", "")
        return f"<ListBucketResult><IsTruncated>false</IsTruncated>{item if is_listed else ''}</ListBucketResult>"

    def _from_catalog(self, kind: str, query: dict[str, str]) -> dict[str, Any]:
        if kind == "catalogs":
            return {kind: [{"name": "main"}]}
        if kind == "schemas":
            return {kind: [{"name": f"s{first}"} for first in range(0, self.tables, TABLES_IN_A_SCHEMA)]}
        first = int(query["schema_name"][1:])
        start, end = int(query.get("page_token", first)), min(first + TABLES_IN_A_SCHEMA, self.tables)
        self.listed_at = time.monotonic()
        return {"next_page_token": str(start + PAGE_SIZE) if start + PAGE_SIZE < end else None, kind: [
            {"name": f"t{number}", "table_id": str(number), "table_type": "MANAGED", "data_source_format": "DELTA",
             "storage_location": f"s3://lake/{number}"} for number in range(start, min(start + PAGE_SIZE, end))]}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # One packet for a reply.
    server: Cloud

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.partition("?")
        kind, body = self.server.answer(path, dict(urllib.parse.parse_qsl(query)))
        self.server.requests[kind] += 1
        self.send_response(200 if body else 404)
        body = body or "<Error><Code>NoSuchKey</Code></Error>"
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    do_POST = do_GET

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


def wait_until(condition: Callable[[], object], pause: float) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("the daemon did not get there in five minutes")
        time.sleep(pause)


def configuration(url: str) -> dict[str, Any]:
    return {"listen": "127.0.0.1:0", "catalogs": {"uc": {"kind": "unity", "url": url, "token": "t"}},
            "stores": {"s3://lake": {"endpoint": url}},
            "discover": [{"catalog": "uc", "tables": ["main.*"], "every_seconds": INTERVAL_SECONDS,
                          "poll_seconds": INTERVAL_SECONDS}],
            "jobs": {"j.${each}": {"for_each": {"tables": "main.*"}, "run": {"command": ["true"]},
                                   "trigger": {"table_update": {"table_names": ["${each}"]}}}}}


def measure(cloud: Cloud, pid: int, url: str, started: float) -> dict[str, str]:
    def get(path: str) -> Any:
        with urllib.request.urlopen(url + path) as reply:
            return json.load(reply)

    def cpu_seconds() -> float:
        return time.clock_gettime((~pid << 3) | 2)  # The id of another process's CPU clock on Linux.

    def mib(key: str) -> str:
        kib = re.findall(key + r":\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
        return f"{int(kib) / 1024:.0f}"

    def versions() -> list[object]:
        pages = [get("/v1/tables?limit=1000")]
        while token := pages[-1]["next_page_token"]:
            pages.append(get("/v1/tables?limit=1000&page_token=" + urllib.parse.quote(token)))
        return [table["version"] for page in pages for table in page["tables"]]

    wait_until(lambda: cloud.requests["credential"] >= cloud.tables and versions() == [0] * cloud.tables, 0.2)
    figures = {"From the start until every table is read":
               f"{time.monotonic() - started:.1f} s, {cpu_seconds():.1f} CPU s"}

    # A window of one interval, which holds one listing and one poll of each table.
    wait_until(lambda: time.monotonic() - cloud.listed_at < 0.5, 0.1)
    time.sleep(INTERVAL_SECONDS / 2)
    before, cpu = cloud.requests.copy(), cpu_seconds()
    time.sleep(INTERVAL_SECONDS)
    requests, cpu = cloud.requests - before, cpu_seconds() - cpu
    figures |= {"Requests to the catalog in an interval": f"{requests['catalog'] + requests['credential']:,}",
                "Requests to the store in an interval": f"{requests['store']:,}",
                "CPU in an interval": f"{cpu:.2f} s, {cpu / INTERVAL_SECONDS:.1%} of a core",
                "Memory at rest": f"{mib('VmRSS')} MiB"}

    cloud.tables += 1
    listed_at = cloud.listed_at
    wait_until(lambda: cloud.listed_at != listed_at, 0.005)
    began, cpu = time.monotonic(), cpu_seconds()
    wait_until(lambda: get("/v1/runs")["runs"], 0.02)
    return figures | {"A new table: from its listing's start to its run":
                      f"{time.monotonic() - began:.2f} s, {cpu_seconds() - cpu:.2f} CPU s",
                      "Memory at the peak": f"{mib('VmHWM')} MiB"}


def run(tables: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder, Cloud(tables) as cloud:
        threading.Thread(target=cloud.serve_forever, daemon=True).start()
        Path(folder, "tablecue.yaml").write_text(json.dumps(configuration(cloud.url)))
        log, started = Path(folder, "daemon.log"), time.monotonic()
        with log.open("w") as output, subprocess.Popen([sys.argv[1], "serve"], cwd=folder, stderr=output) as daemon:
            try:
                wait_until(lambda: "listening on" in log.read_text() or daemon.poll() is not None, 0.01)
                if not (urls := re.findall(r"listening on (\S+)", log.read_text())):
                    sys.exit(log.read_text())
                return measure(cloud, daemon.pid, urls[0], started)
            finally:
                daemon.terminate()
                cloud.shutdown()


if __name__ == "__main__":
    small, large = run(1000), run(10_000)
    print("| | 1,000 tables | 10,000 tables |\n| --- | --- | --- |")
    for row in small:
        print(f"| {row} | {small[row]} | {large[row]} |")
