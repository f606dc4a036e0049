"""Stability along training, or along the growth of trees, from one pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.nesting import cautions
from randstab.adapters.preprocessed import preprocessed_once
from randstab.core.arrays import Array
from randstab.core.checks import check_integer
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.losses import LossLike, make_loss
from randstab.core.result import Chart, Point, Series, Table, line_of, points_along
from randstab.ensembles.trajectory import (
    CoupledStack,
    Rounds,
    Trajectory,
    as_members,
    total_rounds,
    total_steps,
)
from randstab.measure.removals.changes import ChangeReducers, Changes, FullFits, Plan
from randstab.measure.removals.figures import movement_in_loss, movement_in_outputs, train_error
from randstab.measure.removals.loo_error import on_training_rows
from randstab.measure.removals.noise import noise_floor, reordering_noise
from randstab.measure.sgd_bound import sgd_bounds
from randstab.measure.uncertainty import Terms
from randstab.questions.answer import Answer
from randstab.questions.question import question, study
from randstab.questions.sentences import figure
from randstab.refit.designs import require_removable
from randstab.refit.engine import Outcome, refit_in_stages
from randstab.refit.problem import Problem, algorithm_for, finite_outputs
from randstab.refit.records import per_refit
from randstab.refit.reducers import Reducer, Refits
from randstab.refit.resources import DEFAULT_MEMORY_BUDGET, Resources
from randstab.refit.stages import staged_removals
from randstab.refit.tasks import in_sequence
from randstab.reporting.result import Result
from randstab.runtime.progress import publish

_USUAL_POINTS = 20
_OF_TREES = "A step is a forest's tree, or a round of boosting."
_CHARTS = {
    "stability": (
        "mean change in the loss",
        ("hypothesis_stability", "pointwise_stability", "sgd_bound"),
    ),
    "distance": ("distance between coupled weights", ("weight_distance", "distance_bound")),
    "error": ("error", ("train_error", "test_error")),
}
_LABELS = {"sgd_bound": "SGD bound", "distance_bound": "SGD bound", "train_error": "training error"}


@dataclass(frozen=True, eq=False, repr=False)
class TrainingCurve(Answer):
    """Figures for this training set, after each of `steps`."""

    steps: Sequence[int]
    figures: Sequence[dict[str, Estimate]]
    removals: int
    draws: int
    about_bound: str
    """What the SGD bound says here, or why there is none."""
    _train: Dataset

    def to_frame(self) -> pd.DataFrame:
        return _frame(self.steps, self.figures)

    def metrics(self) -> dict[str, Estimate]:
        """At the last step."""
        return self.figures[-1]

    def _charts(self) -> dict[str, Chart]:
        table, charts = self.to_frame(), {}
        for name, (label, figures) in _CHARTS.items():
            if not (shown := [one for one in figures if one in table]):
                continue
            series = tuple(
                Series(
                    _LABELS.get(one, one.replace("_", " ")),
                    table["step"].to_numpy(),
                    table[one].to_numpy(),
                    table[f"{one}_stderr"].to_numpy(),
                    style="line" if len(table) > 1 else "",
                )
                for one in shown
            )
            peaks = table[shown].max()
            wide = bool((table[shown] > 0).all(axis=None) and peaks.max() > 20 * peaks.min())
            covers = dict.fromkeys(s for one in shown for s in self.figures[-1][one].covers)
            charts[name] = Chart(
                f"{name.capitalize()} along training",
                "step",
                label,
                series,
                log_y=wide,
                covers=tuple(covers),
            )
        return charts

    def report(self) -> Result:
        """The report.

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
        table, unit = self.to_frame(), self._train.unit_name
        early, late = self.figures[0], self.figures[-1]

        def course(name: str) -> str:
            return f"from {figure(early[name])} to {figure(late[name])}"

        other, what = "output_hypothesis_stability", "outputs"
        if "weight_distance" in late:
            other, what = "weight_distance", "weights"
        shown = ("step", *(name for name in late if name != "output_hypothesis_stability"))
        return self._result(
            "training_curve",
            (
                f"Trained without each of {self.removals} of the {len(self._train.units)} "
                f"{unit}s, for {self.draws} draws of r.",
                f"Between the steps {self.steps[0]} and {self.steps[-1]}, removing one {unit} goes "
                f"{course('hypothesis_stability')} in its effect on the loss, and "
                f"{course(other)} in its effect on the {what}.",
                f"The training error goes {course('train_error')}, and the test error "
                f"{course('test_error')}. Choosing a step by the test error would make it "
                "optimistic.",
                self.about_bound,
            ),
            tables={"curve": Table("Along training", table, shown, head=50)},
            charts=self._charts(),
            points=curve_points(table),
        )


