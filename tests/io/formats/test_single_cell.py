"""AnnData files and Cell Ranger directories."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

import rkcnn_nb as rk


def get_reasons(study):
    return dict(zip(study.notes["name"], study.notes["reason"]))


GENES = {"MYC": [10, 0, 31], "TP53": [5, 72, 8]}


STATES = ["ill", "well", "ill"]


def assert_expected_study(study):
    assert study.X.to_dict("list") == GENES
    assert study.y.tolist() == STATES


def test_read_table_keeps_h5ad_counts_sparse(tmp_path):
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(
        sparse.csr_matrix(pd.DataFrame(GENES)),
        pd.DataFrame(
            {"state": STATES, "donor": list("aab"), "depth": 9.5}, list("stu")
        ),
        pd.DataFrame(index=list(GENES)),
    )
    data.write_h5ad(path := tmp_path / "t.h5ad")
    study = rk.read_table(path, "state")
    assert_expected_study(study)
    assert study.X.sparse.density == pytest.approx(5 / 6)
    assert study.groups.tolist() == list("aab") and "depth" in get_reasons(study)
    with pytest.warns(UserWarning, match="SRC"):
        new, _ = rk.read_table(path, like=pd.DataFrame({"SRC": [0.0], "MYC": [0.0]}))
    np.testing.assert_array_equal(new.sparse.to_dense().T, [[np.nan] * 3, GENES["MYC"]])


def test_read_table_selects_h5ad_layer_raw_and_var_column(tmp_path):
    anndata = pytest.importorskip("anndata")
    counts = pd.DataFrame(GENES).to_numpy(float)
    obs = pd.DataFrame({"sample": STATES}, list("stu"))
    var = pd.DataFrame({"symbol": list(GENES)}, ["ENSG1", "ENSG2"])
    data = anndata.AnnData(np.log1p(counts), obs, var, layers={"counts": counts})
    data.write_h5ad(path := tmp_path / "t.h5ad")
    np.testing.assert_array_equal(rk.read_table(path, "sample").X, np.log1p(counts))
    study = rk.read_table(path, "sample", layer="counts", id_column="symbol")
    assert_expected_study(study)
    pd.testing.assert_frame_equal(
        rk.read_table(path, like=study.X, layer="counts").X, study.X
    )
    with pytest.raises(ValueError, match="'X', 'counts'; got 'raw'"):
        rk.read_table(path, layer="raw")
    data.raw = anndata.AnnData(counts, obs, var)
    data[:, :1].copy().write_h5ad(path)
    assert_expected_study(
        rk.read_table(path, "sample", layer="raw", id_column="symbol")
    )


@pytest.mark.filterwarnings("ignore")
def test_read_table_agrees_with_anndata_on_record_arrays(tmp_path):
    anndata = pytest.importorskip("anndata")
    import h5py

    with h5py.File(path := tmp_path / "old.h5ad", "w") as file:
        file["X"] = pd.DataFrame(GENES).to_numpy("f4")
        file["obs"] = np.array(
            [(b"s", 0), (b"t", 1), (b"u", 0)], [("index", "S1"), ("state", "i1")]
        )
        file["var"] = np.array(
            [(b"MYC", 1), (b"TP53", 2)], [("index", "S4"), ("n", "i4")]
        )
        file["uns/state_categories"] = np.array([b"ill", b"well"])
    study = rk.read_table(path, "state")
    assert_expected_study(study)
    assert study.y.to_dict() == anndata.read_h5ad(path).obs["state"].to_dict()
    assert rk.read_table(path, like=study.X.iloc[:, ::-1]).X.to_dict("list") == GENES


@pytest.mark.parametrize("version", [2, 3])
def test_read_table_reads_a_cell_ranger_directory(version, tmp_path, write_file):
    (directory := tmp_path / "filtered").mkdir()
    mmwrite(directory / "matrix.mtx", sparse.coo_array(pd.DataFrame(GENES).T))
    (directory / "barcodes.tsv").write_text("AC-1\nAG-1\nAT-1\n")
    if version == 2:
        (directory / "genes.tsv").write_text("ENSG1\tMYC\nENSG2\tTP53\n")
    else:
        (directory / "features.tsv").write_text(
            "ENSG1\tMYC\tGene Expression\nENSG2\tTP53\tGene Expression\n"
        )
        for path in list(directory.iterdir()):
            path.with_name(f"GSM1_{path.name}.gz").write_bytes(
                gzip.compress(path.read_bytes())
            )
            path.unlink()
    labels = write_file("barcode,state\nAT-1,ill\nAC-1,ill\nAG-1,well\n")
    study = rk.read_table(directory, labels=labels)
    assert_expected_study(study)
    assert study.X.sparse.density == pytest.approx(5 / 6)
    assert list(rk.read_table(directory, id_column="gene_ids").X) == ["ENSG1", "ENSG2"]
    next(directory.glob("*barcodes*")).unlink()
    with pytest.raises(ValueError, match="one barcodes.tsv; got 0"):
        rk.read_table(directory)
