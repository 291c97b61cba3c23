"""Joining a table to its labels file."""

import numpy as np
import pandas as pd
import pytest

import rkcnn_nb as rk


def get_reasons(study):
    return dict(zip(study.notes["name"], study.notes["reason"]))


LABELS = "sample,state\ns3,ill\ns1,ill\ns2,well\n"


@pytest.mark.parametrize("name", ["sample_id", "Sample", "tube"])
@pytest.mark.parametrize("id_column", [None, "sample_id"])
def test_read_table_does_not_join_on_row_numbers(name, id_column, tmp_path):
    ids, data, labels = (
        ["s1", "s2", "s3"],
        tmp_path / "data.csv",
        tmp_path / "labels.csv",
    )
    pd.DataFrame({"sample_id": ids, "a": [1.5, 2.5, 3.5]}).to_csv(data)
    pd.DataFrame({name: ids[::-1], "y": ["ill", "ill", "well"]}).to_csv(labels)
    X, y = rk.read_table(data, "y", labels=labels, id_column=id_column)
    assert list(X) == ["a"] and y.to_dict() == {"s1": "well", "s2": "ill", "s3": "ill"}
    pd.DataFrame({name: ["t1", "t2", "t3"], "y": "ill"}).to_csv(labels)
    with pytest.raises(ValueError, match="None of the ids in labels.csv"):
        rk.read_table(data, "y", labels=labels, id_column=id_column)


def test_read_table_joins_on_row_numbers_without_other_ids(tmp_path):
    data, labels = tmp_path / "data.csv", tmp_path / "labels.csv"
    pd.DataFrame({"a": [1.5, 2.5], "b": [0.5, 0.1]}).to_csv(data)
    pd.DataFrame({"site": ["p", "q"], "y": ["well", "ill"]}, [1, 0]).to_csv(labels)
    assert rk.read_table(data, "y", labels=labels)[1].tolist() == ["ill", "well"]
    pd.DataFrame({"id": [1, 0], "a": [1.5, 2.5]}).to_csv(data)
    with pytest.raises(ValueError, match="id_column="):
        rk.read_table(data, "y", labels=labels)
    assert rk.read_table(data, "y", labels=labels, id_column="id").y.tolist() == [
        "well",
        "ill",
    ]


def test_read_table_prefers_sample_ids_to_patient_ids(write_file):
    path = write_file("sample,patient,a\nS1,p,1\nS2,p,2\n")
    labels = write_file("sample,patient,y\ns2,p,tumor\ns1,p,normal\n")
    assert rk.read_table(path, "y", labels=labels).y.tolist() == ["normal", "tumor"]


@pytest.mark.parametrize("cells", [("failed", "failed"), ("1.5", "failed")])
def test_read_table_refuses_text_in_a_labeled_sample(cells, write_file):
    path = write_file("gene,s1,s2,s3\nMYC,1,{},3\nSRC,4,{},6\n".format(*cells))
    with pytest.raises(ValueError, match="'s2' has 'failed'"):
        rk.read_table(path, labels=write_file(LABELS))


def test_read_table_matches_respelled_ids(write_file):
    path = write_file("gene,S1,X2.b,out/s3.sorted.bam,s4\nMYC,1,2,3,4\nSRC,5,6,7,8\n")
    labels = write_file(
        "#Sample\tState\n#STRING\tSTRING\nid\tstate\ns3\tc\n2-b\tb\ns1\ta\ns9\ta\n"
    )
    with pytest.warns(UserWarning, match="no label.*1 in all: 's4'"):
        study = rk.read_table(path, labels=labels)
    assert study.y.tolist() == list("abc") and study.X["MYC"].tolist() == [1, 2, 3]
    assert "not in" in get_reasons(study)["s9"] and "S1 as s1" in get_reasons(study)


def test_read_table_accepts_labels_without_a_header(write_file):
    path = write_file("gene,s1,s2,s3\nMYC,1,2,3\nSRC,4,5,6\n")
    _, y = rk.read_table(path, labels=write_file(LABELS.partition("\n")[2]))
    assert y.to_dict() == {"s1": "ill", "s2": "well", "s3": "ill"}


def test_read_table_orients_numbered_samples_and_genes(write_file, rng):
    genes = pd.DataFrame(rng.random((30, 4)), range(1, 31), range(1, 5))
    labels = write_file("sample,y\n1,a\n2,a\n3,b\n4,b\n")
    assert rk.read_table(write_file(genes.to_csv()), labels=labels).X.shape == (4, 30)
    square = write_file(genes[:4].to_csv(index_label="id"))
    with pytest.raises(ValueError, match="samples_in="):
        rk.read_table(square, labels=labels)
    X, _ = rk.read_table(square, labels=labels, samples_in="columns")
    np.testing.assert_allclose(X, genes[:4].T)


@pytest.mark.parametrize(
    "pattern", [r"D:\data\{}.d", "/runs/{}/quant.sf", "TPM_{}", "{} (raw)"]
)
def test_read_table_matches_ids_inside_longer_names(pattern, write_file):
    ids = ["run_a1", "run_a10", "run_a1_b"]
    names = [pattern.format(name) for name in ids]
    for columns, keys in [(names, ids), (ids, names)]:
        path = write_file(pd.DataFrame([[1, 2, 3]], ["MYC"], columns).to_csv())
        labels = write_file(pd.Series(list("uvw"), keys, name="y")[::-1].to_csv())
        assert rk.read_table(path, labels=labels).y.tolist() == list("uvw")


def test_read_table_refuses_an_id_inside_two_names(write_file):
    path = write_file("gene,tumor_s1,normal_s1\nMYC,1,2\n")
    with pytest.raises(ValueError, match="None of the ids"):
        rk.read_table(path, labels=write_file(LABELS))


@pytest.mark.parametrize("placeholder", ["#DIV/0!", "#REF!", "[Pending]"])
def test_read_table_takes_placeholders_as_missing(placeholder, write_file):
    text = "id,patient,a,y\ns,{0},1,u\nt,{0},2,v\nu,p,3,u\nv,p,4,v\nw,q,5,{0}\n"
    with pytest.warns(UserWarning, match="no label.*'w'"):
        study = rk.read_table(write_file(text.format(placeholder)), "y")
    assert set(study.y) == {"u", "v"}
    assert pd.factorize(study.groups)[0].tolist() == [0, 1, 2, 2]


def test_read_table_refuses_an_empty_column_of_labels(write_file):
    labels = write_file("sample,state\ns1,\ns2,\n")
    with pytest.raises(ValueError, match="a filled column of labels"):
        rk.read_table(write_file("gene,s1,s2\nMYC,1,2\n"), labels=labels)
