"""A measured figure, with its standard error and its interval."""

import math
from dataclasses import dataclass

from scipy.special import gammaincinv, ndtri, stdtrit

from randstab.core.checks import check_number
from randstab.core.rounding import plain, span


@dataclass(frozen=True)
class Limits:
    """The interval of a mean whose terms may be skewed, or nearly all 0.

    A sample can miss a rare term altogether, so each limit allows for one more of the size
    `missed_term`. Figures that cannot be negative get the gamma limits of Fay and Feuer (1997).
    """

    variance: float
    """The part of the variance that comes from sampling rows."""
    missed_term: float
    few_variance: float = 0.0
    few_dof: float = math.inf
    """The part that comes from a few draws or training sets, and its degrees of freedom."""
    least: float = 0.0
    most: float = math.inf
    symmetric: bool = False
    """Whether the terms can be negative, so that what was missed may lie on either side."""
    of_square: bool = False
    """Whether the other fields describe the square of the figure."""
    logarithmic: bool = False
    """Whether the variances are those of its logarithm."""

    def around(self, value: float, dof: float, level: float) -> tuple[float, float]:
        tail = (1 - level) / 2
        if self.logarithmic:
            half = _student(dof, tail) * math.sqrt(self.variance + self.few_variance)
            factor = math.exp(min(half, 100))
            return max(value / factor, self.least), min(value * factor, self.most)
        mean = value**2 if self.of_square else value
        if self.symmetric:
            spread = math.sqrt(self.variance + self.few_variance + self.missed_term**2)
            half = self.missed_term + _student(dof, tail) * spread
            return max(mean - half, self.least), min(mean + half, self.most)
        if mean > self.most / 2:  # small terms are then the rare ones, so mirror the mean
            high, low = (self.most - end for end in self._gamma(self.most - mean, tail))
        else:
            low, high = self._gamma(mean, tail)
        low, high = max(min(low, mean), 0.0), min(max(high, mean), self.most)
        if self.of_square:
            low, high = math.sqrt(low), math.sqrt(high)
        # A limit such as 1e-68 would read as if 0 had been ruled out.
        return (low if low > 1e-3 * value else 0.0), high

    def _gamma(self, mean: float, tail: float) -> tuple[float, float]:
        widening = (_student(self.few_dof, tail) / float(ndtri(1 - tail))) ** 2
        variance = self.variance + widening * self.few_variance
        return (
            _gamma_quantile(tail, mean, variance),
            _gamma_quantile(1 - tail, mean + self.missed_term, variance + self.missed_term**2),
        )


def _student(dof: float, tail: float) -> float:
    return float(stdtrit(min(dof, 1e9), 1 - tail))


def _gamma_quantile(level: float, mean: float, variance: float) -> float:
    if mean <= 0 or variance <= 0:
        return 0.0
    # Below a shape of 1 the mass crowds at 0, and a larger variance would lower the upper limit.
    shape = mean**2 / variance if level < 0.5 else max(mean**2 / variance, 1.0)
    return float(gammaincinv(shape, level)) * math.sqrt(variance / shape)


@dataclass(frozen=True)
class Estimate:
    """A measured figure, with how sure it is.

    Measurements return these; it is an estimate, never a guarantee. It prints with its 95%
    interval, and `float(estimate)` is its value. Each parameter is also an attribute.

    Parameters
    ----------
    value : float
        The figure.
    stderr : float, optional
        Its standard error. None if the figure is exact, or if its sample showed no spread; in the
        second case `interval` still says how far off it may be.
    covers : tuple of str, default=()
        The randomness that `stderr` and `interval` cover, such as "r" and "test rows". Nothing
        else is in them.
    note : str, default=""
        Anything else that is needed to read the figure.
    dof : float, default=inf
        The standard error's degrees of freedom. Few draws of r give few, and so a wide interval.
    limits : Limits, optional
        What the interval needs beyond the standard error; measurements fill it in. Without it the
        interval is Student's.

    Examples
    --------
    >>> estimate = rs.Estimate(0.2, 0.01, ("test rows",))
    >>> print(estimate)
    0.2 ± 0.01 (95%: 0.18 to 0.22; covers test rows)
    >>> float(estimate)
    0.2
    """

    value: float
    stderr: float | None = None
    covers: tuple[str, ...] = ()
    note: str = ""
    dof: float = math.inf
    limits: Limits | None = None

    def interval(self, level: float = 0.95) -> tuple[float, float] | None:
        """An approximate two-sided interval, which is no guarantee.

        It allows only for the randomness in `covers`. With `limits`, it also allows for one more
        rare term than was seen, and a figure that cannot be negative gets gamma limits (Fay and
        Feuer 1997), which are not symmetric about `value`. Without `limits` it is Student's
        interval.

        Parameters
        ----------
        level : float, default=0.95
            How often it should hold the truth; between 0 and 1.

        Returns
        -------
        tuple of float, or None
            (low, high), or None if nothing in the figure was sampled.

        Examples
        --------
        >>> [round(end, 2) for end in rs.Estimate(0.5, 0.1).interval()]
        [0.3, 0.7]
        """
        check_number("level", level, above=0, below=1)
        if self.limits is not None:
            return self.limits.around(self.value, self.dof, level)
        if self.stderr is None:
            return None
        half = self.stderr * _student(self.dof, (1 - level) / 2)
        return self.value - half, self.value + half

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        if (ends := self.interval()) is None:
            return plain(self.value, 4)
        error = "" if self.stderr is None else f" ± {plain(self.stderr)}"
        covers = ", ".join(self.covers)
        return f"{plain(self.value, 4)}{error} (95%: {span(*ends)}; covers {covers})"
