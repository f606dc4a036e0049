"""Looking inside learners that are built around others."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Protocol, runtime_checkable

from randstab.adapters.estimators.parts import estimators_in
from randstab.core.algorithm import RandomizedAlgorithm, wrapped_learner
from randstab.core.cautions import Caution, Code


@runtime_checkable
class ReadsTables(Protocol):
    """A learner that can be given a table with its text and its gaps."""

    def prepares_columns(self) -> bool:
        """Whether it has preprocessing of its own, and so needs the columns as they are."""


@runtime_checkable
class TakesGaps(Protocol):
    def takes_gaps(self) -> bool:
        """Whether it can be given NaN."""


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


def takes_gaps(algorithm: RandomizedAlgorithm) -> bool:
    """Whether every learner within has its own way with NaN."""
    return all(isinstance(one, TakesGaps) and one.takes_gaps() for one in leaves(algorithm))


def _settings_within(algorithm: RandomizedAlgorithm) -> list[dict[str, Any]]:
    """Of each estimator that the learner holds, with its parents' names under "classes"."""
    held = (getattr(leaf, "estimator", None) for leaf in leaves(algorithm))
    return [
        vars(part) | {"classes": [kind.__name__ for kind in type(part).__mro__]}
        for estimator in held
        for part in estimators_in(estimator)
    ]


def takes_categories(algorithm: RandomizedAlgorithm) -> bool:
    """Whether it has its own way with pandas' categories, as the boosting libraries do."""
    return any(
        settings.get("enable_categorical")
        or settings.get("categorical_features") is not None
        or "cat_features" in settings.get("_init_params", ())
        or "LGBMModel" in settings["classes"]
        for settings in _settings_within(algorithm)
    )


def names_columns(algorithm: RandomizedAlgorithm, columns: Collection[Any]) -> bool:
    """Whether its settings refer to a column by name."""

    def mentions(value: Any) -> bool:
        if isinstance(value, Mapping):
            return mentions([*value, *value.values()])
        if isinstance(value, list | tuple | set):
            return any(map(mentions, value))
        return isinstance(value, str) and value in columns

    return any(
        mentions([*settings.values()]) or "ColumnTransformer" in settings["classes"]
        for settings in _settings_within(algorithm)
    )


def cautions(*algorithms: RandomizedAlgorithm) -> list[Caution]:
    """About these learners' settings, at any depth."""
    within = (inner for one in algorithms for inner in nested(one))
    texts = dict.fromkeys(text for one in within for text in one._unused_settings())
    return [Caution(Code.UNUSED_SETTING, text) for text in texts]


def mixed_scales(named: Mapping[Any, RandomizedAlgorithm]) -> str:
    """Says which classifier gives which kind of output, if they differ."""
    examples = {one._output_scale: name for name, one in reversed(list(named.items()))}
    if len(examples) < 2:
        return ""
    return ", ".join(f"{name} gives {scale}" for scale, name in reversed(examples.items()))
