"""Keeping the posts of a period, for weekly runs."""

from datetime import date, datetime, timedelta

from pyspark.sql import Column
from pyspark.sql import functions as F

from ssmil_spark.errors import InputError
from ssmil_spark.io.messages import Messages


def within(messages: Messages, since: str | None, until: str | None) -> Messages:
    """Posts from `since` on and before `until`; a bare date as `until` includes that day.

    Undated posts stay, since a bad date must not hide a report.
    """
    if since is None and until is None:
        return messages
    frame = messages.frame
    if "created_at" not in frame.columns:
        raise InputError("--since and --until need dates: name their column with --time-col")
    time = F.col("created_at")
    start, end = _moment(since, "--since", 0), _moment(until, "--until", 1)
    outside = F.coalesce((time < start) | (time >= end), F.lit(False))
    counts = frame.agg(F.count_if(outside), F.count(time), F.count("*"), start >= end)
    dropped, dated, rows, backwards = counts.collect()[0]
    if backwards:
        raise InputError(f"--since {since} is not before --until {until}: swap them")
    if not dated:
        raise InputError("--since and --until need dates, and no post has one: check --time-col")
    left_out = messages.left_out | ({"posts outside the window": dropped} if dropped else {})
    notes = [f"undated posts kept in the window: {rows - dated:,}"] if dated < rows else []
    return Messages(frame.where(~outside), left_out, messages.notes + notes)


def check_moment(text: str, flag: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{flag} {text} is not a date: write it as 2024-10-07 or 2024-10-07T14:00"
        ) from None


def _moment(text: str | None, flag: str, days_after_date: int) -> Column:
    if text is None:
        return F.lit(None).cast("timestamp")
    moment = check_moment(text, flag)
    if len(text) <= len(date.max.isoformat()) and moment.date() < date.max:
        moment += timedelta(days=days_after_date)
    # As text, so that the session's time zone applies, as it does to the posts.
    return F.lit(moment.isoformat()).cast("timestamp")
