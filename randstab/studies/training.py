"""How does stability change as a network trains, and which part of r matters?"""

from dataclasses import replace
from typing import Any

import numpy as np

from randstab.core.dataset import Dataset
from randstab.core.randomness import SOURCES
from randstab.core.result import Table
from randstab.measure.training.curve import training_curve
from randstab.measure.training.sources import Randomness, randomness
from randstab.reporting.shown import Result
from randstab.studies.options import checked
from randstab.studies.sentences import figure, with_path


def training_curve_study(algorithm: Any, train: Dataset, test: Dataset, **options: Any) -> Result:
    """Runs `rs.training_curve`, and gives it as a report.

    Parameters
    ----------
    algorithm : MLP, TorchModule or torch.nn.Module
        A network, alone or in `rs.Bagging`.
    train : Dataset
        The rows to fit on.
    test : Dataset
        Other rows, on which the models are compared.
    **options
        `every`, `loss`, `margin`, `epsilon`, `removals`, `draws`, `seed`, `n_jobs` and
        `memory_budget`, as in `rs.training_curve`.

    Returns
    -------
    Result
        What `randstab study=training_curve` shows. `to_tensorboard(folder)` writes its curves.

        - `tables`: `curve`, which is that of `rs.training_curve`.
        - `metrics`: the figures of its last step.
        - `charts`: `stability`, `distance` between the weights, and `error`, over the steps.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(60).split()
    >>> list(rs.training_curve_study(rs.MLP(3, steps=4), train, test, draws=2).charts)
    ['stability', 'distance', 'error']
    """
    found = training_curve(algorithm, train, test, **checked(options, training_curve))
    table, unit = found.to_frame(), train.unit_name
    early, late = found.figures[0], found.figures[-1]

    def course(name: str) -> str:
        return f"from {figure(early[name])} to {figure(late[name])}"

    shown = ("step", *(name for name in late if name != "output_hypothesis_stability"))
    result = replace(
        found._as_result(),
        summary=(
            f"Trained without each of {found.removals} of the {len(train.units)} {unit}s, for "
            f"{found.draws} draws of r.",
            f"Between the steps {found.steps[0]} and {found.steps[-1]}, removing one {unit} goes "
            f"{course('hypothesis_stability')} in its effect on the loss, and "
            f"{course('weight_distance')} in its effect on the weights.",
            f"The training error goes {course('train_error')}, and the test error "
            f"{course('test_error')}. Choosing a step by the test error would make it optimistic.",
            found.about_bound,
        ),
        tables={"curve": Table("Along training", table, shown, head=50)},
    )
    return with_path(result, found.path)


def randomness_study(algorithm: Any, train: Dataset, test: Dataset, **options: Any) -> Result:
    """Runs `rs.randomness`, and gives it as a report.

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
        `draws`, `seed` and `n_jobs`, as in `rs.randomness`.

    Returns
    -------
    Result
        What `randstab study=randomness` shows.

        - `findings`: `leading_source`, the one with the largest total effect. It is None if the
          draws cannot tell, or r changed nothing.
        - `tables`, `charts`: `sources`, as in `rs.randomness`.
        - `metrics`: `output_variance`, `churn` for classes, and each source's figures, under
          names such as `init_total`.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(60).split()
    >>> rs.randomness_study(rs.MLP(3, steps=4), train, test, draws=5).findings
    {'leading_source': 'init'}
    """
    found = randomness(algorithm, train, test, **checked(options, randomness))
    leading, sentences = _verdict(found)
    if found.output_variance.value and not np.isnan(found.churn.value):
        sentences.append(
            f"Two seeds disagree on a share of {figure(found.churn)} of the test rows."
        )
    table = found.to_frame().reset_index()
    return Result(
        "randomness",
        tuple(sentences),
        found.metrics(),
        tables={"sources": Table("Each source of randomness", table)},
        charts={"sources": found._chart()},
        findings={"leading_source": leading},
        warnings=found.warnings,
    )


def _verdict(found: Randomness) -> tuple[str | None, list[str]]:
    totals = {name: one["total"] for name, one in found.sources.items() if one["total"].value > 0}
    if not totals:
        return None, [f"r changed nothing in {found.draws} pairs of seeds."]
    ranked = sorted(totals, key=lambda name: -totals[name].value)
    ends = {name: one.interval() or (one.value, one.value) for name, one in totals.items()}
    rivals = [name for name in ranked if ends[name][1] >= ends[ranked[0]][0]]
    words = {name: SOURCES.get(name, "the rest of r") for name in ranked}
    if len(ranked) == 1:
        return ranked[0], [f"All of r's effect comes from {words[ranked[0]]}."]
    opening = f"Of r, what matters most is {words[ranked[0]]}."
    if len(rivals) > 1:
        opening = f"Cannot tell which matters most: {' or '.join(words[n] for n in rivals)}."
    effects = "; ".join(f"{words[name]}, {figure(totals[name])}" for name in ranked)
    return ranked[0] if len(rivals) == 1 else None, [
        opening,
        f"As a ratio to the variance from all of r, redrawing one source gives: {effects}.",
        "These are no shares: sources interact, and in chaotic training each is near 1.",
    ]
