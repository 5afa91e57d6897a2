"""Time zones: the one that a run assumes, and those that dates name."""

import re
import zoneinfo
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Floats
from ssmil_spark.errors import InputError
from ssmil_spark.users.blocks import TIME

# Some of these stand for other zones too, but far more seldom.
_USUAL_HOURS = {
    "z": 0, "utc": 0, "gmt": 0, "coordinated universal time": 0, "greenwich mean time": 0,
    "british summer time": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "est": -5, "edt": -4,
    "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
}  # fmt: skip
_OFFSET = re.compile(r"(?:utc|gmt)?([+-])([01]?\d):?([0-5]\d)?(?: ?[(\[].*[)\]]| [a-z]+)?")
_WINTER_AND_SUMMER = datetime(2024, 1, 15), datetime(2024, 7, 15)


@dataclass(frozen=True)
class Zone:
    """The time zone of times that name none, and of days."""

    name: str = "UTC"

    @classmethod
    def named(cls, name: str) -> Zone:
        if (hours := _hours_of(name.lower())) == 0:
            return cls()
        if _OFFSET.fullmatch(name.lower()):
            name = (
                f"{'-' if hours < 0 else '+'}{int(abs(hours)):02}:{round(abs(hours) % 1 * 60):02}"
            )
        try:
            cls(name).instants(pa.array([0], pa.timestamp("us")))
        except pa.ArrowInvalid:
            raise InputError(f"{name!r} is no time zone: name one such as Europe/Paris") from None
        return cls(name)

    def instants(self, clock_times: pa.Array) -> pa.Array:
        clock_times = clock_times.cast(pa.timestamp("us"), safe=False)
        if self.name != "UTC":
            clock_times = pc.assume_timezone(
                clock_times, self.name, ambiguous="earliest", nonexistent="latest"
            )
        return clock_times.cast(TIME)

    def clock_times(self, instants: pa.Array) -> pa.Array:
        if self.name == "UTC":
            return instants.cast(pa.timestamp("us"))
        return pc.local_timestamp(instants.cast(pa.timestamp("us", self.name)))

    def days(self, instants: pa.Array) -> Floats:
        """Calendar days since 1970, NaN where there is no time."""
        days = self.clock_times(instants).cast(pa.date32()).cast(pa.int32()).cast(pa.float64())
        return np.asarray(days.to_numpy(zero_copy_only=False))


@lru_cache(maxsize=1 << 12)
def zone_of_date(name: str, assumed: Zone) -> float | Zone:
    """For a date's ending in lower case, its hours east of UTC or its zone. NaN if it is unknown,
    or if it stands for several, as IST does, and the `assumed` zone is none of them."""
    if not name:
        return assumed
    name = name[1:-1] if name.startswith(("(", "[")) else name
    if "/" in assumed.name and len(own := _abbreviations([assumed.name]).get(name, ())) == 1:
        return min(own)
    if not np.isnan(hours := _hours_of(name)):
        return hours
    if len(known := _all_abbreviations().get(name, ())) == 1:
        return min(known)
    if name.endswith(" time"):
        name = _windows_places().get(re.sub(" (daylight|summer) ", " standard ", name), "")
    place = _places().get(name.lower())
    return Zone(place) if place else np.nan


def _hours_of(name: str) -> float:
    if offset := _OFFSET.fullmatch(name):
        return int(f"{offset[1]}1") * (int(offset[2]) + int(offset[3] or 0) / 60)
    return _USUAL_HOURS.get(name, np.nan)


def _abbreviations(places: Iterable[str]) -> dict[str, set[float]]:
    hours = defaultdict(set)
    for zone in map(zoneinfo.ZoneInfo, places):
        for day in _WINTER_AND_SUMMER:
            if (offset := zone.utcoffset(day)) is not None:
                hours[str(zone.tzname(day)).lower()].add(offset.total_seconds() / 3600)
    return dict(hours)


@cache
def _all_abbreviations() -> dict[str, set[float]]:
    return _abbreviations(zoneinfo.available_timezones())


@cache
def _places() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones() if "/" in name}


@cache
def _windows_places() -> dict[str, str]:
    from tzlocal.windows_tz import win_tz  # few files need it, so few executors do

    return {name.lower(): place for name, place in win_tz.items()}
