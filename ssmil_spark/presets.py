"""The files of conf/, which travel inside the package."""

from importlib.resources import files


def read_preset(name: str) -> str:
    return (files("ssmil_spark") / "conf" / name).read_text(encoding="utf-8")


def preset_named(name: str) -> str | None:
    """The file that `symptoms`, `symptoms.txt` or `conf/symptoms.txt` stands for."""
    known = (file.name for file in (files("ssmil_spark") / "conf").iterdir())
    wanted = name.removeprefix("conf/")
    return next((file for file in known if wanted in (file, file.rpartition(".")[0])), None)
