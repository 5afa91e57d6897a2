import json
from collections import Counter
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import pandas as pd
import pyarrow as pa
from reviewing import content_of

from ssmil_spark.engine.embedded import Embedded
from ssmil_spark.io.labels import LabelColumns, read_verdict_log
from ssmil_spark.review.verdicts import COVERED, Cover
from ssmil_spark.users.blocks import KEY, user_keys

RELEASED = Path(__file__).parents[1] / "fixtures/review_0_1_0"


def test_a_verdict_covers_the_posts_up_to_its_date(tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text(
        "user_id,label,date\nday,no,2024-10-07\ntime,yes,2024-10-07T09:00:00Z\nundated,no,\n"
    )
    cover = Cover.by(read_verdict_log(Embedded().locate, [sheet], LabelColumns()))
    times = [datetime(2024, 10, *moment, tzinfo=UTC) for moment in ((7, 9), (7, 23), (8, 0))]
    pairs = product(["day", "time", "undated", "new"], enumerate([*times, None], 1))
    posts = pa.Table.from_pylist(
        [{"user_id": u, "post": n, "created_at": t} for u, (n, t) in pairs]
    )
    posts = posts.append_column(KEY, [user_keys(posts["user_id"])])

    def open_posts(posts):
        rows = cover.apply(posts, Counter()).to_pylist()
        return {(row["user_id"], row["post"]) for row in rows if not row[COVERED]}

    never_reviewed = {("new", post) for post in (1, 2, 3, 4)}
    assert open_posts(posts) == never_reviewed | {("day", 3), ("time", 2), ("time", 3)}
    assert open_posts(posts.drop_columns("created_at")) == never_reviewed


def test_the_key_verdicts_and_browser_marks_of_0_1_0_still_hold(ssmil, tmp_path):
    given = ["--input", RELEASED / "posts.csv", "--key-file", RELEASED / "test_key.txt"]
    reviewed = ["--reviewed", RELEASED / "verdicts.csv"]
    assert ssmil("cases", *given, *reviewed, "--output", tmp_path / "cases.csv")[0] == 0
    now, then = (pd.read_csv(folder / "cases.csv") for folder in (tmp_path, RELEASED))
    # The symptoms are found anew, by today's lists.
    kept = then.columns.drop("symptoms")
    pd.testing.assert_frame_equal(now[kept], then[kept])

    # A page finds the marks of an earlier one by the sketch that they share.
    assert ssmil("report", *given, *reviewed, "--output", tmp_path / "page.html")[0] == 0
    content = content_of(tmp_path / "page.html")
    assert content["review"]["sketch"] == json.loads((RELEASED / "sketch.json").read_text())
    assert content["overview"]["totals"]["reviewed"] == 3 and not content["review"]["queue"]
