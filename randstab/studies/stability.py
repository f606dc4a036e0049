"""The stability studies: on the data at hand, and as an expectation over training sets."""

from typing import Any

import pandas as pd

from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.core.result import Chart, Series, Table
from randstab.measure.expected_stability import Generate, expected_stability
from randstab.measure.removals.figures import StabilityFigures
from randstab.measure.stability import Stability, stability
from randstab.reporting.shown import Result
from randstab.studies.options import checked
from randstab.studies.sentences import figure, with_path


def stability_study(algorithm: Any, train: Dataset, test: Dataset, **options: Any) -> Result:
    """Runs `rs.stability`, and gives it as a report.

    Parameters
    ----------
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    train : Dataset
        The rows to fit on.
    test : Dataset
        Other rows, on which the models are compared.
    **options
        `loss`, `margin`, `epsilon`, `perturbation`, `replacements`, `removals`, `draws`, `seed`,
        `n_jobs`, `memory_budget`, `time_budget` and `target_stderr`, as in `rs.stability`.

    Returns
    -------
    Result
        What `randstab study=stability` shows.

        - `metrics`: `hypothesis_stability`, `pointwise_stability`, `mean_square_stability`,
          `largest_change` and `seed_sensitivity`, and the same for the outputs with the prefix
          `output_`; `loo_error`, `test_error`, `train_error` and `gap`; and where they exist,
          `noise_floor`, `rank_agreement` and `member_correlation`.
        - `tables`: `influential_rows` and `fragile_rows`, as in `rs.stability`.
        - `charts`: `influence`, by rank; and `influence_and_fit`, against how well each row is
          predicted without it.
        - `findings`: `removals` and `below_noise_floor`.

    Examples
    --------
    >>> result = rs.stability_study(rs.SVM(), *rs.load("iris").split())
    >>> result.summary[0]
    'Refitted for 105 of 105 training rows.'
    >>> result.metrics["hypothesis_stability"].value < 0.02
    True
    """
    found = stability(algorithm, train, test, **checked(options, stability))
    result = stability_result(found, train, _verb(options))
    return with_path(result, found.path)


def stability_sentences(found: Stability, train: Dataset, verb: str = "Removing") -> list[str]:
    draws = f", with each of {found.draws} draws of r" if found.draws > 1 else ""
    return [
        f"Refitted for {found.removals} of {len(train.units)} training {train.unit_name}s{draws}.",
        *_figure_sentences(found, train.unit_name, found.draws, verb),
    ]


