"""A stand-in for Unity Catalog, after the open-source server's API descriptions and databricks-sdk.

tests/system/cloud/unity_clients_test.py holds it to clients that are not ours.
"""

import pathlib
import urllib.parse
import uuid

from workspace import Workspace, error

API = "/api/2.1/unity-catalog/"
CREDENTIALS = "/temporary-table-credentials"
READABLE = "HAS_DIRECT_EXTERNAL_ENGINE_READ_SUPPORT"


def dependencies(tables, functions=()):
    return {"dependencies": [{"table": {"table_full_name": name}} for name in tables]
            + [{"function": {"function_full_name": name}} for name in functions]}


def dashed(value):
    """The Delta API has - in its keys where the preview before it has _."""
    if isinstance(value, list):
        return [dashed(item) for item in value]
    return {key.replace("_", "-"): dashed(item) for key, item in value.items()} if isinstance(value, dict) else value


class Unity(Workspace):
    """It serves the workspace's logins and jobs too."""

    def __init__(self):
        super().__init__()
        self.tables = {}  # By full name.
        self.functions = {}  # A full name to the tables that the function reads.
        self.forbidden = set()
        self.ratified = {}  # A full name to the latest version and the commits that are not published.
        self.has_delta_api = True
        self.page_size = 50
        self.has_empty_pages = False
        self.vend = lambda table: {}
        self.vends_at = {"2.0", "2.1"}  # databricks-sdk asks at the first, and the open-source server has the second.
        self.iceberg = {}  # A path under the API to what answers the requests below it.
        self._by_id = {}

    def add(self, name, location=None, table_type="MANAGED", capabilities=(READABLE,), **fields):
        catalog, schema, table = name.split(".")
        if location:
            address = location.as_uri() if isinstance(location, pathlib.Path) else location
            fields = {"storage_location": address, "data_source_format": "DELTA"} | fields
        info = {"name": table, "catalog_name": catalog, "schema_name": schema, "full_name": name,
                "table_type": table_type, "table_id": str(uuid.uuid4()), "columns": [], "properties": {},
                "created_at": 1, "updated_at": 1, "securable_kind_manifest": {"capabilities": list(capabilities)}}
        self._by_id[info["table_id"]] = name
        self.tables[name] = info | fields

    def add_view(self, name, tables, functions=(), table_type="VIEW"):
        self.add(name, None, table_type, (), view_dependencies=dependencies(tables, functions))

    def _answer(self, request):
        path, _, query = request.path.partition("?")
        if path.endswith(CREDENTIALS) and path.split("/")[2] not in self.vends_at:
            return error(404, "ENDPOINT_NOT_FOUND", f"No API found for {path}")
        path = path.replace("/api/2.0/unity-catalog" + CREDENTIALS, API[:-1] + CREDENTIALS)
        if not path.startswith(API) or request.headers.get("authorization", "")[len("Bearer "):] not in self.tokens:
            return super()._answer(request)
        arguments = dict(urllib.parse.parse_qsl(query))
        match request.method, [urllib.parse.unquote(part) for part in path.removeprefix(API).split("/")]:
            case "GET", ["catalogs" | "schemas" | "tables" as kind]:
                return self._list(kind, arguments)
            case "GET", ["tables", name]:
                return self._with_table(name, lambda table: self._shown(table, arguments))
            case "GET", ["functions", name] if name in self.functions:
                return 200, {"full_name": name, "routine_dependencies": dependencies(self.functions[name])}
            case "POST", ["temporary-table-credentials"] if request.json["operation"] == "READ":
                return self._with_id(request.json["table_id"],
                                     lambda table: {"url": table["storage_location"]} | self.vend(table))
            case "POST", ["temporary-table-credentials"]:
                return error(403, "PERMISSION_DENIED", "User does not have MODIFY on the table.")
            case "GET", ["delta", "v1", "catalogs", catalog, "schemas", schema, "tables", name] if self.has_delta_api:
                return self._with_table(f"{catalog}.{schema}.{name}", lambda table: dashed(
                    {"metadata": {"table_uuid": table["table_id"]}} | self._commits(table)))
            case "GET", ["delta", "preview", "commits"] if not self.has_delta_api:
                return self._with_id(request.json["table_id"], self._commits)
            case "GET", [root, *_] if root in self.iceberg:
                return self.iceberg[root](request)
        return error(404, "ENDPOINT_NOT_FOUND", f"No API found for {path}")

    def _with_table(self, name, answer):
        if name in self.forbidden:
            return error(403, "PERMISSION_DENIED", f"User does not have SELECT on Table '{name}'.")
        table = self.tables.get(name)
        return (200, answer(table)) if table else error(404, "TABLE_DOES_NOT_EXIST", f"Table '{name}' does not exist.")

    def _with_id(self, table_id, answer):
        name = self._by_id.get(table_id)
        return self._with_table(name if self.tables.get(name, {}).get("table_id") == table_id else table_id, answer)

    def _commits(self, table):
        latest, commits = self.ratified[table["full_name"]]
        return {"latest_table_version": latest, "commits": commits[::-1]}

    @staticmethod
    def _shown(table, arguments):
        has_manifest = arguments.get("include_manifest_capabilities") == "true"
        return {key: value for key, value in table.items() if has_manifest or key != "securable_kind_manifest"}

    def _list(self, kind, arguments):
        start = "".join(arguments[key] + "." for key in ("catalog_name", "schema_name") if key in arguments)
        tables = {name: table for name, table in self.tables.copy().items() if name.startswith(start)}
        names = sorted({name.removeprefix(start).split(".")[0] for name in tables if name not in self.forbidden})
        place, _, is_full = arguments.get("page_token", "0").partition("+/=")  # A token needs encoding.
        if self.has_empty_pages and not is_full:
            return 200, {"next_page_token": f"{place}+/=full"}
        end = int(place) + self.page_size
        items = [self._shown(tables[start + name], arguments) if kind == "tables" else {"name": name}
                 for name in names[int(place):end]]
        return 200, {kind: items} | ({"next_page_token": f"{end}+/="} if end < len(names) else {})
