"""Signs, in the data themselves, that a formula's assumptions fail."""

import numpy as np
import pandas as pd

from randstab.core.bound import CONDITIONAL, ESTIMATE, Doubt
from randstab.core.dataset import Dataset
from randstab.core.features import fingerprints, flattened, join_rows

DEPENDENT = Doubt(ESTIMATE, "the rows were declared dependent, or not split at random")
STRATIFIED = Doubt(ESTIMATE, "the split was stratified; a guarantee needs a plain random one")
GROUPED = Doubt(
    ESTIMATE, "rows of a group depend on each other, and the formula is for single rows"
)
UNCONVERGED = Doubt(ESTIMATE, "the solver did not converge", by_chance=True)
_REPEATS = "{} of the rows repeat others; that is sound only if chance, not copying, repeated them"


def _identities(data: Dataset) -> pd.DataFrame:
    names = data.keys if data.groups is None else data.groups
    return pd.DataFrame(
        {"row": fingerprints(data.X), "y": data.targets, "unit": names, "id": data.ids}
    )


def within(data: Dataset) -> tuple[Doubt, ...]:
    """Doubts that the units of one data set are independent draws."""
    rows = _identities(data).drop_duplicates(["row", "y", "unit"])
    repeats = int(rows.duplicated(["row", "y"]).sum())
    return Doubt(CONDITIONAL, _REPEATS.format(repeats), by_chance=True).when(repeats)


def between(train: Dataset, test: Dataset) -> tuple[Doubt, ...]:
    """Doubts that the test rows are new to the model."""
    if train.groups is not None and (
        test.groups is None or np.isin(test.groups, train.groups).any()
    ):
        return (Doubt(ESTIMATE, "the test rows are not from groups of their own"),)
    trained, tested = _identities(train), _identities(test)

    def shared(*columns: str) -> int:
        found = [pd.MultiIndex.from_frame(rows[list(columns)]) for rows in (tested, trained)]
        return int(found[0].isin(found[1]).sum())

    if (repeats := shared("row", "y")) == 0:
        return within(test)
    if shared("row", "y", "id") > len(test) / 2:
        return (Doubt(ESTIMATE, "the test rows are training rows"),)
    return (Doubt(CONDITIONAL, _REPEATS.format(repeats), by_chance=True),)


def scaled_on(*parts: Dataset) -> bool:
    """Whether the columns were centred, or scaled to [0, 1], on exactly these rows."""
    X = flattened(join_rows([part.X for part in parts]))
    if not isinstance(X, np.ndarray | pd.DataFrame):
        return False
    numbers = pd.DataFrame(X).select_dtypes("floating")
    numbers = numbers.loc[:, numbers.nunique() > 20]
    centred = numbers.mean().abs() < 1e-7 * numbers.std()
    # A column may reach 1 by nature, but then in many rows. A scaler puts only the largest there.
    ranged = (
        (numbers.min() == 0)
        & ((numbers.max() - 1).abs() < 1e-12)
        & ((numbers > 1 - 1e-12).sum() == 1)
    )
    return bool(centred.any() or (len(ranged) and ranged.mean() > 0.5))


def of_earlier_scaling(
    train: Dataset, test: Dataset | None
) -> tuple[tuple[Doubt, ...], tuple[Doubt, ...]]:
    """Doubts from scaling done beforehand: those of the training rows, and of the test rows."""
    if test is not None and scaled_on(train, test):
        doubt = (Doubt(ESTIMATE, "the columns were scaled on all the rows, before the split"),)
        return doubt, doubt
    on_training_rows = Doubt(ESTIMATE, "the columns were scaled on the training rows")
    return on_training_rows.when(scaled_on(train)), ()
