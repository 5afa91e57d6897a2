import random
from datetime import UTC, datetime, timedelta

import pytest
from pyspark.sql import functions as F

from ssmil_spark.errors import InputError
from ssmil_spark.io.dates import parse_date
from ssmil_spark.io.messages import load_messages

PATTERNS = [
    "%Y-%m-%dT%H:%M:%S.000Z",
    "%Y-%m-%d %H:%M:%S UTC",
    "%Y-%m-%d %H:%M:%S+0000",
    "%Y/%m/%d %H:%M:%S",
    "%Y%m%dT%H%M%SZ",
    "%a %b %d %H:%M:%S +0000 %Y",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%A, %B %d, %Y at %I:%M:%S\u202f%p",
    "%d-%b-%y %H:%M:%S",
    "%d %B %Y %H:%M:%S",
]
ORDERED = {"day-first": "%d/%m/%y %H.%M.%S", "month-first": "%m/%d/%Y, %I:%M:%S %p"}
NOT_DATES = ["soon", "2024", "7", "2024-02-30", "31/31/2024", "2024-10-07 25:00", "|" * 8, "9e99"]


def parsed(spark, texts, order):
    frame = spark.createDataFrame([(text,) for text in texts], "text string")
    return dict(frame.select("text", F.unix_seconds(parse_date(F.col("text"), order))).collect())


@pytest.mark.parametrize("order", ORDERED)
def test_each_spelling_gives_the_moment_that_python_wrote(spark, order):
    chance, expected = random.Random(0), dict.fromkeys(NOT_DATES)
    for _ in range(100):
        seconds = chance.randrange(10**9, 2 * 10**9)
        moment = datetime.fromtimestamp(seconds, UTC)
        texts = [moment.strftime(pattern) for pattern in [*PATTERNS, ORDERED[order]]]
        texts += [str(seconds * 1000**power) for power in range(4)]
        texts += [f"{seconds}.0", f"{seconds:.10E}", f"{seconds / 86400 + 25569:.8f}"]
        texts.append((moment - timedelta(hours=7)).strftime("%b %d %Y %H:%M:%S PDT"))
        expected |= dict.fromkeys(texts, seconds)
    assert parsed(spark, expected, order) == expected


def test_without_an_order_only_dates_that_read_one_way_are_read(spark):
    day = datetime(2024, 3, 3, tzinfo=UTC).timestamp()
    expected = {"3/03/2024": day, "4.3.2024": day + 86400, "3/13/24": day + 864000, "3/4/24": None}
    assert parsed(spark, expected, None) == expected


def test_an_order_is_demanded_where_dates_matter_and_checked_against_them(spark, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("user_id,text,created_at\na,ow,01/02/2024\n")
    with pytest.raises(InputError, match=r"01/02/2024.*--date-order"):
        load_messages(spark, path, dates_needed=True)
    path.write_text("user_id,text,created_at\na,ow,01/02/2024\na,ow,21/02/2024\n")
    with pytest.raises(InputError, match="21/02/2024, which is day-first"):
        load_messages(spark, path, date_order="month-first")
