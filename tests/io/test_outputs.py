import pytest
from reading import remote

from ssmil_spark.errors import InputError
from ssmil_spark.io.locations import LocalPath
from ssmil_spark.io.outputs import Output


@pytest.fixture
def at(engine, tmp_path):
    """A place in tmp_path. On Spark it is reached through Hadoop."""
    root = remote(tmp_path) if hasattr(engine, "spark") else tmp_path
    return lambda name="": engine.locate(f"{root}/{name}")


def save_model(path, content, overwrite):
    Output(path, overwrite, marker="model.json").write_files({"model.json": content})


def test_bytes_come_back(at, tmp_path):
    path, data = at("new folder/100% [a].bin"), bytes(range(256)) * 20_000
    assert not path.exists()
    path.write_bytes(data)
    assert path.read_bytes() == (tmp_path / "new folder/100% [a].bin").read_bytes() == data


def test_a_missing_file_is_named(at):
    with pytest.raises(InputError, match=r"gone\.json"):
        at("gone.json").read_bytes()


def test_an_output_is_replaced_only_when_asked(at, tmp_path):
    save_model(at("m"), b"old", overwrite=False)
    with pytest.raises(InputError, match="overwrite"):
        save_model(at("m"), b"new", overwrite=False)
    save_model(at("m/"), b"new", overwrite=True)
    assert (tmp_path / "m/model.json").read_bytes() == b"new"
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_the_old_result_survives_a_failed_run(at, tmp_path):
    (tmp_path / "users.csv").write_text("old")
    with (
        pytest.raises(KeyboardInterrupt),
        Output(at("users.csv"), overwrite=True).staged() as staged,
    ):
        staged.write_bytes(b"half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_somebody_elses_folder_is_kept_even_with_a_file_of_the_markers_name(at, tmp_path):
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(InputError, match="did not write"):
        Output(at(), overwrite=True, marker="model.json").check()


def test_our_folder_is_kept_if_it_is_of_another_kind_or_a_file_was_added(at, tmp_path):
    save_model(at("m"), b"{}", overwrite=False)
    with pytest.raises(InputError, match="did not write"):
        Output(at("m"), overwrite=True, marker="metrics.json").check()
    (tmp_path / "m/notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        Output(at("m"), overwrite=True, marker="model.json").check()


@pytest.mark.parametrize(
    ("output", "given"),
    [("d/a.csv", "d/a.csv"), ("d", "d/*.csv"), ("d/a.csv", "d"), ("d/../d/a.csv", "link/a.csv")],
)
def test_an_input_is_never_replaced(tmp_path, output, given):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/a.csv").write_text("posts")
    (tmp_path / "link").symlink_to(tmp_path / "d")
    with pytest.raises(InputError, match=r"(destroy|inside) the input"):
        Output(LocalPath(f"{tmp_path}/{output}"), True, [LocalPath(tmp_path / given)]).check()
