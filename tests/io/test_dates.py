import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from reading import load, rows

from ssmil_spark.errors import InputError
from ssmil_spark.io.dates import in_date_order, read_dates
from ssmil_spark.io.tally import Tally
from ssmil_spark.io.zones import Zone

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
NOT_DATES = [
    "soon",
    "2024",
    "7",
    "2024-02-30",
    "31/31/2024",
    "2024-10-07 25:00",
    "|" * 8,
    "9e99",
    "2.02410E+11",
    "2024-13-01",
]


def parsed(texts, order, zone="UTC"):
    dates = read_dates(pa.array(list(texts)), Zone.named(zone), Tally(), "a file")
    times = in_date_order(pa.table(dates), order)["created_at"].to_pylist()
    return {text: time and time.timestamp() for text, time in zip(texts, times, strict=True)}


@pytest.mark.parametrize("order", ORDERED)
def test_each_spelling_gives_the_moment_that_python_wrote(order):
    chance, expected = random.Random(0), dict.fromkeys(NOT_DATES)
    for _ in range(100):
        seconds = chance.randrange(10**9, 2 * 10**9)
        moment = datetime.fromtimestamp(seconds, UTC)
        texts = [moment.strftime(pattern) for pattern in [*PATTERNS, ORDERED[order]]]
        texts += [str(seconds * 1000**power) for power in range(4)]
        texts += [f"{seconds}.0", f"{seconds:.10E}", f"{seconds / 86400 + 25569:.8f}"]
        texts.append((moment - timedelta(hours=7)).strftime("%b %d %Y %H:%M:%S PDT"))
        expected |= dict.fromkeys(texts, seconds)
    assert parsed(expected, order) == expected


def test_without_an_order_only_dates_that_read_one_way_are_read():
    day = datetime(2024, 3, 3, tzinfo=UTC).timestamp()
    expected = {"3/03/2024": day, "4.3.2024": day + 86400, "3/13/24": day + 864000, "3/4/24": None}
    assert parsed(expected, None) == expected


@pytest.mark.parametrize("zone", ["America/New_York", "UTC-4", "-04:00"])
def test_a_time_that_names_no_zone_is_in_the_given_one(zone):
    noon = datetime(2024, 7, 4, 16, tzinfo=UTC).timestamp()
    texts = [
        "2024-07-04 12:00",
        "4 July 2024 12:00 pm",
        "45477.5",
        "2024-07-04T16:00Z",
        "1720108800",
    ]
    assert parsed(texts, None, zone) == dict.fromkeys(texts, noon)
    assert parsed(texts[:1], None, zone) == {texts[0]: noon}


def test_the_order_that_one_file_shows_holds_for_all(engine, tmp_path):
    for name, date in {"a": "01/02/2024", "b": "12/25/2024", "c": "4.3.2024"}.items():
        (tmp_path / f"{name}.csv").write_text(f"user_id,text,created_at\n{name},ow,{date}\n")
    days = [day[:10] for _, day in rows(load(tmp_path, engine), "user_id", "created_at")]
    assert days == ["2024-01-02", "2024-12-25", "2024-04-03"]


def test_an_order_is_demanded_where_dates_matter_and_checked_against_them(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("user_id,text,created_at\na,ow,01/02/2024\n")
    with pytest.raises(InputError, match=r"01/02/2024.*date_order"):
        load(path, dates_needed=True)
    path.write_text("user_id,text,created_at\na,ow,01/02/2024\na,ow,21/02/2024\n")
    with pytest.raises(InputError, match="21/02/2024, which is day-first"):
        load(path, date_order="month-first")


@pytest.mark.parametrize(
    ("ending", "place"),
    [
        ("BST", "Europe/London"),
        ("AEST", "Australia/Brisbane"),
        ("JST", "Asia/Tokyo"),
        ("+03", "Europe/Istanbul"),
        ("GMT+2", "Europe/Paris"),
        ("-0400 EDT", "America/New_York"),
        ("India Standard Time", "Asia/Kolkata"),
        ("Eastern Daylight Time", "America/New_York"),
        ("W. Europe Summer Time", "Europe/Berlin"),
        ("America/Sao_Paulo", "America/Sao_Paulo"),
        ("+02:00[Europe/Paris]", "Europe/Paris"),
        ("GMT-0700 (Pacific Daylight Time)", "America/Los_Angeles"),
    ],
)
def test_a_date_may_name_its_zone(ending, place):
    texts = [f"2024-09-01 10:00:00 {ending}", f"1 Sep 2024 10:00 AM {ending}"]
    moment = datetime(2024, 9, 1, 10, tzinfo=ZoneInfo(place)).timestamp()
    assert parsed(texts, None) == dict.fromkeys(texts, moment)


@pytest.mark.parametrize(("name", "place"), [("IST", "Asia/Kolkata"), ("IST", "Europe/Dublin")])
def test_a_name_that_several_zones_share_is_read_only_in_one_of_them(name, place):
    text = f"2024-09-01 10:00 {name}"
    moment = datetime(2024, 9, 1, 10, tzinfo=ZoneInfo(place)).timestamp()
    assert (parsed([text], None)[text], parsed([text], None, place)[text]) == (None, moment)


@pytest.mark.parametrize("kind", [str, int, float])
def test_digits_that_spell_a_date_are_no_count(kind):
    noon = datetime(2024, 10, 7, 12, tzinfo=UTC).timestamp()
    expected = {202410071200: noon, 20241007120000: noon, 20241007: noon - 43200, int(noon): noon}
    for number, moment in expected.items():
        assert parsed([kind(number)], None) == {kind(number): moment}
