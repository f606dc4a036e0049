"""Which rows are memorised?"""

from typing import Any

from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.result import Table
from randstab.measure.memorization import memorization
from randstab.reporting.shown import Result
from randstab.studies.options import checked
from randstab.studies.sentences import with_path


def memorization_study(algorithm: Any, train: Dataset, test: Dataset, **options: Any) -> Result:
    """`rs.memorization`, with its chart. It takes the same options."""
    found = memorization(algorithm, train, test, **checked(options, memorization))
    known = found.rows.dropna()
    clear = int((known["memorization"] - 2 * known["memorization_stderr"] > 0.25).sum())
    unknown = len(found.rows) - len(known)
    unjudged = f"{unknown} rows were in too few or too many subsets to judge. Raise resamples."
    result = Result(
        "memorization",
        (
            f"In training sets of {found.train_size}, {clear} of {len(found.rows)} rows are "
            "clearly memorised: seeing the row raises the chance of getting it right by over 0.25.",
        ),
        {"mean_memorization": Estimate(float(found.rows["memorization"].mean()))},
        tables={
            "memorization": Table(
                "Most memorised rows", found.rows, tuple(found.rows.columns[:5]), head=8
            )
        },
        charts={"memorization": found._chart()},
        histograms={"training_rows/memorization": known["memorization"].to_numpy()}
        if len(known)
        else {},
        warnings=(unjudged,) if unknown else (),
    )
    return with_path(result, found.path)
