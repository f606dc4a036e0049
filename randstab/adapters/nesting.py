"""Looking inside learners that are built around others."""

from collections.abc import Iterator, Mapping
from typing import Any

from randstab.core.algorithm import RandomizedAlgorithm, wrapped_learner
from randstab.core.cautions import Caution, Code


def _inside(algorithm: RandomizedAlgorithm) -> Iterator[RandomizedAlgorithm]:
    for value in algorithm.hyperparameters().values():
        held: Any = list(value.values()) if isinstance(value, Mapping) else value
        several = held if isinstance(held, list | tuple) else [held]
        yield from (one for one in several if isinstance(one, RandomizedAlgorithm))


def nested(algorithm: RandomizedAlgorithm) -> Iterator[RandomizedAlgorithm]:
    """The learner and all those within it, at any depth."""
    yield algorithm
    for inner in _inside(algorithm):
        yield from nested(inner)


def leaves(algorithm: RandomizedAlgorithm) -> list[RandomizedAlgorithm]:
    """The learners within it that hold no other."""
    return [one for one in nested(algorithm) if not list(_inside(one))]


def unwrapped(algorithm: RandomizedAlgorithm) -> list[RandomizedAlgorithm]:
    """The learner, and each in turn that `with_params` reaches through it."""
    inner = wrapped_learner(algorithm)
    return [algorithm] if inner is None else [algorithm, *unwrapped(inner)]


def innermost(algorithm: RandomizedAlgorithm) -> RandomizedAlgorithm:
    return unwrapped(algorithm)[-1]


def reads_tables(algorithm: RandomizedAlgorithm) -> bool:
    return any(one._traits.reads_tables for one in nested(algorithm))


def prepares_columns(algorithm: RandomizedAlgorithm) -> bool:
    return any(one._traits.prepares_columns for one in nested(algorithm))


def takes_gaps(algorithm: RandomizedAlgorithm) -> bool:
    """Whether every learner within has its own way with NaN."""
    return all(one._traits.takes_gaps for one in leaves(algorithm))


def cautions(*algorithms: RandomizedAlgorithm) -> list[Caution]:
    """A warning for each setting without effect, in these learners or any within them."""
    within = (inner for one in algorithms for inner in nested(one))
    texts = dict.fromkeys(text for one in within for text in one._unused_settings())
    return [Caution(Code.UNUSED_SETTING, text) for text in texts]


def mixed_scales(named: Mapping[Any, RandomizedAlgorithm]) -> str:
    """Says which classifier gives which kind of output, if they differ."""
    examples = {one._traits.output_scale: name for name, one in reversed(list(named.items()))}
    if len(examples) < 2:
        return ""
    return ", ".join(f"{name} gives {scale}" for scale, name in reversed(examples.items()))
