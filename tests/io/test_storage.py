import pytest

from ssmil_spark.errors import InputError
from ssmil_spark.io.storage import check_output, exists, read_bytes, staged_output, write_bytes


def save_model(spark, path, content, **options):
    with staged_output(spark, path, marker="model.json", **options) as staged:
        write_bytes(spark, f"{staged}/model.json", content)


def test_bytes_come_back_after_an_edit_and_leave_no_checksum_file(spark, tmp_path):
    path = tmp_path / "new folder" / "100% [a].bin"
    assert not exists(spark, path)
    write_bytes(spark, path, bytes(range(256)))
    assert read_bytes(spark, path) == path.read_bytes() == bytes(range(256))
    path.write_bytes(b"edited")
    assert read_bytes(spark, path) == b"edited"
    assert list(path.parent.iterdir()) == [path]


def test_a_missing_file_is_named(spark, tmp_path):
    with pytest.raises(InputError, match=r"gone\.json"):
        read_bytes(spark, tmp_path / "gone.json")


def test_an_output_is_replaced_only_when_asked(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(spark, "m", b"old", overwrite=False)
    with pytest.raises(InputError, match="--overwrite"):
        save_model(spark, "m", b"new", overwrite=False)
    save_model(spark, "m/", b"new", overwrite=True)
    assert (tmp_path / "m/model.json").read_bytes() == b"new"
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_the_old_result_survives_a_failed_run(spark, tmp_path):
    (tmp_path / "users.csv").write_text("old")
    with (
        pytest.raises(KeyboardInterrupt),
        staged_output(spark, tmp_path / "users.csv", overwrite=True) as staged,
    ):
        write_bytes(spark, staged, b"half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_somebody_elses_folder_is_kept_even_with_a_file_of_the_markers_name(spark, tmp_path):
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(InputError, match="did not write"):
        check_output(spark, tmp_path, overwrite=True, marker="model.json")


def test_our_folder_is_kept_if_it_is_of_another_kind_or_a_file_was_added(spark, tmp_path):
    save_model(spark, tmp_path / "m", b"{}", overwrite=False)
    with pytest.raises(InputError, match="did not write"):
        check_output(spark, tmp_path / "m", overwrite=True, marker="metrics.json")
    (tmp_path / "m/notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        check_output(spark, tmp_path / "m", overwrite=True, marker="model.json")


@pytest.mark.parametrize(
    ("output", "given"),
    [("d/a.csv", "d/a.csv"), ("d", "d/*.csv"), ("d/a.csv", "d"), ("d/../d/a.csv", "link/a.csv")],
)
def test_an_input_is_never_replaced(spark, tmp_path, output, given):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/a.csv").write_text("posts")
    (tmp_path / "link").symlink_to(tmp_path / "d")
    with pytest.raises(InputError, match=r"(destroy|inside) the input"):
        check_output(spark, f"{tmp_path}/{output}", overwrite=True, inputs=[tmp_path / given])
