"""Seeds, and random values that are tied to a row's identity and not to its position."""

from collections.abc import Mapping

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.checks import check_integer
from randstab.core.errors import ParameterError

MIX_VALUE, MIX_SALT = 0x9E3779B97F4A7C15, 0xD1B54A32D192ED03
MIX_ROUNDS = (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)
SOURCES = {
    "init": "the initial weights",
    "order": "the batch order",
    "dropout": "dropout",
    "bags": "the bags",
    "validation": "the rows held back to stop early",
}


class Streams(int):
    """A seed in which some of SOURCES have seeds of their own.

    The seeds derived from it are Streams too, so it passes through any ensemble.
    """

    own: Mapping[str, int]
    asked: set[str]
    """The sources that have drawn from it, or from a seed derived from it."""

    @classmethod
    def of(cls, rest: int, own: Mapping[str, int], asked: set[str] | None = None) -> "Streams":
        seed = cls(rest)
        seed.own = own
        seed.asked = set() if asked is None else asked
        return seed


def stream(seed: int, source: str) -> int:
    """The seed for one source of randomness. A plain seed is the same for every source."""
    if not isinstance(seed, Streams):
        return seed
    seed.asked.add(source)
    return seed.own.get(source, int(seed))


def generator(seed: int, *purpose: int | str) -> np.random.Generator:
    """A generator for this purpose alone, so that one use of a seed never shifts another."""
    check_integer("seed", seed, at_least=0)
    words = [int.from_bytes(p.encode()) if isinstance(p, str) else int(p) for p in purpose]
    return np.random.default_rng(np.random.SeedSequence(int(seed), spawn_key=words))


def derive_seed(seed: int, *purpose: int | str) -> int:
    derived = int(generator(seed, *purpose).integers(2**31 - 1))
    if not isinstance(seed, Streams):
        return derived
    own = {source: derive_seed(one, *purpose) for source, one in seed.own.items()}
    return Streams.of(derived, own, seed.asked)


def stratified_order(classes: Array, rng: np.random.Generator) -> Rows:
    """An order of the rows that goes class by class, shuffled within each."""
    shuffled = rng.permutation(len(classes))
    return shuffled[np.argsort(classes[shuffled], kind="stable")]


def mix(values: Array, salt: Array | int) -> Array:
    """Well-spread 64-bit hashes of (value, salt): SplitMix64's output function."""
    z = values.astype(np.uint64) * np.uint64(MIX_VALUE)
    z = z + np.atleast_1d(salt).astype(np.uint64) * np.uint64(MIX_SALT)
    for shift, factor in MIX_ROUNDS:
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return z.view(np.int64)


def find(known: Array, wanted: Array) -> Rows:
    """Where each wanted value stands in the sorted array `known`, or -1."""
    places = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    return np.where(known[places] == wanted, places, -1)


def require_drawn(places: Rows) -> Rows:
    if (places < 0).any():
        raise ParameterError(
            "r was drawn for other rows than these. Draw it for this data, or for a data set "
            "that this is a part of: r = algorithm.draw(data, seed)."
        )
    return places
