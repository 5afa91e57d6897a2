"""The files of conf/, which travel inside the package."""

from importlib.resources import files


def read_preset(name: str) -> str:
    return (files("ssmil_spark") / "conf" / name).read_text(encoding="utf-8")


def preset_exists(name: str) -> bool:
    return (files("ssmil_spark") / "conf" / name).is_file()
