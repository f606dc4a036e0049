"""Draws the pictures of docs/concepts.md, from real refits on 60 rows of two moons."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot

import randstab as rs
from randstab.core.arrays import Array

FOLDER = Path(__file__).parent.parent.parent / "docs/pictures"
BLUE, ORANGE, RED = "#0072b2", "#e69f00", "#d62728"
TRAIN, TEST = rs.Synthetic("moons")(1060).split(1000)
SVM = rs.SVM(C=10, gamma=2.0)
GRID = np.meshgrid(np.linspace(-1.8, 2.0, 300), np.linspace(-1.3, 1.2, 200))
POINTS = np.column_stack([axis.ravel() for axis in GRID])


def axes(height: float = 3.4) -> Any:
    return pyplot.subplots(figsize=(7, height), layout="constrained")[1]


def save(ax: Any, name: str) -> None:
    ax.figure.savefig(FOLDER / f"{name}.png", dpi=100)


def rows(ax: Any, **style: Any) -> None:
    for sign, colour, marker in ((-1, BLUE, "o"), (1, ORANGE, "^")):
        ax.scatter(*TRAIN.X[TRAIN.targets == sign].T, c=colour, marker=marker, zorder=3, **style)
    ax.set(xticks=[], yticks=[])


def boundaries(ax: Any, first: Array, second: Array, names: tuple[str, str]) -> None:
    first, second = first.reshape(GRID[0].shape), second.reshape(GRID[0].shape)
    ax.contourf(*GRID, first * second, [-np.inf, 0], colors=RED, alpha=0.3)
    for outputs, line, name in zip((first, second), ("-", "--"), names, strict=True):
        ax.contour(*GRID, outputs, [0], colors="black", linestyles=line, linewidths=1.2)
        ax.plot([], [], line, color="black", label=name)
    ax.fill([], [], color=RED, alpha=0.3, label="the decision differs")
    rows(ax)


def legend(ax: Any) -> None:
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def circle(ax: Any, which: Any, label: str) -> None:
    ax.scatter(*TRAIN.X[which].T, s=220, fc="none", ec=RED, lw=2, label=label, zorder=4)


def removals() -> None:
    on_grid, on_test = (rs.leave_one_out(SVM, TRAIN, X) for X in (POINTS, TEST.X))
    flips = (on_test.outputs * on_test.full < 0).mean(axis=1)
    worst = flips.argmax()
    boundaries(ax := axes(), on_grid.full, on_grid.outputs[worst], ("all rows", "one fewer"))
    circle(ax, worst, "the removed row")
    legend(ax)
    save(ax, "hypothesis")

    own = rs.leave_one_out(SVM, TRAIN, TRAIN.X)
    ax = axes()
    ax.contour(*GRID, on_grid.full.reshape(GRID[0].shape), [0], colors="black", linewidths=1.2)
    rows(ax)
    circle(ax, own.full * own.held_out < 0, "its own decision flips\nwhen it is removed")
    legend(ax)
    save(ax, "pointwise")

    changes = np.abs(on_test.outputs - on_test.full).ravel()
    ax = axes(2.8)
    ax.hist(changes, 80, color="lightgrey", log=True)
    for value, colour, name in (
        (changes.mean(), BLUE, "mean: hypothesis"),
        (np.sqrt(np.mean(changes**2)), ORANGE, "root mean square"),
        (changes.max(), RED, "largest change"),
    ):
        ax.axvline(value, color=colour, lw=2, label=name)
    ax.set(xlabel="change in one test row's output, for one removal", ylabel="pairs")
    legend(ax)
    save(ax, "sizes_of_change")


def seeds() -> None:
    network = rs.MLP(10, optimizer="cg")
    models = [network.fit(TRAIN, network.draw(TRAIN, seed)) for seed in (0, 1)]
    first, second = (model.decision_function(POINTS) for model in models)
    boundaries(ax := axes(), first, second, ("one seed", "another"))
    legend(ax)
    save(ax, "seed_sensitivity")


def errors() -> None:
    gammas = np.geomspace(0.1, 300, 16)
    found = [rs.stability(SVM.with_params(gamma=gamma), TRAIN, TEST) for gamma in gammas]
    train, loo, test = (
        [getattr(one, name).value for one in found]
        for name in ("train_error", "loo_error", "test_error")
    )
    ax = axes(2.8)
    ax.fill_between(gammas, train, test, color=RED, alpha=0.15, label="the gap")
    ax.plot(gammas, train, color=BLUE, label="training error")
    ax.plot(gammas, loo, "--", color=ORANGE, label="leave-one-out error")
    ax.plot(gammas, test, color="black", label="test error")
    ax.set(xscale="log", xlabel="gamma: to the right, the SVM fits finer detail", ylabel="error")
    legend(ax)
    save(ax, "gap")


if __name__ == "__main__":
    removals()
    seeds()
    errors()
