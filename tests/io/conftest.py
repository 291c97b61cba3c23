"""Fixtures for the tests of `read_table`."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def write_file(tmp_path):
    def write(text, suffix=".txt"):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}{suffix}"
        path.write_bytes(text.encode())
        return path

    return write


@pytest.fixture
def table(rng):
    status = np.array(["ill", "well"] * 12)
    values = (
        rng.normal(size=(24, 5)) + 4 * (status == "ill")[:, None] * [0, 1, 0, 0, 0]
    ).round(2)
    values[3, 2] = np.nan
    ids = pd.Index([f"{i:03}" for i in rng.permutation(24)], name="sample")
    return pd.DataFrame(values, ids, ["MYC", "TP53", "SRC", "NA", "β2M"]).assign(
        status=status
    )
