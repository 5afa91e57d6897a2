"""The files of conf/, which travel inside the package."""

from importlib.resources import files


def read_preset(name: str) -> str:
    return (files("ssmil_spark") / "conf" / name).read_text(encoding="utf-8")
