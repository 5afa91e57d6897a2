import numpy as np
import pyarrow as pa

from ssmil_spark.core.hashing import xxhash64


def test_hashes_are_spark_s_own(spark):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("ab é🤒"), size)) for size in [*range(130), 5000]]
    numbers = rng.integers(-(2**62), 2**62, len(texts))
    table = pa.table(
        {
            "text": pa.array(texts, mask=rng.random(len(texts)) < 0.1),
            "long": numbers,
            "int": pa.array(numbers.astype(np.int32), mask=rng.random(len(texts)) < 0.1),
            "short": numbers.astype(np.int16),
            "time": pa.array(numbers % 2**50, pa.timestamp("us", "UTC")),
        }
    )
    table = pa.concat_tables([table[60:], table[:60]])
    chosen = [*([name] for name in table.column_names), ["time", "int", "text"]]
    expected = spark.createDataFrame(table).selectExpr(
        *(f"xxhash64({', '.join(names)})" for names in chosen)
    )
    for names, hashes in zip(chosen, expected.toArrow().columns, strict=True):
        assert xxhash64(*(table[name] for name in names)).tolist() == hashes.to_pylist()
