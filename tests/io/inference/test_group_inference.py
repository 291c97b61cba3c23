"""Ids that repeat become the groups or stop the read; measurements do neither."""

import pickle

import numpy as np
import pandas as pd
import pytest

import rkcnn_nb as rk


def test_read_table_finds_patients_in_either_file(write_file):
    path = write_file("sample,patient,batch,a,y\ns1,7,1,1,u\ns2,7,2,3,v\ns3,8,2,9,v\n")
    study = rk.read_table(path, "y")
    assert study.groups.tolist() == ["7", "7", "8"] and list(study.X) == ["batch", "a"]
    assert rk.read_table(path, "y", groups="none").groups is None
    assert list(rk.read_table(path, "y", groups="batch").X) == ["a"]
    genes = write_file("gene,s1,s2,s3\nMYC,1,2,3\nSRC,4,5,6\n")
    sheet = write_file("sample,donor_id,y\ns3,b,u\ns2,a,v\ns1,a,v\n")
    study = pickle.loads(pickle.dumps(rk.read_table(genes, "y", labels=sheet)))
    assert study.groups.to_dict() == {"s1": "a", "s2": "a", "s3": "b"}


REFUSAL = r"groups=.*--groups"


def make_study(rng, sizes, effect=3.0, shuffle=True):
    """Return each sample's subject, and a table whose labels are random by subject."""
    subjects = np.repeat(np.arange(len(sizes)), sizes)
    if shuffle:
        subjects = rng.permutation(subjects)
    values = effect * rng.normal(size=(len(sizes), 10))[subjects]
    frame = pd.DataFrame(values + rng.normal(size=values.shape)).add_prefix("g")
    frame.index = [f"s{i}" for i in range(len(frame))]
    return subjects, frame.assign(y=(rng.permutation(len(sizes)) % 2)[subjects])


def assert_same_partition(groups, expected):
    np.testing.assert_array_equal(pd.factorize(groups)[0], pd.factorize(expected)[0])


@pytest.mark.parametrize("name", ["person_id", "pt_id", "rat_id", "who"])
@pytest.mark.parametrize("in_labels_file", [False, True])
def test_read_table_groups_by_repeated_ids(name, in_labels_file, rng, write_file):
    subjects, frame = make_study(rng, [3] * 20)
    frame[name] = [f"P{i}" for i in subjects]
    frame["age"] = rng.integers(30, 70, 20)[subjects]
    if in_labels_file:
        labels = write_file(frame[[name, "age", "y"]].to_csv())
        study = rk.read_table(
            write_file(frame.iloc[:, :10].T.to_csv()), "y", labels=labels
        )
    else:
        study = rk.read_table(write_file(frame.to_csv()), "y")
        assert "age" in study.X
    assert_same_partition(study.groups, subjects)


DESIGNS = {
    "balanced": ([3] * 20, 3, True),
    "balanced, no subject effect": ([3] * 20, 0, True),
    "unbalanced": ([1, 2, 3, 4, 5] * 5, 3, True),
    "unbalanced in runs, no subject effect": ([1, 2, 3, 4, 5] * 5, 0, False),
    "few repeats": ([1] * 50 + [2] * 8, 3, True),
    "few subjects": ([30] * 10, 3, False),
    "long series": (range(40, 70), 3, True),
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("location", ["column", "row", "labels file"])
@pytest.mark.parametrize("is_serial", [False, True])
def test_read_table_refuses_numeric_ids(design, location, is_serial, rng, write_file):
    subjects, frame = make_study(rng, *DESIGNS[design])
    numbers = np.arange(1, 99) if is_serial else rng.choice(9 * 10**6, 99) + 10**6
    frame.insert(5, "SUBJID", numbers[subjects])
    labels = None
    if location == "labels file":
        labels = write_file(frame[["SUBJID", "y"]].to_csv())
        frame = frame.drop(columns=["SUBJID", "y"])
    path = write_file((frame.T if location == "row" else frame).to_csv())
    options = {"labels": labels, "samples_in": "columns" if location == "row" else None}
    with pytest.raises(ValueError, match=f"SUBJID.*{REFUSAL}"):
        rk.read_table(path, "y", **options)
    study = rk.read_table(path, "y", groups="SUBJID", **options)
    assert_same_partition(study.groups, subjects)
    assert "SUBJID" not in study.X
    assert rk.read_table(path, "y", groups="none", **options).groups is None


def test_read_table_refuses_few_ids_beside_sample_ids(rng, write_file):
    subjects, frame = make_study(rng, [10] * 4)
    with pytest.raises(ValueError, match=f"rat_id.*{REFUSAL}"):
        rk.read_table(write_file(frame.assign(rat_id=subjects).to_csv()), "y")


def test_read_table_refuses_an_id_that_links_the_groups(rng, write_file):
    subjects, frame = make_study(rng, [4] * 20, shuffle=False)
    frame = frame.assign(biopsy_id=np.arange(80) // 2, MRN=subjects + 500)
    with pytest.raises(ValueError, match=f"MRN.*{REFUSAL}"):
        rk.read_table(write_file(frame.to_csv()), "y")


def test_read_table_excludes_a_second_id_of_the_groups(rng, write_file):
    subjects, frame = make_study(rng, [3] * 20)
    frame = frame.assign(patient=subjects, MRN=734_001 + 13 * subjects)
    study = rk.read_table(write_file(frame.to_csv()), "y")
    assert "MRN" not in study.X and "MRN" in set(study.notes["name"])


@pytest.mark.parametrize("n_samples", [24, 60, 600])
@pytest.mark.parametrize("seed", range(3))
def test_read_table_keeps_ordinary_integer_columns(n_samples, seed, write_file):
    rng = np.random.default_rng(seed)
    age = np.sort(rng.integers(20, 80, n_samples))
    depth = rng.lognormal(size=(n_samples, 1))
    counts = rng.poisson(depth * np.geomspace(0.1, 1e5, 100))
    frame = (
        pd.DataFrame(counts)
        .add_prefix("g")
        .assign(
            age=age,
            birth_year=2020 - age,
            genotype=rng.integers(0, 3, n_samples),
            month=np.arange(n_samples) % 12 + 1,
            salary=rng.integers(30, 99, n_samples) * 1000,
        )
    )
    text = frame.assign(site=rng.choice(list("abcde"), n_samples), y=age // 20).to_csv()
    study = rk.read_table(write_file(text), "y")
    assert list(study.X) == list(frame) and study.groups is None
