"""Is a learner stable on small training sets? A test of it as a black box."""

from dataclasses import dataclass
from typing import Any

from randstab.adapters.convert import as_algorithm
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.rounding import plain
from randstab.measure.blocks import BlockTest, cut_blocks, kim_barber_test
from randstab.questions.answer import Answer, about
from randstab.questions.question import question
from randstab.refit.resources import Resources
from randstab.reporting.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class StabilityTest(Answer, BlockTest):
    def report(self) -> Result:
        sentence = (
            f"Stability on {self.train_size} rows is {'' if self.certified else 'not '}certified: "
            f"{self.exceeded} of {self.blocks} blocks moved too far (p = {plain(self.p_value)})."
        )
        return self._result("stability_test", [sentence], findings={"certified": self.certified})


@question
def stability_test(
    algorithm: Any,
    data: Dataset,
    *,
    tolerance: float = 0.1,
    share: float = 0.1,
    train_size: int | None = None,
    delta: float = 0.05,
    seed: int = 0,
    n_jobs: int = 1,
) -> StabilityTest:
    """Tests whether a learner is stable on small training sets, as a black box.

    The claim is that removing one of `train_size` rows moves the output on a new row by more than
    `tolerance` with a chance of at most `share`. The rows are cut at random into disjoint blocks,
    each of `train_size` rows to fit on and one to predict, and each block makes one removal. The
    test is that of Kim and Barber (2023)::

        p_value = P(Binomial(blocks, share) <= exceeded)

    It needs independent rows, or groups, which the sizes then count. It speaks only of training
    sets of `train_size`: no such test can certify stability at the size of the whole table. A
    failure to certify does not show that the learner is unstable.

    Parameters
    ----------
    data : Dataset
        The rows to cut into blocks.
    tolerance : float, default=0.1
        The largest change in an output that does not count.
    share : float, default=0.1
        The chance of a larger change that the claim allows.
    train_size : int, optional
        The training rows in a block. By default the most that leave enough blocks to certify,
        but at least 2.
    delta : float, default=0.05
        The chance, over the draw of the rows, of certifying a false claim.

    Returns
    -------
    StabilityTest
        The outcome, with these fields.

        - `certified`: whether `p_value` is at most `delta`.
        - `p_value`: as above.
        - `exceeded`, `blocks`: how many blocks moved by more than `tolerance`, of how many.
        - `train_size`: the size that the claim is for.
        - `blocks_needed`: with fewer blocks than this, the test can never certify.

    Examples
    --------
    >>> data = rs.Synthetic("linear")(1500)
    >>> found = rs.stability_test(rs.KernelRidge(kernel="linear"), data, tolerance=0.3)
    >>> found.certified, found.train_size, found.exceeded, found.blocks
    (True, 50, 0, 29)
    """
    algorithm = as_algorithm(algorithm)
    data = require_dataset("data", data)
    resources = Resources(n_jobs)
    found = kim_barber_test(algorithm, data, tolerance, seed, resources, share, train_size, delta)
    block = data.take_units(cut_blocks(data, found.train_size, seed)[0])
    return StabilityTest(**vars(found), **about(algorithm, block)).warned()