@question
def training_curve(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    every: int | None = None,
    loss: LossLike = None,
    margin: float = 1.0,
    epsilon: float = 0.1,
    removals: int | None = None,
    draws: int = 5,
    seed: int = 0,
    n_jobs: int = 1,
    memory_budget: float = DEFAULT_MEMORY_BUDGET,
) -> TrainingCurve:
    """Shows how stability and error change as a network trains, or as trees are added.

    Each refit is trained once, and looked at on the way. A point equals `rs.stability` of the
    same learner stopped at that step. Choosing a step by the test error makes that optimistic.

    Parameters
    ----------
    algorithm : learner
        A network; or a forest or gradient boosting, of scikit-learn, XGBoost or LightGBM, for which
        a step is a tree or a round. It may be behind preprocessing, and in `rs.Bagging`.
    every : int, optional
        Steps between points; the last step is always one. By default there are about 20.

    Returns
    -------
    TrainingCurve
        The figures are for this training set.

        - `to_frame()`: a DataFrame with a line for each `step`. It has `hypothesis_stability`,
          `pointwise_stability`, `output_hypothesis_stability`, `weight_distance` (for
          networks: Euclidean, between those trained with and without a row), `train_error` and
          `test_error`, each with its `_stderr`. Where the bound of Hardt, Recht and Singer (2016)
          applies it adds `distance_bound` and, under the log loss, `sgd_bound`.
        - `steps`, `figures`: the same as a list of steps, and for each a dict of `rs.Estimate`.
        - `metrics()`: that dict for the last step.
        - `about_bound`: a sentence on what the bound says here, or why there is none. It needs a
          linear `rs.MLP`, trained by plain SGD on the log loss.
        - `removals`, `draws`: how many of each were used.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(60).split()
    >>> net = rs.MLP(5, optimizer="adam", steps=25)
    >>> table = rs.training_curve(net, train, test, every=10, draws=2).to_frame()
    >>> table["step"].tolist(), table["weight_distance"].is_monotonic_increasing
    ([10, 20, 25], True)
    """
    plan = Plan(removals=removals, draws=draws, seed=seed)
    resources = Resources(n_jobs, memory_budget)
    loss = make_loss(loss, require_dataset("train", train).coding, margin, epsilon)
    require_removable(train)
    algorithm, train, test = preprocessed_once(
        algorithm_for(algorithm, loss), train, train.conform_test(test)
    )
    problem = Problem.seeded(algorithm, train, test.X, seed, draws)
    with in_sequence():
        trajectories = _trajectories(problem, every)
        steps = trajectories[0].stops
        on_train, on_test = (
            np.array(
                [[finite_outputs(model, X, train) for model in t.models] for t in trajectories]
            )
            for X in (train.X, test.X)
        )
    units = plan.units_of(train)
    has_weights = isinstance(trajectories[0], Trajectory)
    bounds, about_bound = [dict[str, Estimate]()] * len(steps), _OF_TREES
    if has_weights:
        last_model = trajectories[0].models[-1]
        bounds, about_bound = sgd_bounds(algorithm, last_model, train, test, loss, steps)
    reducers = ChangeReducers(test, loss)
    distances = [_Distances()] * has_weights

    def changes_at(stage: int, outcome: Outcome) -> Changes:
        full = FullFits(algorithm, plan, train, test, loss, on_train[:, stage], on_test[:, stage])
        return reducers.changes(full, units, outcome)

    def figures_in(outcomes: Sequence[Outcome]) -> list[dict[str, Estimate]]:
        return [
            _figures(changes_at(stage, outcome), *(outcome[one].distances for one in distances))
            | bounds[stage]
            for stage, outcome in enumerate(outcomes)
        ]

    def points_in(outcomes: Sequence[Outcome]) -> tuple[Point, ...]:
        return curve_points(_frame(steps, figures_in(outcomes)))

    chunks = staged_removals(trajectories, on_test, units)
    for outcomes in refit_in_stages(problem, chunks, [*reducers, *distances], resources):
        publish(partial(points_in, outcomes))
    last = changes_at(-1, outcomes[-1])
    moves = movement_in_loss(last), movement_in_outputs(last)
    floor = noise_floor(algorithm, train, *moves, reordering_noise(last))
    return TrainingCurve(
        steps,
        figures_in(outcomes),
        len(units),
        draws,
        about_bound,
        train,
        path=algorithm.refit_path(train),
        warnings=(*(one.about("last step") for one in floor.warnings), *cautions(algorithm)),
    )


def curve_points(table: pd.DataFrame) -> tuple[Point, ...]:
    return points_along("training", table, "step")


def _frame(steps: Sequence[int], figures: Sequence[dict[str, Estimate]]) -> pd.DataFrame:
    return pd.DataFrame({"step": n, **line_of(one)} for n, one in zip(steps, figures, strict=True))


def _trajectories(problem: Problem, every: int | None) -> list[Trajectory] | list[Rounds]:
    if (rounds := total_rounds(problem.algorithm)) is not None:
        return [Rounds(refitter, _steps(rounds, every)) for refitter in problem.refitters]
    members = [as_members(problem.algorithm, problem.train, r) for r in problem.draws]
    steps = _steps(max(map(total_steps, members)), every)
    return [Trajectory(one, steps) for one in members]


def _steps(total: int, every: int | None) -> list[int]:
    if total == 0:
        raise ParameterError("The network takes no step. Raise steps or epochs.")
    if every is None:
        every = -(-total // _USUAL_POINTS)
    check_integer("every", every)
    return [*range(every, total, every), total]


@dataclass(frozen=True, eq=False)
class _DistanceRecord:
    distances: Array = per_refit()


class _Distances(Reducer[_DistanceRecord]):
    record = _DistanceRecord

    def reduce(self, refits: Refits) -> _DistanceRecord:
        assert isinstance(refits.models, CoupledStack)
        return _DistanceRecord(refits.models.distances)


def _figures(changes: Changes, distances: Array | None = None) -> dict[str, Estimate]:
    pointwise, moves = changes.pointwise_in_loss(), changes.in_outputs
    in_outputs = changes.means_of(moves.absolute, changes.output_terms(moves.largest))
    of_weights = {}
    if distances is not None:
        of_weights["weight_distance"] = changes.means(
            Terms.like(distances), None, distances
        ).estimate()
    return {
        "hypothesis_stability": changes.hypothesis_stability(),
        "pointwise_stability": on_training_rows(changes, pointwise, changes.loss_terms(pointwise)),
        "output_hypothesis_stability": in_outputs.estimate(),
        **of_weights,
        "train_error": train_error(changes),
        "test_error": changes.test_error().estimate(),
    }


training_curve_study = study(training_curve, "training_curve_study")
