"""The command line."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rkcnn_nb as rk
from rkcnn_nb.cli.main import main

STUDY = ["t.csv", "--target", "status", "--folds", "2", "--models", "kNN"]


@pytest.fixture
def table(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = pd.Index([f"s{i}" for i in range(40)], name="sample")
    table = pd.DataFrame(rng.normal(size=(40, 4)), ids, ["MYC", "TGFβ", "=SRC", "KIT"])
    table["status"] = ["ill", "well"] * 20
    table.loc[table["status"] == "ill", "TGFβ"] += 6
    table.to_csv("t.csv")
    return table


def test_main_writes_every_output(table, capsys):
    table.rename(index={"s0": "<b>"}).to_csv("t.csv")
    new = table.groupby("status").mean().iloc[:, ::-1].set_axis(["=1+1", "b"])
    new.loc["strange"] = [80, -80, 80, -80]
    new.to_csv("new.csv")
    outputs = (
        "--figure f.PNG --output p.csv --report r.html --features g.xlsx --notes n.csv"
    )
    assert main([*STUDY, "--top", "1", "--predict", "new.csv", *outputs.split()]) == 0
    assert "TGFβ\n" in capsys.readouterr().out
    predictions = pd.read_csv("p.csv", index_col="sample")
    assert predictions["prediction"].to_dict() == {
        "'=1+1": "ill",
        "b": "well",
        "strange": "unassigned",
    }
    assert predictions["likeliest"].isin(["ill", "well"]).all()
    assert predictions["familiarity"].idxmin() == "strange"
    features = pd.read_excel("g.xlsx", index_col=0)
    assert features.index[0] == "TGFβ" and "=SRC" in features.index
    page = Path("r.html").read_text("utf-8")
    assert "names the samples" in page and "&lt;b&gt;" in page
    assert pd.read_csv("n.csv")["file"].tolist() == ["t.csv", "new.csv"]
    assert Path("f.PNG").read_bytes().startswith(b"\x89PNG")


def test_main_with_panel_needs_only_panel_features(table, rng):
    noise = pd.DataFrame(rng.normal(size=(40, 30)), table.index).add_prefix("g")
    table.join(noise).to_csv("t.csv")
    table.groupby("status")[["TGFβ"]].mean().rename_axis("id").to_csv("new.csv")
    predict = [*STUDY, "--predict", "new.csv", "--output", "p.csv"]
    assert main(predict) == 2
    assert main([*predict, "--panel", "1"]) == 0
    assert pd.read_csv("p.csv")["prediction"].tolist() == ["ill", "well"]


def test_main_groups_by_id_column(tmp_path, rng, capsys):
    replicates = np.repeat(rng.normal(size=(60, 40)), 2, axis=0)
    table = pd.DataFrame(replicates + rng.normal(0, 0.05, replicates.shape)).add_prefix(
        "g"
    )
    table.insert(0, "sample", [f"s{i}" for i in range(120)])
    table.insert(1, "patient", np.repeat(np.arange(60), 2))
    table["y"] = np.repeat(rng.permutation(60) % 2, 2)
    table.to_csv(path := tmp_path / "t.csv", index=False)

    def run_command(*options):
        assert main([str(path), "--target", "y", "--models", "kCNN", *options]) == 0
        out = capsys.readouterr().out
        return float(out.partition("\nkCNN")[2].split()[0]), out

    error, out = run_command()
    assert 35 < error < 65 and "'patient' stay in one fold: 60 groups" in out
    assert run_command("--groups", "none")[0] < 25


def test_main_applies_read_options_to_new_samples(table):
    genes = table.drop(columns="status").T.rename_axis("tube")
    genes.insert(0, "alias", list("abcd"))
    genes.assign(depth=900).to_csv("t.csv", sep=":")
    genes[::-1][["s0", "s1"]].assign(depth=900, blank=0).to_csv("new.csv", sep=":")
    table["status"].to_csv("y.csv")
    options = "--labels y.csv --id-column tube --drop depth blank --delimiter :"
    assert (
        main([*STUDY, *options.split(), "--predict", "new.csv", "--output", "p.csv"])
        == 0
    )
    assert pd.read_csv("p.csv")["sample"].tolist() == ["s0", "s1"]

    table.set_axis(pd.Index(range(700, 740), name="tube")).to_csv("t.csv")
    assert (
        main([*STUDY, "--id-column", "tube", "--predict", "t.csv", "--output", "p.csv"])
        == 0
    )
    assert pd.read_csv("p.csv")["sample"].tolist() == list(range(700, 740))


def test_main_uses_categorical_columns(table, capsys):
    table[["MYC", "status"]].assign(site=["arm", "leg"] * 20).to_csv("t.csv")
    assert main([*STUDY[:5], "--categorical", "site", "--top", "1"]) == 0
    assert capsys.readouterr().out.endswith("site\n")


def test_main_keeps_old_file_after_failed_write(table, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    Path("p.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    assert main([*STUDY, "--predict", "t.csv", "--output", "p.csv"]) == 2
    assert Path("p.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["p.csv", "t.csv"]


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--report ./t.csv", "would overwrite"),
        ("--notes a.csv --features a.csv", "would overwrite"),
        ("--report no/r.html", "directory that exists"),
        ("--output p.csv", "needs --predict"),
        ("--panel 0", "--panel"),
        ("--layer counts", "has no layers"),
        ("--drop MYK", "Cannot drop"),
        ("--groups ward", "no columns called 'ward'"),
        ("--encoding klingon", "encoding must name a codec"),
        ("--delimiter ;", "delimiter=';'"),
        ("--labels missing.csv", "missing.csv"),
    ],
)
def test_main_reports_usage_error_in_one_line(options, cause, table, capsys):
    assert main([*STUDY, *options.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_module_escapes_characters_that_stdout_cannot_encode(table):
    process = subprocess.run(
        [sys.executable, "-m", "rkcnn_nb", *STUDY],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert rb"TGF\u03b2" in process.stdout


def test_main_predicts_as_python_does_with_same_seed(table, rng):
    noise = pd.DataFrame(rng.normal(size=(40, 60)), table.index).add_prefix("g")
    table.drop(columns="TGFβ").join(noise).to_csv("t.csv")
    X, y = rk.read_table("t.csv", "status")
    (X + rng.normal(size=X.shape)).to_csv("new.csv")
    assert (
        main([*STUDY, "--seed", "3", "--predict", "new.csv", "--output", "p.csv"]) == 0
    )
    model = rk.AutoRkCNNClassifier(random_state=3).fit(X, y)
    expected = model.predict_proba(rk.read_table("new.csv", like=X)[0]).round(4)
    np.testing.assert_allclose(
        pd.read_csv("p.csv").filter(like="probability"), expected
    )


@pytest.mark.parametrize("options", [[], ["--balanced", "--repeats", "2"]])
def test_main_prints_scores_of_report(options, table, rng, capsys, monkeypatch):
    monkeypatch.setattr("rkcnn_nb.evaluation.models.N_TREES", 20)
    y = np.arange(47) % 3 == 0
    counts = rng.poisson(rng.lognormal(2, 2, 120) * rng.lognormal(0, 0.5, (47, 120)))
    counts[y, :10] *= 2
    pd.DataFrame(counts).add_prefix("g").add_prefix("s", axis=0).assign(
        status=y
    ).to_csv("t.csv")
    models = ["AutoRkCNN", "random forest"]
    assert main([*STUDY[:6], *models, "--report", "r.html", *options]) == 0
    out = capsys.readouterr().out
    page = Path("r.html").read_text()
    assert "Predicting status in t.csv" in page
    for model in models:
        error, _, mcc = out.partition(f"\n{model}")[2].split()[:3]
        cells = re.findall("<td>([^<]*)", page.partition(f'"row">{model}<')[2])
        assert [cells[0], cells[2]] == [f"{error}%", mcc]


@pytest.mark.parametrize(
    ("header", "id_format"),
    [
        *((header, "P{}") for header in ["patient_id", "person_id", "pt_id", "rat_id"]),
        *((header, "10{}") for header in ["SUBJID", "MRN", "patient #"]),
    ],
)
def test_main_never_splits_subject_across_folds(
    header, id_format, tmp_path, rng, capsys
):
    person = np.arange(60) // 3
    values = rng.normal(size=(20, 30))[person] + rng.normal(0, 0.1, (60, 30))
    table = pd.DataFrame(values).add_prefix("g")
    table.insert(0, header, [id_format.format(i) for i in person])
    table["y"] = rng.permutation(20)[person] % 2
    table.to_csv(path := tmp_path / "t.csv", index=False)
    arguments = [str(path), "--target", "y", "--models", "kCNN"]
    if main(arguments) == 2:
        assert "--groups" in capsys.readouterr().err
        assert main([*arguments, "--groups", header]) == 0
    out = capsys.readouterr().out
    assert "20 groups" in out and "30 features" in out
    assert float(out.partition("\nkCNN")[2].split()[0]) >= 25
