"""The rows that a sample of removals must not miss."""

import numpy as np
import pandas as pd

from randstab.core.arrays import Rows
from randstab.core.dataset import Dataset

_DEVIATIONS = 4


def outlying_units(data: Dataset) -> Rows:
    """The units with a value far from its column's mean, the farthest first.

    One such row can set a column's scale, or pull a fit, more than all the others together.
    """
    columns = [data.targets[:, None]] if data.classes is None else []
    if isinstance(data.X, pd.DataFrame):
        columns.append(data.X.select_dtypes("number").to_numpy(float, na_value=np.nan))
    elif isinstance(data.X, np.ndarray) and data.X.ndim == 2 and data.X.dtype.kind in "iuf":
        columns.append(data.X)
    distances = np.zeros(len(data))
    for table in map(pd.DataFrame, columns):
        deviations = ((table - table.mean()) / table.std(ddof=0)).abs().max(axis=1)
        distances = np.fmax(distances, deviations.to_numpy(float))
    by_unit = np.maximum.reduceat(distances[data.units.rows], data.units.offsets[:-1])
    order = np.argsort(-by_unit, kind="stable")
    return order[by_unit[order] > _DEVIATIONS]
