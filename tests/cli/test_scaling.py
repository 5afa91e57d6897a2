import pandas as pd


def test_a_sweep_writes_its_table_and_figure_and_leaves_no_data(ssmil, tmp_path):
    sizes = ("--users", 300, 100, "--keywords", 30, "--messages-per-user", 3, "--workers", 1)
    code, said = ssmil("scaling", *sizes, "--solvers", "sssm", "--output", tmp_path / "out")
    assert code == 0, said
    table = pd.read_csv(tmp_path / "out" / "scaling.csv")
    assert list(table.messages) == [300, 900] and set(table.dimension) == {"users"}
    phases = table[[name for name in table if name.endswith("_seconds")]].sum(axis=1)
    assert (phases <= table.seconds).all() and table.converged.all()
    assert (tmp_path / "out" / "scaling.png").read_bytes().startswith(b"\x89PNG")
    assert not (tmp_path / "out" / "data").exists()


def test_more_workers_than_slots_are_refused(ssmil, tmp_path):
    code, said = ssmil("scaling", "--workers", 1, 9999, "--output", tmp_path / "out")
    assert code == 2 and "task slots" in said
