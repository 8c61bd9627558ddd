"""A stand-in for an Iceberg REST catalog. It lists one item a page."""

import urllib.parse


def error(status, kind):
    return status, {"error": {"message": kind, "type": kind, "code": status}}


class RestCatalog:
    def __init__(self, prefix="warehouse-1"):
        self.prefix = prefix
        self.tables = {}  # A dotted name to the table's metadata.
        self.requests = []
        self.admits = lambda request: True
        self.vend = lambda: {}  # Gives more members for a table's reply.

    def __call__(self, request):
        self.requests.append(request)
        if not self.admits(request):
            return error(403, "ForbiddenException")
        path, _, query = request.path.partition("/v1/")[2].partition("?")
        arguments = dict(urllib.parse.parse_qsl(query))
        if path == "config":
            return 200, {"defaults": {}, "overrides": {"prefix": self.prefix}}
        tables = {tuple(name.split(".")): metadata for name, metadata in self.tables.copy().items()}
        match [urllib.parse.unquote(part) for part in path.removeprefix(self.prefix + "/").split("/")]:
            case ["namespaces"]:
                parent = tuple(arguments["parent"].split("\x1f")) if "parent" in arguments else ()
                below = {name[:len(parent) + 1] for name in tables
                         if name[:len(parent)] == parent and len(name) > len(parent) + 1}
                return self._page("namespaces", sorted(below), arguments)
            case ["namespaces", space, "tables"]:
                names = [name for name in sorted(tables) if "\x1f".join(name[:-1]) == space]
                return self._page("identifiers", [{"namespace": name[:-1], "name": name[-1]} for name in names],
                                  arguments)
            case ["namespaces", space, "tables", table]:
                if not (metadata := tables.get((*space.split("\x1f"), table))):
                    return error(404, "NoSuchTableException")
                is_asked = "vended-credentials" in request.headers.get("x-iceberg-access-delegation", "")
                return 200, {"metadata": metadata} | (self.vend() if is_asked else {})
        return error(400, "BadRequestException")

    @staticmethod
    def _page(key, items, arguments):
        place = int(arguments.get("pageToken", 0))
        return 200, {key: items[place:place + 1], "next-page-token": str(place + 1) if place + 1 < len(items) else None}
