"""Looking inside learners that are built around others."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol, runtime_checkable

from randstab.core.algorithm import RandomizedAlgorithm, wrapped_learner


@runtime_checkable
class ReadsTables(Protocol):
    """A learner that can be given a table with its text and its gaps."""

    def prepares_columns(self) -> bool:
        """Whether it has preprocessing of its own, and so needs the columns as they are."""


@runtime_checkable
class HasSteps(Protocol):
    def last_step_prefix(self) -> str:
        """What comes before the name of a hyperparameter of the step that predicts."""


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
    """Those that hold no other."""
    return [one for one in nested(algorithm) if not list(_inside(one))]


def unwrapped(algorithm: RandomizedAlgorithm) -> list[RandomizedAlgorithm]:
    """The learner, and each in turn that `with_params` reaches through it."""
    inner = wrapped_learner(algorithm)
    return [algorithm] if inner is None else [algorithm, *unwrapped(inner)]


def innermost(algorithm: RandomizedAlgorithm) -> RandomizedAlgorithm:
    return unwrapped(algorithm)[-1]


def reads_tables(algorithm: RandomizedAlgorithm) -> bool:
    return any(isinstance(one, ReadsTables) for one in nested(algorithm))


def prepares_columns(algorithm: RandomizedAlgorithm) -> bool:
    return any(isinstance(one, ReadsTables) and one.prepares_columns() for one in nested(algorithm))


def cautions(*algorithms: RandomizedAlgorithm) -> list[str]:
    """About the settings of these learners, at any depth."""
    found = (text for one in algorithms for inner in nested(one) for text in inner._cautions())
    return list(dict.fromkeys(found))


def mixed_scales(named: Mapping[Any, RandomizedAlgorithm]) -> str:
    """Says which classifier gives which kind of output, if they differ."""
    examples = {one._output_scale: name for name, one in reversed(list(named.items()))}
    if len(examples) < 2:
        return ""
    return ", ".join(f"{name} gives {scale}" for scale, name in reversed(examples.items()))
