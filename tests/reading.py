"""Reading posts into one table, and writing the files to read."""

import json
from types import SimpleNamespace

import pyarrow as pa

from ssmil_spark.engine.embedded import Embedded
from ssmil_spark.engine.reading import ReadOptions, read_posts


def load(paths, engine=None, labels=(), dates_needed=False, **options):
    posts = read_posts(
        engine or Embedded(),
        paths,
        ReadOptions(**options),
        labels=labels,
        dates_needed=dates_needed,
    )
    tables = [block.select(posts.schema.names) for block in posts.map(pa.table)]
    table = pa.concat_tables(tables) if tables else posts.schema.empty_table()
    posts.blocks.release()
    return SimpleNamespace(table=table, left_out=posts.ledger.left_out, notes=posts.ledger.notes)


def rows(read, *names):
    """In order, with each value as text."""
    columns = (
        [v if v is None else str(v).removesuffix("+00:00") for v in read.table[n].to_pylist()]
        for n in names
    )
    return sorted(zip(*columns, strict=True), key=str)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def folder_of(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def remote(path):
    return f"viewfs://remote/data{path}"
