"""Stability on small disjoint blocks of the rows, which are independent and so allow inference."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from randstab import bounds
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Rows
from randstab.core.checks import check_integer, check_number
from randstab.core.dataset import Dataset
from randstab.core.errors import DataError
from randstab.core.losses import Loss
from randstab.core.randomness import derive_seed, generator
from randstab.measure.removals.change_reducers import LossChanges, OutputChanges
from randstab.refit.designs import Removals
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.resources import ONE_WORKER, Resources
from randstab.refit.tasks import Arrays, Task, run


def cut_blocks(data: Dataset, size: int, seed: int) -> Rows:
    """(blocks, size) units. They are cut blind: skipping or stratifying blocks would be a bias."""
    order = generator(seed, "blocks").permutation(len(data.units))
    return order[: len(order) // size * size].reshape(-1, size)


def _over_blocks(
    measure: Callable[[Problem, Dataset], Array],
    algorithm: RandomizedAlgorithm,
    data: Dataset,
    sizes: tuple[int, int],
    seed: int,
    resources: Resources,
) -> Array:
    """One number for each block, which `sizes` parts into units to train on and to test on."""
    work = partial(_on_block, measure, algorithm, data)
    tasks = [
        Task(partial(work, units[: sizes[0]], units[sizes[0] :], derive_seed(seed, "block", n)))
        for n, units in enumerate(cut_blocks(data, sum(sizes), seed))
    ]
    return np.array([arrays["change"] for arrays in run("Blocks", tasks, resources)])


def _on_block(
    measure: Callable[[Problem, Dataset], Array],
    algorithm: RandomizedAlgorithm,
    data: Dataset,
    fitted: Rows,
    tested: Rows,
    seed: int,
) -> Arrays:
    train = data.take(data.units.select(fitted).rows)
    test = data.take_units(tested)
    return {"change": measure(Problem.seeded(algorithm, train, test.X, seed), test)}


def mean_loss_change(loss: Loss, problem: Problem, test: Dataset) -> Array:
    changes = LossChanges(test, loss)
    outcome = refit(problem, Removals.of_all(problem.train), [changes], ONE_WORKER)
    return outcome[changes].size.absolute.by_refit.mean()


def _output_change_without_the_first(problem: Problem, test: Dataset) -> Array:
    changes = OutputChanges(test)
    return refit(problem, Removals(np.arange(1)), [changes], ONE_WORKER)[changes].largest.max()


def oneto_block_size(rows: int) -> int:
    return math.isqrt(rows) // 2


def oneto_blocks(
    algorithm: RandomizedAlgorithm, data: Dataset, loss: Loss, seed: int, resources: Resources
) -> Array:
    """Each block's hypothesis stability, using every block that the rows allow."""
    if (size := oneto_block_size(len(data.units))) < 2:
        raise DataError(
            f"Stability on blocks needs 16 rows or groups, but there are {len(data.units)}."
        )
    return _over_blocks(
        partial(mean_loss_change, loss), algorithm, data, (size, size), seed, resources
    )


@dataclass(frozen=True, eq=False)
class BlockTest:
    """A test of stability on `train_size` rows. No test can certify the table's full size."""

    certified: bool
    p_value: float
    exceeded: int
    blocks: int
    train_size: int
    blocks_needed: int
    """With fewer blocks than this, the test can never certify."""


def kim_barber_test(
    algorithm: RandomizedAlgorithm,
    data: Dataset,
    tolerance: float,
    seed: int,
    resources: Resources,
    share: float = 0.1,
    train_size: int | None = None,
    delta: float = 0.05,
) -> BlockTest:
    check_number("tolerance", tolerance, at_least=0)
    for name, chance in (("share", share), ("delta", delta)):
        check_number(name, chance, above=0, below=1)
    total = len(data.units)
    needed = math.ceil(math.log(delta) / math.log1p(-share))
    train_size = max(2, total // needed - 1) if train_size is None else train_size
    check_integer("train_size", train_size, at_least=2)
    if train_size >= total:
        raise DataError(
            f"A block needs {train_size + 1} rows or groups, but there are {total}. Lower "
            "train_size."
        )
    changes = _over_blocks(
        _output_change_without_the_first, algorithm, data, (train_size, 1), seed, resources
    )
    exceeded = int((changes > tolerance).sum())
    p_value = bounds.kim_barber_p_value(exceeded, len(changes), share)
    return BlockTest(p_value <= delta, p_value, exceeded, len(changes), train_size, needed)
