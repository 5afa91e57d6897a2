"""Where an export keeps each column: the presets of conf/sources.toml."""

import tomllib
from dataclasses import dataclass, field

from ssmil_spark.errors import InputError
from ssmil_spark.presets import read_preset


@dataclass(frozen=True)
class Source:
    """One preset. conf/sources.toml explains the fields."""

    user_id: list[str] = field(default_factory=list)
    title: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    message_id: list[str] = field(default_factory=list)
    created_at: list[str] = field(default_factory=list)
    wrappers: list[str] = field(default_factory=list)
    retweet: dict[str, str] = field(default_factory=dict)
    no_user: list[str] = field(default_factory=list)
    no_text: list[str] = field(default_factory=list)
    html_escaped: bool = False


def known_sources() -> dict[str, Source]:
    presets = tomllib.loads(read_preset("sources.toml"))
    return {name: Source(**fields) for name, fields in presets.items()}


def source_named(name: str | None) -> Source:
    if name is None:
        return Source()
    sources = known_sources()
    if name not in sources:
        raise InputError(f"there is no source {name!r}: choose from {', '.join(sources)}")
    return sources[name]
