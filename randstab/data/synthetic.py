"""Generators of fresh rows: functions (rows, rng) -> Dataset."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from randstab.core.arrays import Array
from randstab.core.checks import check_choice, check_integer, check_number
from randstab.core.dataset import Dataset


def _two_gaussians(rows: int, features: int, noise: float, rng: np.random.Generator) -> Dataset:
    """Class means at distance 1 either side of the origin; the least risk is Phi(-1 / noise)."""
    y = rng.choice([-1, 1], rows)
    X = y[:, None] / np.sqrt(features) + noise * rng.standard_normal((rows, features))
    return Dataset(X, y, classes=[-1, 1])


def _moons(rows: int, features: int, noise: float, rng: np.random.Generator) -> Dataset:
    """Two interlocking half circles in the first two columns."""
    y, angle = rng.choice([-1, 1], rows), rng.uniform(0, np.pi, rows)
    X = noise * rng.standard_normal((rows, features))
    X[:, :2] += y[:, None] * np.column_stack([np.cos(angle) - 0.5, np.sin(angle) - 0.25])
    return Dataset(X, y, classes=[-1, 1])


def _linear(rows: int, features: int, noise: float, rng: np.random.Generator) -> Dataset:
    X = rng.standard_normal((rows, features))
    return _noisy(X, X.sum(1) / np.sqrt(features), noise, rng)


def _friedman(rows: int, features: int, noise: float, rng: np.random.Generator) -> Dataset:
    """The first test function of Friedman (1991)."""
    X = rng.uniform(size=(rows, features))
    a, b, c, d, e = X[:, :5].T
    return _noisy(X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e, noise, rng)


def _noisy(X: Array, y: Array, noise: float, rng: np.random.Generator) -> Dataset:
    return Dataset(X, y + noise * rng.standard_normal(len(y)), task="regression")


GENERATORS: dict[str, tuple[Callable[..., Dataset], int, float]] = {
    # The function, its fewest columns, and its usual noise.
    "two_gaussians": (_two_gaussians, 1, 1.0),
    "moons": (_moons, 2, 0.25),
    "linear": (_linear, 1, 0.5),
    "friedman": (_friedman, 5, 1.0),
}


@dataclass(frozen=True)
class Synthetic:
    """A known distribution, from which to draw as many rows as you like.

    Call it with a number of rows, and a seed or a NumPy Generator (by default the seed 0), to get
    an `rs.Dataset`. Or give it to `rs.expected_stability`, which draws fresh training sets from it.

    Parameters
    ----------
    name : {"two_gaussians", "moons", "linear", "friedman"}
        The first two have the classes -1 and +1, equally likely; the others are for regression.
        Below, d is the number of columns and e is standard normal.

        - "two_gaussians": each column is `y / sqrt(d) + noise * e`. The least possible risk in the
          0-1 loss is `Phi(-1 / noise)`, where Phi is the normal distribution function.
        - "moons": two interlocking half circles in the first two columns, with `noise * e` added
          to every column.
        - "linear": the columns are standard normal, and `y = sum(x) / sqrt(d) + noise * e`.
        - "friedman": the columns are uniform from 0 to 1, and (Friedman 1991)
          `y = 10 sin(pi x1 x2) + 20 (x3 - 0.5)^2 + 10 x4 + 5 x5 + noise * e`.
    features : int, optional
        How many columns. By default 2, or 5 for "friedman". "moons" and "friedman" take no fewer,
        and any more tell nothing of the target.
    noise : float, optional
        The noise's standard deviation. By default 0.25 for "moons", 0.5 for "linear", and 1 for
        the others.

    Examples
    --------
    >>> moons = rs.Synthetic("moons", noise=0.1)
    >>> train, test = moons(100), moons(1000, 1)  # another seed, for other rows
    >>> train
    Dataset(100 rows, 2 columns, 2 classes)
    >>> rs.Synthetic("friedman")(50)
    Dataset(50 rows, 5 columns, regression)
    """

    name: str
    features: int | None = None
    noise: float | None = None

    def __post_init__(self) -> None:
        check_choice("The generator", self.name, GENERATORS)
        if self.features is not None:
            check_integer("features", self.features, at_least=GENERATORS[self.name][1])
        if self.noise is not None:
            check_number("noise", self.noise, at_least=0)

    def __call__(self, rows: int, rng: np.random.Generator | int = 0) -> Dataset:
        """Draw independent rows.

        Parameters
        ----------
        rows : int
            How many.
        rng : int or numpy.random.Generator, default=0
            A seed, or a generator to draw from. The same seed gives the same rows.

        Returns
        -------
        Dataset
            The rows.
        """
        check_integer("rows", rows)
        function, fewest, noise = GENERATORS[self.name]
        noise = noise if self.noise is None else self.noise
        return function(rows, self.features or max(fewest, 2), noise, np.random.default_rng(rng))
