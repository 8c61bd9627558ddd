"""Writes tests/data/parquet and tests/data/bzip2-manifest.avro. It needs pyarrow, deltalake and fastavro.

The samples in tests/data/parquet/same-rows hold one table in different ways. rows.txt is what pyarrow reads in each.
"""

import random
import shutil
import tempfile
from pathlib import Path
from typing import Any

import deltalake
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

DATA = Path(__file__).resolve().parent.parent / "tests/data"
SAMPLES = DATA / "parquet"
MANIFEST = DATA / "iceberg-customers/metadata/fe545e7b-68e7-4b69-95c3-b339603ed758-m0.avro"

# As in tests/connectors/formats/parquet_test.cpp.
FIELDS = ["add.path", "add.partitionValues", "add.size", "add.dataChange", "add.deletionVector.offset",
          "metaData.id", "metaData.partitionColumns", "sidecar.path"]

SCHEMA = pa.schema({
    "add": pa.struct([
        pa.field("path", pa.string(), nullable=False),
        ("partitionValues", pa.map_(pa.string(), pa.string())),
        ("size", pa.int64()),
        ("dataChange", pa.bool_()),
        ("deletionVector", pa.struct({"offset": pa.int32()}))]),
    "metaData": pa.struct({"id": pa.string(), "partitionColumns": pa.list_(pa.string())})})

STRING_COLUMNS = ["add.path", "add.partitionValues.key_value.key", "add.partitionValues.key_value.value",
                  "metaData.id", "metaData.partitionColumns.list.element"]


def checkpoint_rows() -> list[dict[str, Any]]:
    chance = random.Random(1)

    def or_null(value: Any) -> Any:
        return None if chance.random() < 0.15 else value

    def integer(bits: int) -> Any:
        return or_null(chance.choice([-2 ** (bits - 1), 2 ** (bits - 1) - 1, -1, chance.randrange(1000)]))

    def add(number: int) -> dict[str, Any]:
        values = [(key, or_null(chance.choice(["", "eu", "zoë"]))) for key in "abc"[:chance.randrange(4)]]
        return {"path": f"part-{number}", "partitionValues": or_null(values), "size": integer(64),
                "dataChange": or_null(chance.random() < 0.5), "deletionVector": or_null({"offset": integer(32)})}

    rows: list[dict[str, Any]] = [{"add": or_null(add(number))} for number in range(170)]
    rows[60:60] = [{}] * 40
    lists: list[Any] = [None, [], ["day", None, ""], [f"c{number}" for number in range(40)]]
    for columns in lists:
        rows.insert(chance.randrange(len(rows)), {"metaData": {"id": "ab-12", "partitionColumns": columns}})
    return rows


def delta_encodings(for_strings: str) -> dict[str, Any]:
    encodings = {"add.size": "DELTA_BINARY_PACKED", "add.deletionVector.offset": "DELTA_BINARY_PACKED",
                 "add.dataChange": "RLE"} | dict.fromkeys(STRING_COLUMNS, for_strings)
    return {"use_dictionary": False, "column_encoding": encodings}


def write(path: Path, table: Any, **options: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **{"compression": "none", "store_schema": False, "write_statistics": False} | options)


def write_same_rows(folder: Path) -> None:
    table = pa.Table.from_pylist(checkpoint_rows(), SCHEMA)
    small_pages = {"data_page_size": 100, "write_batch_size": 16}
    ways: dict[str, dict[str, Any]] = {
        "plain": {"use_dictionary": False},
        "dictionary": {"write_statistics": True},
        "dictionary-then-plain": {"dictionary_pagesize_limit": 200} | small_pages,
        "delta-length": delta_encodings("DELTA_LENGTH_BYTE_ARRAY"),
        "delta-prefix": delta_encodings("DELTA_BYTE_ARRAY"),
        "snappy": {"compression": "snappy"},
        "gzip": {"compression": "gzip"},
        "zstd": {"compression": "zstd"},
        "lz4-raw": {"compression": "lz4"}}
    for name, options in ways.items():
        for version in (1, 2):
            write(folder / f"{name}-v{version}.parquet", table, data_page_version=f"{version}.0", **options)
    write(folder / "plain-dictionary.parquet", table, version="1.0")
    write(folder / "row-groups.parquet", table, row_group_size=30)
    write(folder / "checksums.parquet", table, write_page_checksum=True)
    write(folder / "list-of-item.parquet", table, use_compliant_nested_type=False)
    with tempfile.TemporaryDirectory() as scratch:  # pyarrow cannot write this codec.
        deltalake.write_deltalake(scratch, pq.read_table(folder / "plain-v1.parquet").cast(nullable_schema()),
                                  writer_properties=deltalake.WriterProperties(compression="LZ4"))
        shutil.copy(next(Path(scratch).glob("*.parquet")), folder / "lz4-hadoop.parquet")


def nullable_schema() -> Any:
    """deltalake takes a required field of a null struct for a violated constraint."""
    return pa.schema({group.name: pa.struct([field.with_nullable(True) for field in group.type]) for group in SCHEMA})


def write_unsupported(folder: Path) -> None:
    """Each file is named for what the reader must say of it."""
    numbers = pa.table({"x": [1] * 100})
    write(folder / "BROTLI.parquet", numbers, compression="brotli")
    write(folder / "BYTE_STREAM_SPLIT.parquet", numbers, use_dictionary=False, column_encoding="BYTE_STREAM_SPLIT")
    write(folder / "DOUBLE.parquet", pa.table({"x": [1.5]}))
    write(folder / "list.parquet", pa.table({"x": [[[1]]]}))


def shown(value: Any) -> str:
    if isinstance(value, (list, tuple)):
        return "".join(shown(item) for item in value)
    return f'"{value}",' if isinstance(value, str) else "null," if value is None else f"{value},".lower()


def rows_in(path: Path, fields: list[str]) -> str:
    """A line for each row that has any of the fields. An absent field is a dash."""
    lines = []
    for row in pq.ParquetFile(path).read().to_pylist():
        values = []
        for field in fields:
            value = row
            for name in field.split("."):
                value = None if value is None else value.get(name)
            values.append(value)
        if any(value is not None for value in values):
            lines.append("".join("-|" if value is None else shown(value) + "|" for value in values) + "\n")
    return "".join(lines)


def write_bzip2_manifest() -> None:
    with MANIFEST.open("rb") as source, (DATA / "bzip2-manifest.avro").open("wb") as target:
        reader = fastavro.reader(source)
        header = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}
        fastavro.writer(target, reader.writer_schema, reader, codec="bzip2", metadata=header, sync_marker=b"s" * 16)


def main() -> None:
    shutil.rmtree(SAMPLES, ignore_errors=True)
    write_same_rows(SAMPLES / "same-rows")
    (rows,) = {rows_in(path, FIELDS) for path in (SAMPLES / "same-rows").iterdir()}
    (SAMPLES / "rows.txt").write_text(rows, encoding="utf-8")
    write_unsupported(SAMPLES / "unsupported")
    write_bzip2_manifest()


if __name__ == "__main__":
    main()
