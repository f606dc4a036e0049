"""The networks' batches, for a training loop of one's own."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from randstab.core.checks import check_integer
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.randomness import derive_seed
from randstab.learners.networks.schedule import NetworkDraw


class BatchOrder:
    """An r for a training loop of your own: a batch order that is tied to the rows.

    An ordinary shuffle of one row fewer changes every batch, so a removal would mostly measure the
    new order. Return one of these from your learner's `draw`, and use its `sampler` in `fit`. It
    deals the rows into batches anew for each epoch, as `rs.MLP` and `rs.TorchModule` do. On part of
    those rows, a missing row leaves a hole in its batch and every other row stays where it was.

    Parameters
    ----------
    data : Dataset
        All the rows, before any is removed.
    batch_size : int
        The most rows in a batch. The rows are dealt into as few batches as that allows, of even
        size.
    seed : int
        Decides the order. Pass on the seed that `draw` was given.

    Attributes
    ----------
    seed : int
        An integer derived from the given seed, for the rest of your randomness, such as
        `torch.manual_seed`.

    Examples
    --------
    >>> data = rs.Dataset([[0], [1], [2], [3]], [0.5, 1.5, 2.5, 3.5])
    >>> order, fewer = rs.BatchOrder(data, batch_size=2, seed=0), data.without(2)
    >>> [data.ids[batch].tolist() for batch in order.sampler(data)]
    [[2, 3], [0, 1]]
    >>> [fewer.ids[batch].tolist() for batch in order.sampler(fewer)]
    [[3], [0, 1]]
    """

    def __init__(self, data: Dataset, batch_size: int, seed: int) -> None:
        check_integer("batch_size", batch_size)
        self.seed = derive_seed(seed, "r")
        self._draw = NetworkDraw(self.seed, np.sort(require_dataset("data", data).tags))
        self._batches = self._draw.batches_per_epoch(batch_size)

    def sampler(self, data: Dataset) -> "TiedBatchSampler":
        """The batches of these rows, for `DataLoader(rows, batch_sampler=...)`.

        Parameters
        ----------
        data : Dataset
            What `fit` was given: the rows that this order was drawn for, or some of them.

        Returns
        -------
        iterable of lists of int
            Each batch, as positions in `data`. The first pass over it is epoch 0 and each further
            pass is the next, unless its `set_epoch(epoch)` names one. A batch that has lost every
            row is left out, and `len` counts the batches of the next pass.

        Examples
        --------
        >>> from torch.utils.data import DataLoader
        >>> data = rs.load("iris")
        >>> sampler = rs.BatchOrder(data, 64, seed=0).sampler(data)
        >>> [len(batch) for batch in DataLoader(range(150), batch_sampler=sampler)]
        [50, 50, 50]
        """
        places = self._draw.places(data, np.arange(len(require_dataset("data", data))))
        return TiedBatchSampler(self._draw, self._batches, places)


@dataclass(eq=False)
class TiedBatchSampler:
    draw: NetworkDraw
    batches: int
    places: np.ndarray
    epoch: int = 0

    def set_epoch(self, epoch: int) -> None:
        check_integer("epoch", epoch, at_least=0)
        self.epoch = epoch

    def _numbers(self) -> np.ndarray:
        return self.draw.batch_numbers(self.epoch, self.batches)[self.places]

    def __len__(self) -> int:
        """Of the next epoch."""
        return len(np.unique(self._numbers()))

    def __iter__(self) -> Iterator[list[int]]:
        # As a generator, it counts no epoch when a DataLoader asks for an iterator and drops it.
        numbers = self._numbers()
        self.epoch += 1
        order = np.argsort(numbers, kind="stable")
        for batch in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            yield batch.tolist()
