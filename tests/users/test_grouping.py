import numpy as np
import pyarrow as pa
import pytest

from ssmil_spark.users import grouping, ordering
from ssmil_spark.users.blocks import KEY, keys_of, users_of
from ssmil_spark.users.checksum import checksum_of
from ssmil_spark.users.spill import Store
from ssmil_spark.users.vectors import VECTOR


@pytest.mark.parametrize("budget", [0, 1 << 30])
@pytest.mark.parametrize("shuffled_share", [0, 0.05, 1])
def test_each_user_s_rows_come_out_together_and_once(monkeypatch, budget, shuffled_share):
    monkeypatch.setattr(grouping, "BLOCK_BYTES", 4000)
    rng = np.random.default_rng(0)
    sizes = np.append(rng.integers(1, 9, 400), 900)
    keys = np.repeat(rng.integers(-(2**63), 2**63, len(sizes)), sizes)
    moved = np.flatnonzero(rng.random(len(keys)) < shuffled_share)
    keys[moved] = rng.permutation(keys[moved])
    table, store = pa.table({KEY: keys, "row": np.arange(len(keys))}), Store(budget)

    blocks = list(grouping.blocks_of_users(map(pa.table, table.to_batches(100)), store))

    assert pa.concat_tables(blocks).sort_by("row").equals(table)
    heads = np.concatenate([keys_of(block)[users_of(block).starts] for block in blocks])
    assert len(heads) == len(sizes) and len(blocks) > 5
    assert (store.spilled_bytes > 0) == (budget == 0)


def test_arrays_past_the_budget_go_to_a_file_that_leaves_no_trace(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_LOCAL_DIRS", str(tmp_path))
    store, first, second = Store(1000), np.arange(100.0), np.arange(100.0).reshape(4, 25).T
    assert store.keep(first) is first and store.keep(first[:50]).base is first
    spilled = store.keep(second)
    np.testing.assert_array_equal(spilled, second)
    assert store.keep(spilled) is spilled and store.spilled_bytes == 800
    assert not list(tmp_path.iterdir())
    del first
    assert store.keep(second) is second


def test_the_checksum_ignores_order_and_blocks_and_notices_any_edit():
    def vectors(indices, values):
        pairs = zip(indices, values, strict=True)
        return pa.array([{"type": 0, "indices": i, "values": v} for i, v in pairs], VECTOR)

    indices, values = [[1, 4], None, []], [[1.0, 2.0], [0.0, 3.0], []]
    columns = {KEY: [5, 5, -7], "label": [1.0, 1.0, 0.0], "text": ["flu", "", "shot"]}
    table = pa.table(columns := columns | {"features": vectors(indices, values)})
    parts = checksum_of(table[2:]) + checksum_of(table[:2].take([1, 0]))
    assert (
        parts % 2**64
        == checksum_of(table)
        == (checksum_of(table[:1]) + checksum_of(table[1:])) % 2**64
    )
    for name, edited in [
        (KEY, [5, -7, -7]),
        ("label", [1.0, 1.0, None]),
        ("text", ["flo", "", "shot"]),
        ("features", vectors([[2, 3], None, []], values)),
        ("features", vectors(indices, [[1.0, 3.0], [0.0, 2.0], []])),
    ]:
        assert checksum_of(pa.table(columns | {name: edited})) != checksum_of(table)


@pytest.mark.parametrize("budget", [0, 1 << 30])
def test_a_result_comes_out_in_order_with_nulls_first(monkeypatch, budget):
    monkeypatch.setattr(grouping, "BLOCK_BYTES", 500)
    monkeypatch.setattr(ordering, "_ROWS_AT_ONCE", 37)
    rng = np.random.default_rng(0)
    rows = [
        {"score": int(s), "name": str(n) if n else None} for s, n in rng.integers(0, 9, (400, 2))
    ]
    parts = map(pa.table, pa.Table.from_pylist(rows).to_batches(13))
    found = ordering.in_order(
        parts, [("score", "descending"), ("name", "ascending")], Store(budget)
    )
    assert pa.concat_tables(found).to_pylist() == sorted(
        rows, key=lambda row: (-row["score"], row["name"] or "")
    )
