import re
from pathlib import Path

import pyarrow as pa
from pyspark.sql.types import ArrayType, TimestampType

import ssmil_spark
from ssmil_spark.spark import private

PRIVATE = (
    r"\._(j[a-z]\w*|conf\b|gateway|active_\w+|ensure_\w+|temp_dir|accum\w+)|pyspark\.sql\.pandas"
)


def test_pyspark_s_private_names_stand_in_one_module():
    sources = Path(ssmil_spark.__file__).parent.rglob("*.py")
    users = [s.name for s in sources if re.search(PRIVATE, s.read_text().replace("self._job", ""))]
    assert users == ["private.py"]


def test_they_still_mean_what_they_did(spark):
    context = private.active_context()
    assert context is spark.sparkContext and private.live_slots(context) == 5
    assert private.setting(context, "spark.master") == "local[5]"
    assert private.hadoop_settings(spark).get("fs.defaultFS") == "file:///"
    numbers = spark.range(9, numPartitions=3)
    assert [private.fixed_partitions(f) for f in (numbers, numbers.repartition("id"))] == [3, 0]
    assert private.task_failure(context, "no such group", 1) is None
    kind = pa.list_(pa.timestamp("us", "UTC"))
    assert private.arrow_type(ArrayType(TimestampType())) == kind
    assert private.spark_type(kind) == ArrayType(TimestampType())