def stability_result(found: Stability, train: Dataset, verb: str = "Removing") -> Result:
    rows, fragile, unit = found.influential_rows, found.fragile_rows, train.unit_name
    fit = "residual" if train.classes is None else "margin"
    held_out, moved = f"held_out_{fit}", "output_change" if train.classes is None else "flip_rate"
    top_share = rows["output_change"][: max(1, len(rows) // 10)].sum()
    summary = stability_sentences(found, train, verb)
    if top_share > 0 and not found._changes.outlying:  # which would be too many
        share = top_share / rows["output_change"].sum()
        summary.append(
            f"The most influential tenth of those {unit}s makes {share:.0%} of the change."
        )
    if found.member_correlation is not None:
        summary.append(
            f"Two members' errors have a correlation of {figure(found.member_correlation)}."
        )
    influence = found._chart()
    (refits, *_), change = influence.series, influence.y_label
    agreement = {} if found.rank_agreement is None else {"rank_agreement": found.rank_agreement}
    return Result(
        "stability",
        tuple(summary),
        found.metrics() | agreement,
        tables={
            "influential_rows": Table(
                f"Most influential training {unit}s{found._among}",
                rows,
                (
                    *rows.columns[:2],
                    "output_change",
                    "output_change_stderr",
                    "loss_change",
                    held_out,
                ),
                head=5,
            ),
            "fragile_rows": Table(
                "Most fragile test rows",
                fragile,
                ("id", "label", "prediction", moved, f"{moved}_stderr", "largest_output_change"),
                head=min(5, int((fragile[moved] > 0).sum())),
            ),
        },
        charts={
            "influence": influence,
            "influence_and_fit": Chart(
                f"Influence against how well the {unit} is predicted",
                f"held-out {fit}",
                change,
                (Series(f"a {unit}", rows[held_out].to_numpy(), refits.y, refits.stderr),),
                kind="scatter",
                covers=influence.covers,
            ),
        },
        histograms=row_histograms(rows, fragile, held_out),
        findings={"removals": found.removals, "below_noise_floor": found.below_noise_floor},
        warnings=found.warnings,
    )


def row_histograms(rows: pd.DataFrame, fragile: pd.DataFrame, held_out: str) -> dict[str, Array]:
    return {
        f"{side}/{name}": table[name].to_numpy()
        for side, table, names in [
            ("training_rows", rows, ("output_change", "pointwise_change", held_out)),
            ("test_rows", fragile, ("output_change", "loss_change")),
        ]
        for name in names
    }


def expected_stability_study(algorithm: Any, source: Dataset | Generate, **options: Any) -> Result:
    """Runs `rs.expected_stability`, and gives it as a report.

    Parameters
    ----------
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    source : Dataset or callable
        A table to draw rows from, without replacement; or a function `(rows, rng)` that returns
        a Dataset of fresh rows, such as an `rs.Synthetic`.
    **options
        `train_size`, `test_size`, `resamples`, `loss`, `margin`, `epsilon`, `perturbation`,
        `removals`, `seed` and `n_jobs`, as in `rs.expected_stability`.

    Returns
    -------
    Result
        What `randstab study=expected_stability` shows.

        - `metrics`: the figures of stability and error that `rs.stability_study` has, over the
          training sets.
        - `tables`: `replicates`, with a line for each training set.
        - `charts`: `replicates`, their test errors against their hypothesis stability.
        - `findings`: `train_size` and `below_noise_floor`.

    Examples
    --------
    >>> result = rs.expected_stability_study(rs.SVM(), rs.load("iris"), resamples=5)
    >>> result.summary[0]
    'Means over 5 resampled training sets of size 75.'
    """
    found = expected_stability(algorithm, source, **checked(options, expected_stability))
    table = found.replicates
    origin = "resampled" if isinstance(source, Dataset) else "freshly generated"
    cloud = Series("a training set", *table[["hypothesis_stability", "test_error"]].to_numpy().T)
    result = Result(
        "expected_stability",
        (
            f"Means over {len(table)} {origin} training sets of size {found.train_size}.",
            *_figure_sentences(found, "row", len(table), _verb(options)),
        ),
        found.metrics(),
        tables={"replicates": Table("Each training set", table, head=0)},
        charts={
            "replicates": Chart(
                "Each training set", "hypothesis stability", "test error", (cloud,), kind="scatter"
            )
        },
        histograms={
            f"training_sets/{name}": table[name].to_numpy()
            for name in ("hypothesis_stability", "pointwise_stability", "test_error")
        },
        findings={"train_size": found.train_size, "below_noise_floor": found.below_noise_floor},
        warnings=found.warnings,
    )
    return with_path(result, found.path)


def _verb(options: dict[str, Any]) -> str:
    return "Replacing" if options.get("perturbation") == "replace" else "Removing"


def _figure_sentences(found: StabilityFigures, unit: str, draws: int, verb: str) -> list[str]:
    seed = found.seed_sensitivity
    is_random = bool(found.on_outputs.seed_sensitivity.value)
    averaged = ", as means over r" if is_random and draws > 1 else ""
    return [
        f"{verb} one {unit} changes the loss by {figure(found.hypothesis)} on a test row, and by "
        f"{figure(found.pointwise)} on the {unit} itself.",
        f"A new seed alone changes it by {figure(seed)}, and the outputs by "
        f"{figure(found.on_outputs.seed_sensitivity)}."
        if is_random
        else f"A new seed changes nothing ({seed.note}).",
        f"The leave-one-out error is {figure(found.loo_error)}, and the test error "
        f"{figure(found.test_error)}{averaged}. These are estimates, not guarantees.",
    ]
