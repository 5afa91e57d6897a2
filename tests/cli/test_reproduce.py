import json

import pandas as pd

from ssmil_spark.experiments.paper.published import TABLE_II


def test_quick_mode_gives_every_row_and_figure(command, real_data, tmp_path):
    flu = real_data / "flu" / "data.mat"
    code, said = command("reproduce", "--quick", "--flu", flu, "--output", tmp_path / "out")
    assert code == 0, said
    assert "no text and no keyword names" in said
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    for name, published in TABLE_II.items():
        assert results[name].keys() > published.keys()
    assert results["synthetic"]["Bayes rule"]["auc"] > 0.85
    page = (tmp_path / "out" / "results.md").read_text()
    assert f"{results['flu']['miFV']['auc']:.3f} (0.841)" in page
    for figure in ("figure1.png", "figure2.png", "figure3.png"):
        assert figure in page and (tmp_path / "out" / figure).read_bytes().startswith(b"\x89PNG")


def test_text_tables_count_affirmed_keywords_and_quote_posts_literally(ssmil, tmp_path):
    rows = []
    for user in range(30):
        rows.append((f"u{user}", "no fever, just a tired bus driver", user % 2))
        if user % 2:
            rows.append((f"u{user}", "fever | headache <b>[x](y)", 1))
    pd.DataFrame(rows, columns=["user_id", "text", "label"]).to_parquet(tmp_path / "posts.parquet")
    paths = ("--input", tmp_path / "posts.parquet", "--output", tmp_path / "out")
    code, said = ssmil("reproduce", "--quick", "--parts", "texts", *paths)
    assert code == 0, said
    page = (tmp_path / "out" / "results.md").read_text()
    assert "| 1 | fever (15) | tired (30) |\n| 2 | headache (15) |  |" in page
    assert r"| fever | fever \| headache \<b\>\[x\]\(y\) |" in page


def test_a_part_without_its_data_is_refused(ssmil, tmp_path):
    code, said = ssmil("reproduce", "--parts", "timing", "--output", tmp_path / "out")
    assert code == 2 and "needs --flu" in said
