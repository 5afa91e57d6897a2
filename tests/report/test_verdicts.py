from ssmil_spark.report.verdicts import load_verdicts, with_verdicts


def test_a_verdict_covers_the_posts_up_to_its_date(spark, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text(
        "user_id,label,date\nday,no,2024-10-07\ntime,yes,2024-10-07T09:00:00Z\nundated,no,\n"
    )
    verdicts = load_verdicts(spark, [sheet], user_col=None, key_file=None)
    posts = spark.sql(
        "select user_id, post, timestamp(time) created_at "
        "from values ('day'), ('time'), ('undated'), ('new') users(user_id), "
        "values (1, '2024-10-07 09:00'), (2, '2024-10-07 23:00'), (3, '2024-10-08 00:00'), "
        "(4, null) times(post, time)"
    )

    def open_posts(posts):
        rows = with_verdicts(posts, verdicts, None).where("not covered").collect()
        return {(row.user_id, row.post) for row in rows}

    never_reviewed = {("new", post) for post in (1, 2, 3, 4)}
    assert open_posts(posts) == never_reviewed | {("day", 3), ("time", 2), ("time", 3)}
    assert open_posts(posts.drop("created_at")) == never_reviewed
