"""Which rows each model sees at each step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.checks import share_or_count
from randstab.core.dataset import Dataset
from randstab.core.prepared import TiedToColumns
from randstab.core.randomness import derive_seed, find, generator, mix, require_drawn, stream

ABSENT = -1


@dataclass(frozen=True, eq=False)
class NetworkDraw(TiedToColumns):
    """A network's r: the seed of its initial weights, batch order and dropout, and its rows."""

    seed: int
    tags: Array
    """Of the rows to deal into batches, sorted."""
    held_back: Array | None = None
    """The keys of the rows that decide when to stop early, and are not trained on."""

    def batches_per_epoch(self, size: int | None) -> int:
        return 1 if size is None else -(-len(self.tags) // size)

    def batch_numbers(self, epoch: int, batches: int) -> Array:
        """Each row's batch. Batches are of even size, so that none is left with a row or two."""
        rng = generator(stream(self.seed, "order"), "batches", epoch)
        return rng.permutation(len(self.tags)) * batches // len(self.tags)

    def epochs(self, steps: int, size: int) -> Rows:
        """(epochs, rows): `batch_numbers` for each epoch that these steps begin."""
        batches = self.batches_per_epoch(size)
        return np.array(
            [self.batch_numbers(n, batches) for n in range(max(1, -(-steps // batches)))]
        )

    def holding_back(self, data: Dataset, share: float) -> "NetworkDraw":
        """Whole groups are held back, and a row with its copies, but never all of them."""
        total = len(data.units)
        count = min(share_or_count("validation_fraction", share, total, round_up=True), total - 1)
        salt = derive_seed(stream(self.seed, "validation"), "validation")
        units = np.argsort(mix(data.keys[data.units.first_rows], salt))[:count]
        held = data.units.select(units).rows
        return NetworkDraw(self.seed, np.sort(np.delete(data.tags, held)), data.keys[held])

    def parted(self, data: Dataset, rows: Rows) -> tuple[Rows, Rows]:
        """Those of the rows to train on, and those held back."""
        if self.held_back is None:
            return rows, rows[:0]
        held = np.isin(data.keys[rows], self.held_back)
        return rows[~held], rows[held]

    def places(self, data: Dataset, rows: Rows) -> Rows:
        """Where rows stand in `tags`. A copy made after the draw goes with its original."""
        places = find(self.tags, data.tags_of(rows))
        return require_drawn(np.where(places < 0, find(self.tags, data.keys[rows]), places))


def jobs_by_draw(draws: Sequence[NetworkDraw]) -> dict[NetworkDraw, list[int]]:
    jobs: dict[NetworkDraw, list[int]] = {}
    for job, draw in enumerate(draws):
        jobs.setdefault(draw, []).append(job)
    return jobs


def padded(samples: Sequence[Rows]) -> Rows:
    """(models, longest sample), with ABSENT after the end of each shorter one."""
    table = np.full((len(samples), max(1, *map(len, samples))), ABSENT)
    for entries, rows in zip(table, samples, strict=True):
        entries[: len(rows)] = rows
    return table


def batches(
    data: Dataset, samples: Sequence[Rows], draws: Sequence[NetworkDraw], size: int
) -> Iterator[Rows]:
    """Without end: for each step, each model's batch as padded positions in its own sample.

    Batches are dealt from the rows that r was drawn for. A removed row leaves a hole in its
    batch, and every other row stays where it was.
    """
    dealers = []
    for draw, models in jobs_by_draw(draws).items():
        places = padded([draw.places(data, samples[model]) for model in models])
        dealers.append((models, _batches_of(draw, places, size)))
    while True:
        parts = [(models, next(dealer)) for models, dealer in dealers]
        table = np.full((len(samples), max(part.shape[1] for _, part in parts)), ABSENT)
        for models, part in parts:
            table[models, : part.shape[1]] = part
        yield table


def _batches_of(draw: NetworkDraw, places: Rows, size: int) -> Iterator[Rows]:
    total = draw.batches_per_epoch(size)
    for epoch in count():
        numbers = np.where(places == ABSENT, total, draw.batch_numbers(epoch, total)[places])
        order = np.argsort(numbers, axis=1, kind="stable")
        models = np.arange(len(places))[:, None]
        sizes = np.bincount(
            (numbers + models * (total + 1)).ravel(), None, len(places) * (total + 1)
        )
        sizes = sizes.reshape(len(places), -1)
        starts = sizes.cumsum(1) - sizes
        for batch in range(total):
            slots = np.arange(max(1, sizes[:, batch].max()))
            picked = order[models, np.minimum(starts[:, batch, None] + slots, order.shape[1] - 1)]
            yield np.where(slots < sizes[:, batch, None], picked, ABSENT)
