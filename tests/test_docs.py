"""The manual's commands and examples run, and it names every flag."""

import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from reviewing import marked, write_rows

from ssmil_spark.cli.main import _VERBS, main
from ssmil_spark.io.pseudonyms import Pseudonyms, key_path

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(text, program):
    lines = text.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith(program)]


@pytest.fixture(scope="module")
def demo(spark, tmp_path_factory):
    """A folder in which the steps of `make demo` ran, its job on this process's Spark."""
    folder = tmp_path_factory.mktemp("demo")
    recipe = subprocess.check_output(["make", "--dry-run", "demo"], cwd=ROOT, text=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("SSMIL_KEY_FILE", str(folder / "pseudonym.key"))
        for words in commands(recipe.replace(".venv/bin/", ""), ("spark-submit", "ssmil")):
            if words[0] == "ssmil":
                assert main(words[1:]) == 0
                continue
            job, *flags = words[3:]
            patch.setattr("sys.argv", [job, *flags])
            with pytest.raises(SystemExit, match=r"^0$"):
                runpy.run_path(str(ROOT / job))
        yield folder


def test_the_demo_flags_users_and_writes_the_page(demo):
    users = pd.read_csv(demo / "demo/users.csv")
    assert 0 < users.prediction.mean() < 0.5
    assert (demo / "demo/report.html").stat().st_size > 10_000


def test_the_readme_s_three_commands(demo):
    for name in ("posts.csv", "labels.csv"):
        (demo / name).write_bytes((demo / "demo/data" / name).read_bytes())
    steps = commands("\n".join(blocks("README.md", "sh")), "ssmil ")
    assert [main(words[1:]) for words in steps] == [0, 0, 0]
    pd.testing.assert_frame_equal(*(pd.read_csv(demo / f) for f in ("users.csv", "demo/users.csv")))
    assert (demo / "report.html").exists()


def test_the_review_steps_for_two_rounds(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(demo / "demo/data/posts.csv", ".")
    positive = set(
        pd.read_csv(demo / "demo/users.csv", dtype=str).query("prediction == '1.0'").user_id
    )

    def run(words):
        files = (
            [*map(str, sorted(Path().glob(word)))] if "*" in word else [word] for word in words[1:]
        )
        assert main([word for own in files for word in own]) == 0

    first, train, again, cases = commands("\n".join(blocks("docs/review.md", "sh")), "ssmil ")
    run(first)
    key, rows = Pseudonyms.load(key_path()), []
    for number in (1, 2):
        rows += marked(
            Path("report.html"), lambda user: key.reveal(user) in positive, queue=50, teach=50
        )
        write_rows(Path(f"verdicts-{number}.csv"), rows)
        for words in (train, again, cases):
            run(words)
    assert len({row["user_id"] for row in rows}) == 200
    assert len(pd.read_excel("cases.xlsx")) == sum(row["label"] == "yes" for row in rows) > 0


def test_the_python_examples(spark, demo):
    names = {"spark": spark}
    for example in blocks("docs/python.md", "python"):
        exec(example, names)
    assert names["validated"].avgMetrics[0] > 0.7
    assert names["aucs"].mean() > 0.7


@pytest.mark.parametrize("verb", _VERBS)
def test_every_flag_is_in_the_manual(verb, capsys):
    with pytest.raises(SystemExit):
        main([verb, "--help"])
    flags = set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE))
    manual = " ".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert flags and not flags - set(re.findall(r"--[\w-]+", manual))


def test_the_method_s_table_of_symbols_names_real_functions():
    page = (Path(__file__).parents[1] / "docs/method.md").read_text()
    names = re.findall(r"`((?:core|solver|selection)\.\w+)\.([\w.]+)`", page)
    assert len(names) > 12
    for module, name in names:
        assert callable(pkgutil.resolve_name(f"ssmil_spark.{module}:{name}"))
