"""Figures inside a summary's sentences."""

from randstab.core.estimate import Estimate


def figure(estimate: Estimate) -> str:
    error = "" if estimate.stderr is None else f" ± {estimate.stderr:.2g}"
    # An error over r alone is small, and would be mistaken for the sampling error.
    source = " (over r)" if estimate.covers == ("r",) else ""
    return f"{estimate.value:.3g}{error}{source}"
