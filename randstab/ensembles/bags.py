"""Ways to draw bags other than uniformly, as positions among the rows or groups."""

from collections.abc import Callable

import numpy as np

from randstab.adapters.seeding import global_seed
from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError, ParameterError, TooFewRows, describe
from randstab.core.inputs import from_tensor
from randstab.core.randomness import stratified_order


def stratified_bag(classes: Array, size: int, bootstrap: bool, rng: np.random.Generator) -> Rows:
    order = stratified_order(classes, rng)
    _, starts, counts = np.unique(classes[order], return_index=True, return_counts=True)
    if size < len(counts):
        raise TooFewRows(
            f"A stratified bag needs a row of each of {len(counts)} classes, but it holds "
            f"{size}. Raise max_samples."
        )
    # One of each class, and the rest in proportion.
    spare = counts if bootstrap else counts - 1
    ends = np.floor(np.cumsum(spare) * (size - len(counts)) / max(spare.sum(), 1) + 0.5)
    quotas = 1 + np.diff(ends, prepend=0).astype(int)
    picks = [
        start + (rng.integers(count, size=quota) if bootstrap else np.arange(quota))
        for start, count, quota in zip(starts, counts, quotas, strict=True)
    ]
    return order[np.concatenate(picks)]


def disjoint_bags(
    total: int, count: int, bags: int, classes: Array | None, rng: np.random.Generator
) -> list[Rows]:
    """Deals `count` of the `total` in turn. Evenly spaced picks keep the shares of `classes`."""
    order = rng.permutation(total) if classes is None else stratified_order(classes, rng)
    dealt = order[((np.arange(count) + 0.5) * total / count).astype(np.int64)]
    return [dealt[bag::bags] for bag in range(bags)]


def sampled_bag(
    sampler: Callable[..., object], data: Dataset, size: int, rng: np.random.Generator
) -> Rows:
    total = len(data.units)
    data = data if total == len(data) else data.take(data.units.first_rows)
    wanted = (
        "It must take (data, size, rng), and return one or more whole positions from 0 to "
        f"{total - 1}."
    )
    try:
        with global_seed(int(rng.spawn(1)[0].integers(2**31 - 1))):
            bag = np.array(list(from_tensor(sampler(data, size, rng))))
    except Exception as error:
        raise FitError(f"The sampler failed. {describe(error)}. {wanted}") from error
    if bag.ndim != 1 or bag.dtype.kind not in "iu" or not 0 <= bag.min() <= bag.max() < total:
        raise ParameterError(f"The sampler gave no bag. {wanted}")
    return bag.astype(np.int64)
