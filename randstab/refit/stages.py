"""Removals whose refits are looked at several times during their training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.core.model import ModelStack
from randstab.ensembles.trajectory import Rounds, Trajectory
from randstab.refit.chunks import Chunk, chunks_of


@dataclass(eq=False)
class _Stage(Chunk):
    """A chunk whose models are trained already."""

    data: Dataset
    units: Rows
    step: int
    models: ModelStack
    full: Array

    def __post_init__(self) -> None:
        self.held_out = self.data.units.select(self.units)

    def fit(self) -> ModelStack:
        return self.models

    def describe(self, refits: Any) -> str:
        return f"without {self.data.name_units(self.units[refits])}, by step {self.step},"


@dataclass(frozen=True, eq=False)
class StagedChunk:
    trajectory: Trajectory | Rounds
    full: Array
    """(stages, rows): the full model's outputs on X."""
    units: Rows

    def stages(self) -> list[Chunk]:
        data = self.trajectory.data
        stacks = self.trajectory.without(data.units.select(self.units))
        moments = zip(self.trajectory.stops, stacks, self.full, strict=True)
        return [_Stage(data, self.units, *moment) for moment in moments]


def staged_removals(
    trajectories: Sequence[Trajectory | Rounds], outputs: Array, units: Rows
) -> list[list[StagedChunk]]:
    """Each chunk once for each draw. There are several, so that a first curve comes early."""
    size = min(trajectories[0].chunk_size, max(8, -(-len(units) // 4)))
    return [
        [StagedChunk(one, full, part) for one, full in zip(trajectories, outputs, strict=True)]
        for part in chunks_of(units, size)
    ]
