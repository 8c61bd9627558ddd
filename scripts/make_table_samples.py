"""Writes tables for the readers' tests. Run it with `checkpoints` where deltalake is installed, and with `earlier-spec`
where PyIceberg is."""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

DATA = Path(__file__).resolve().parent.parent / "tests/data"
STEM = f"{2:020}.checkpoint"
UUID = "3a0d65cd-4056-49b8-937b-95f9e3ee90e5"


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def write_checkpoints(scratch: Path) -> None:
    """deltalake writes only classic checkpoints. The other forms hold the same rows, laid out as the protocol says."""
    import deltalake
    for days in (["a", "b"], ["c", None]):
        deltalake.write_deltalake(scratch, pa.table({"day": days, "n": [1, 2]}), partition_by=["day"], mode="append")
    table = deltalake.DeltaTable(scratch)
    table.delete("day = 'b'")
    table.create_checkpoint()
    folder = emptied(DATA / "checkpoints")
    rows = pq.read_table(shutil.copy(scratch / f"_delta_log/{STEM}.parquet", emptied(folder / "classic")))

    emptied(folder / "multi-part")
    for part, piece in enumerate([rows[:3], rows[3:]], 1):
        pq.write_table(piece, folder / f"multi-part/{STEM}.{part:010}.{2:010}.parquet")

    is_file = pa.array([bool(row["add"] or row["remove"]) for row in rows.to_pylist()])
    files = rows.filter(is_file).select(["add", "remove"])
    for form in ("parquet", "json"):
        sidecars = emptied(folder / f"v2-{form}/_sidecars")
        actions: list[dict[str, Any]] = [{"checkpointMetadata": {"version": 2}}, {"protocol": {
            "minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["v2Checkpoint"],
            "writerFeatures": ["v2Checkpoint"]}}]
        metadata = next(row["metaData"] for row in rows.to_pylist() if row["metaData"])
        actions.append({"metaData": {key: metadata[key] for key in ("id", "schemaString", "partitionColumns")}})
        for name, piece in {"one.parquet": files[:2], "two.parquet": files[2:]}.items():
            pq.write_table(piece, sidecars / name)
            actions.append({"sidecar": {"path": name, "sizeInBytes": (sidecars / name).stat().st_size}})
        path = sidecars.parent / f"{STEM}.{UUID}.{form}"
        if form == "json":
            path.write_text("".join(json.dumps(action) + "\n" for action in actions))
        else:
            pq.write_table(pa.Table.from_struct_array(pa.array(actions)), path)


def write_earlier_spec(scratch: Path) -> None:
    """A table that gets its partitions late, and then loses a row that it had before."""
    from pyiceberg.catalog.sql import SqlCatalog
    catalog = SqlCatalog("samples", uri="sqlite:///:memory:")
    catalog.create_namespace("lake")
    rows = pa.table({"day": ["2026-01-01", "2026-01-02"]})
    table = catalog.create_table("lake.t", rows.schema, location=f"file://{scratch}")
    table.append(rows)
    table.update_spec().add_identity("day").commit()
    folder = emptied(DATA / "old-tables/iceberg-earlier-spec")
    for number, step in enumerate(["before", "step1"], 1):
        if step == "step1":
            table.delete("day = '2026-01-01'")
        target = emptied(folder / step / "t/metadata")
        for file in (scratch / "metadata").glob("*.avro"):
            if not (folder / "before/t/metadata" / file.name).exists():
                shutil.copy(file, target)
        shutil.copy(table.metadata_location.removeprefix("file://"), target / f"v{number}.metadata.json")
        (target / "version-hint.text").write_text(str(number))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        {"checkpoints": write_checkpoints, "earlier-spec": write_earlier_spec}[sys.argv[1]](Path(name))
