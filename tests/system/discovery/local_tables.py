"""Model-written Delta logs and Iceberg metadata, without data files."""

import json
import uuid

PLAIN = {"minReaderVersion": 1, "minWriterVersion": 2}
CATALOG_MANAGED = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["catalogManaged"],
                   "writerFeatures": ["catalogManaged", "inCommitTimestamp"]}


def write_whole(path, text):
    """No reader sees a part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(".draft")
    draft.write_text(text)
    draft.rename(path)


def delta_commit(version, protocol=PLAIN):
    actions = [] if version else [{"protocol": protocol},
                                  {"metaData": {"id": str(uuid.uuid4()), "partitionColumns": []}}]
    actions.append({"add": {"path": f"{version}.parquet", "partitionValues": {}, "size": 1, "dataChange": True}})
    return "".join(json.dumps(action) + "\n" for action in actions)


def append(table, count=1, protocol=PLAIN):
    """Makes the Delta table if need be, and returns its folder."""
    first = len(list(table.glob("_delta_log/*.json")))
    for version in range(first, first + count):
        write_whole(table / f"_delta_log/{version:020}.json", delta_commit(version, protocol))
    return table


def iceberg_metadata(location, snapshots):
    """The snapshots' ids count from 1."""
    moves = [{"snapshot-id": number, "timestamp-ms": number} for number in range(1, snapshots + 1)]
    return {"format-version": 2, "table-uuid": str(uuid.uuid5(uuid.NAMESPACE_URL, str(location))),
            "location": str(location), "last-updated-ms": snapshots, "current-snapshot-id": snapshots,
            "snapshot-log": moves, "snapshots": [
                move | {"parent-snapshot-id": number or -1, "sequence-number": number + 1}
                for number, move in enumerate(moves)]}
