"""How refits are run. None of it changes what a refit gives."""

import time
from dataclasses import dataclass, field
from numbers import Integral

from randstab.core.checks import check_number
from randstab.core.errors import ParameterError

DEFAULT_MEMORY_BUDGET = 256


@dataclass(frozen=True)
class Resources:
    """A public function bundles its arguments into this, once.

    Progress bars and checkpoints belong to the whole job, so they are set around it, by
    `show_progress` and `Checkpoint.in_use`.
    """

    n_jobs: int = 1
    memory_budget: float = DEFAULT_MEMORY_BUDGET
    """Megabytes for the outputs that each worker holds at a time."""
    time_budget: float | None = None
    """Seconds from now after which no further chunk of refits is awaited."""
    started: float = field(default_factory=lambda: time.monotonic(), init=False)

    def __post_init__(self) -> None:
        if (
            not isinstance(self.n_jobs, Integral)
            or isinstance(self.n_jobs, bool)
            or not self.n_jobs
        ):
            raise ParameterError(
                f"n_jobs must be a count of workers, or -1 for all, not {self.n_jobs!r}."
            )
        check_number("memory_budget", self.memory_budget, above=0)
        if self.time_budget is not None:
            check_number("time_budget", self.time_budget, above=0)

    def out_of_time(self) -> bool:
        return self.time_budget is not None and time.monotonic() - self.started >= self.time_budget


ONE_WORKER = Resources()
"""For refits inside a task, which has a worker to itself."""
