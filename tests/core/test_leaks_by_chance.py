import numpy as np
import pandas as pd
import pytest

import randstab as rs
from randstab.core.leaks import first_leak


@pytest.mark.parametrize(("rows", "refused"), [(20, False), (200, True)])
def test_a_column_that_matches_a_rare_class_is_a_leak_only_beyond_chance(rows, refused):
    """Of the markers that 2 of 20 people have, 1 in 190 is had by just the 2 who are ill."""
    ill = (np.arange(rows) % 10 == 3) * 1
    X = pd.DataFrame({"marker": np.where(ill, "present", "absent"), "age": np.arange(rows) ** 0.5})
    data = rs.Dataset(X[["age"]], ill)
    assert (first_leak(X, data.targets, data.coding, "ill", ()) is not None) == refused
