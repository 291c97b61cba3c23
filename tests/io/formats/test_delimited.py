"""Delimited text and general-purpose formats: dialects, headers and corrupt files."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

import rkcnn_nb as rk


def assert_reads(path, table, *args, **options):
    X, y = rk.read_table(path, *args, **options)
    assert (
        X.columns.tolist() == table.columns[:-1].tolist()
        and X.index.tolist() == table.index.tolist()
    )
    np.testing.assert_array_equal(X, table.iloc[:, :-1])
    assert y.tolist() == table["status"].tolist() and y.index.equals(X.index)


DIALECTS = {
    "clean": lambda t: t.to_csv(),
    "tabs": lambda t: t.to_csv(sep="\t", na_rep="NA"),
    "decimal commas": lambda t: t.to_csv(sep=";", decimal=","),
    "byte-order delimiter": lambda t: "\ufeff" + t.to_csv(lineterminator="\r\n"),
    "title": lambda t: "Study 7, final\n\n" + t.to_csv(),
    "padded title": lambda t: (
        "Study 7;;;;;;\n;;;;;;\n" + t.to_csv(sep=";", decimal=",") + ";;;;;;\n"
    ),
    "blank rows": lambda t: t.to_csv().replace("ill\n", "ill\n\n,,,,,,\n"),
    "trailing commas": lambda t: t.to_csv().replace("\n", ",\n"),
    "spaces": lambda t: t.to_csv().replace(",", " , "),
    "quoted": lambda t: t.to_csv(quoting=1),
    "comments": lambda t: "# made by a, b and c\n" * 50 + t.to_csv(),
    "commented header": lambda t: "# a note\n#" + t.to_csv(sep="\t"),
    "old Mac lines": lambda t: "Study 7\r" + t.to_csv(lineterminator="\r"),
    "bars": lambda t: t.to_csv(sep="|"),
    "ids last": lambda t: (
        t[t.columns[:-1]].assign(status=t["status"], sample=t.index).to_csv(index=False)
    ),
    "write.table": lambda t: t.to_csv(sep=" ", index_label=False, quoting=2),
    "write.table, unquoted": lambda t: t.to_csv(
        sep=" ", index_label=False, na_rep="NA"
    ),
    "from R": lambda t: t.to_csv(sep="\t", index_label=False),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_read_table_parses_each_dialect(dialect, table, tmp_path):
    (tmp_path / "t.csv").write_bytes(DIALECTS[dialect](table).encode())
    assert_reads(tmp_path / "t.csv", table, "status")


def test_read_table_reads_gzip_xlsx_and_transposed_files(table, tmp_path):
    (tmp_path / "t.tsv.gz").write_bytes(gzip.compress(table.to_csv(sep="\t").encode()))
    assert_reads(tmp_path / "t.tsv.gz", table, "status")
    table.to_excel(tmp_path / "t.xlsx", startrow=2)
    assert_reads(tmp_path / "t.xlsx", table, "status")
    table.iloc[:, :-1].T.rename_axis("symbol").assign(description="a gene").to_csv(
        tmp_path / "genes.csv"
    )
    table[["status"]].assign(age=40).sort_index().to_csv(tmp_path / "labels.csv")
    assert_reads(
        tmp_path / "genes.csv", table, "status", labels=tmp_path / "labels.csv"
    )
    new, _ = rk.read_table(tmp_path / "genes.csv", like=table.iloc[:, [4, 0, 2]])
    np.testing.assert_array_equal(new, table.iloc[:, [4, 0, 2]])


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "no table"),
        (b"id,a,y\n", "no rows"),
        (b"id;a\ns;1,234\nt;2,500\n", "decimals or thousands"),
        (b"id,a,b\ns,1,2\n", "no columns called 'y'"),
        (b"id,a,y\ns,1,x\nt,oops,z\n", "'oops' in row t"),
        (b"id,a,y\ns,1,\nt,2,\n", "No sample is left"),
        (b"id,a,b,y\ns,<1,1,x\nt,<2,2,z\n", "'<1' in row s"),
        (b'id,a,b,y\ns,"1,200",1,x\nt,"1,300",2,z\n', "'1,200' in row s"),
        (b"id,a,y\ns,1,no\nt,2,No\nu,3,yes\n", "differ only in case"),
        (b"id,a,y\ns,1,x\nt,2,z\nu,2,z,9\n", "Line 4 has 4 cells"),
        (b"id,a,y\n" + b"s,1,x\n" * 50 + b"t,2\x005,z\n", "NUL"),
        (b"id,a,y\n" + b"s,1,x\n" * 50 + b'"t,2,z\nu",3,z\n', "quote"),
        (b"id,s,t\nMYC,1,2\ny,a,b\n", "is a row"),
        (b"id,y,a,b\ns,x,1,2\nt,z,1", "Line 3 has 3 cells"),
        (b"id;a;y\ns;1,234;x\nt;2,500;z\n", "decimals or thousands"),
        ("id,ä,y\ns,1,x\n".encode("latin-1"), "not utf-8"),
    ],
)
def test_read_table_names_the_cause_of_an_error(content, message, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        rk.read_table(tmp_path / "t.csv", "y")


@pytest.mark.parametrize(
    "names", [["a"], ["a", "b"], ["weight\n(kg)", "b", "c"]], ids=str
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_read_table_reads_narrow_tables_and_multiline_names(
    names, suffix, tmp_path, rng
):
    table = pd.DataFrame(
        rng.random((3, len(names))).round(2), ["s1", "s2", "s3"], names
    )
    (table.to_csv if suffix == "csv" else table.to_excel)(
        path := tmp_path / f"a.{suffix}"
    )
    pd.Series(list("uvu"), table.index, name="y").to_csv(tmp_path / "y.csv")
    X, y = rk.read_table(path, labels=tmp_path / "y.csv")
    assert X.to_dict() == table.to_dict() and y.tolist() == list("uvu")
    if suffix == "xlsx":
        with pytest.raises(ValueError, match="Sheet1"):
            rk.read_table(path, sheet="another")


def test_read_table_parses_booleans_in_the_first_column(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "a,b\nTRUE,TRUE\nTRUE,TRUE\nNone,None\nFALSE,FALSE\n"
    )
    np.testing.assert_array_equal(rk.read_table(path)[0].T, [[1, 1, np.nan, 0]] * 2)


def test_read_table_skips_padded_titles_above_a_wide_table(write_file, rng):
    wide = pd.DataFrame(rng.random((3, 2100)).round(2), list("abc")).add_prefix("g")
    titles = "".join(
        title + "," * 2100 + "\n" for title in ["Study", "", "May", "", ""]
    )
    pd.testing.assert_frame_equal(
        rk.read_table(write_file(titles + wide.to_csv())).X, wide, check_names=False
    )


def test_read_table_ignores_semicolons_inside_cells(write_file, tmp_path, table):
    marked = table.assign(exons=";".join(map(str, range(90))))
    assert_reads(write_file(marked.to_csv(sep="\t")), table, "status")
    marked.to_excel(tmp_path / "t.xlsx")
    assert_reads(tmp_path / "t.xlsx", table, "status")


def test_read_table_refuses_an_ambiguous_delimiter(write_file):
    path = write_file("id;x,y\na;1,b\nc;2,d\n".replace("1,", "u,").replace("2,", "v,"))
    with pytest.raises(ValueError, match="delimiter="):
        rk.read_table(path)
    assert rk.read_table(write_file("id:a\ns:1\nt:2\n"), delimiter=":").X[
        "a"
    ].tolist() == [1, 2]


def test_read_table_checks_a_file_parsed_on_threads(tmp_path, rng):
    table = pd.DataFrame(rng.random((30_000, 10)), [f"{i:06}" for i in range(30_000)])
    table = table.rename(columns=str).assign(status=rng.choice(["-", "+"], 30_000))
    table.to_csv(path := tmp_path / "large.csv")
    X, y = rk.read_table(path, "status")
    np.testing.assert_allclose(X, table.iloc[:, :-1], atol=1e-15)
    assert y.to_dict() == table["status"].to_dict()
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="Line 30001"):
        rk.read_table(path, "status")


def test_read_table_limits_the_decompressed_size(tmp_path):
    rows = gzip.compress(b"s,1,x\n" * 10**6)
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"id,a,y\n") + rows * 20)
    with pytest.raises(ValueError, match="unpacks to over 50 MB"):
        rk.read_table(path, "y")
    path.write_bytes(rows[:100])
    with pytest.raises(ValueError, match="Cannot read t.csv.gz"):
        rk.read_table(path, "y")


def test_read_table_reports_corrupt_workbooks_and_formula_errors(tmp_path, table):
    table.to_excel(path := tmp_path / "t.xlsx")
    assert_reads(path, table, "status", decimal=",")
    with (
        zipfile.ZipFile(path) as good,
        zipfile.ZipFile(tmp_path / "bad.xlsx", "w") as bad,
    ):
        for name in good.namelist():
            bad.writestr(name, good.read(name)[: -50 if "sheet1" in name else None])
    with pytest.raises(ValueError, match="bad.xlsx: The workbook is damaged"):
        rk.read_table(tmp_path / "bad.xlsx", "status")
    for errors in (["#DIV/0!", *table["SRC"][1:]], "#DIV/0!"):
        table.assign(SRC=errors).to_excel(path)
        with pytest.raises(ValueError, match="'SRC' has '#DIV/0!'"):
            rk.read_table(path, "status")


def test_read_table_reads_parquet(tmp_path, table):
    pytest.importorskip("pyarrow")
    table.to_parquet(path := tmp_path / "t.parquet")
    assert_reads(path, table, "status")


@pytest.mark.parametrize(
    "header",
    [
        ",baseline,,week 12,,\nid,weight,glucose,weight,glucose,y",
        ",baseline,baseline,week 12,week 12,\nid,weight,glucose,weight,glucose,y",
        "id,baseline,,week 12,,y\n,weight,glucose,weight,glucose,",
        "id,baseline,baseline,week 12,week 12,y\n,weight,glucose,weight,glucose,",
    ],
)
def test_read_table_joins_two_header_rows(header, write_file):
    path = write_file(header + "\ns1,70,5,68,4,u\ns2,80,6,81,7,v\ns3,1,2,3,4,u\n")
    X, y = rk.read_table(path, "y")
    assert X.loc["s1"].to_dict() == {
        "baseline weight": 70,
        "baseline glucose": 5,
        "week 12 weight": 68,
        "week 12 glucose": 4,
    }
    assert y.tolist() == list("uvu")


@pytest.mark.parametrize(
    "line",
    [
        "#q2:types" + "\tnumeric" * 5 + "\tcategorical",
        "#q2:types\tnumeric",
        "string" + "\tfloat" * 5 + "\tstring",
        "\tmg\tmg\tmM\tmM\tkg\t",
    ],
)
@pytest.mark.parametrize("prefix", ["", "#"])
def test_read_table_skips_a_line_of_types(line, prefix, table, write_file):
    text = prefix + table.to_csv(sep="\t").replace("\n", f"\n{line}\n", 1)
    if prefix and not line.startswith("#"):
        text = text.removeprefix(prefix)
    assert_reads(path := write_file(text), table, "status")
    assert "describes the columns" in set(rk.read_table(path).notes["reason"])


def test_read_table_skips_types_in_a_labels_file(write_file):
    labels = write_file("id,y\n#q2:types,categorical\ns1,u\ns2,v\n")
    study = rk.read_table(write_file("gene,s1,s2\nMYC,1,2\n"), labels=labels)
    assert study.y.tolist() == ["u", "v"] and "sample" not in set(study.notes["kind"])


def test_read_table_does_not_take_a_failed_sample_for_a_subheader(write_file):
    with pytest.raises(ValueError, match="'failed' in row s1"):
        rk.read_table(write_file("id,a,b,y\ns1,failed,failed,u\ns2,1,2,u\n"), "y")


@pytest.mark.parametrize("character", "\x01\t\x0b\x0c\r\x1a\x1c\x7f\x85")
@pytest.mark.parametrize("cell", ["MYC", "ill", "-0.5"])
def test_read_table_ignores_a_control_character(character, cell, table, write_file):
    table["SRC"] = -0.5
    text = table.to_csv(quoting=1).replace(f'"{cell}"', f'"{cell}{character}"')
    assert_reads(write_file(text), table, "status")


@pytest.mark.parametrize(
    "text, message",
    [
        ("^DATABASE = GeoMiame\n!Database_name = GEO\n", "SOFT.*series matrix"),
        ("%%MatrixMarket matrix coordinate integer general\n", "Cell Ranger directory"),
        ("N_unmapped\t1\t1\t1\nENSG1\t5\t2\t3\n", "one sample in three measures"),
    ],
)
def test_read_table_names_an_unsupported_format(text, message, write_file):
    with pytest.raises(ValueError, match=message):
        rk.read_table(write_file(text))


def test_read_table_follows_arff_types(write_file):
    text = """@relation r
@attribute dose integer
@attribute site {1,2,30}
@attribute 'a score' INTEGER [0,8]
@attribute flag {0,1}
@attribute y {u,v}
@data
0.9,30,8,0,u
2,1,0,1,v
3,2,4,1,v
"""
    X, _ = rk.read_table(path := write_file(text, ".arff"), "y")
    assert X.to_dict("list") == {
        "dose": [0.9, 2, 3],
        "a score": [8, 0, 4],
        "flag": [0, 1, 1],
        "site": ["30", "1", "2"],
    }
    assert X["site"].dtype == "category"
    pd.testing.assert_frame_equal(rk.read_table(path, like=X).X, X)
