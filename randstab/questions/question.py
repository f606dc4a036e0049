"""What every question shares: its count of refits, its parameters' text, and its `_study` form."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from randstab.core.checks import check_choice
from randstab.core.docstrings import docstring_of, sections, shared_parameters
from randstab.core.refit_path import add_to_count, counting
from randstab.questions.answer import Answer
from randstab.reporting.result import Result

_Arguments = ParamSpec("_Arguments")
_Found = TypeVar("_Found")

documented = shared_parameters("""
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    train : Dataset
        The rows to fit on.
    test : Dataset
        Other rows, on which the models are compared.
    source : Dataset or callable
        A table to draw rows from, without replacement; or a function `(rows, rng)` that returns
        a Dataset of fresh rows, such as an `rs.Synthetic`.
    candidates : dict
        Learners by name. `rs.grid` makes such a dict. One that fails is reported, and never wins.
    loss : str or callable
        As in `rs.stability`. By default "zero_one" for classes and "squared" for values.
    margin : float
        The width of the "ramp" loss.
    epsilon : float
        The width of the "epsilon_insensitive" loss.
    threshold : float
        With two classes, the risk at which the event is predicted, in every decision. By default
        the learner decides in its own way.
    calibrate : bool
        Take a classifier's risks from Platt's scaling; see `rs.Calibrated`. With two classes, a
        learner that gives no risks is calibrated anyway if one of them is under 20% of the rows,
        or `threshold` is given.
    removals : int
        How many rows to remove in turn; by default, every row. The sample is random, but where
        rows are ranked it also holds the outlying ones.
    draws : int
        How many values of r to use.
    effort : float
        Multiplies the work that it may spend on refits. That is reckoned from the table's size and
        the kind of learner, and never by the clock. A slow learner gets fewer, and wider limits.
    seed : int
        Decides r and whatever is sampled.
    n_jobs : int
        How many workers share the refits; -1 is one for each core. It changes no result.
    memory_budget : float
        Megabytes of outputs that a worker holds at a time.
""")

_OF_EVERY_ANSWER = """
    - `path`: whether the refits took a fast path or a loop, and why, with the counts `refits` and
      `looped`.
    - `warnings`: sentences on what to know before trusting the figures, each with a `code`.
    - `report()`: the `rs.Result` that the command, a notebook and `print` show; and `metrics()`,
      its figures by name.
    - `to_frame()`, `plot(ax=None)`, `to_tensorboard(folder)`: its main table and its first chart;
      and the whole report, written for TensorBoard."""


def question(function: Callable[_Arguments, _Found]) -> Callable[_Arguments, _Found]:
    """Counts the function's refits for its answer's `path`, and completes its docstring."""
    signature = inspect.signature(function)
    takes_any = any(one.kind is one.VAR_KEYWORD for one in signature.parameters.values())

    @wraps(function)
    def asking(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Found:
        for name in () if takes_any else keywords.keys() - signature.parameters.keys():
            check_choice(f"An argument of {function.__name__}", name, signature.parameters)
        with counting() as count:
            found = function(*arguments, **keywords)
        add_to_count(count)
        return found

    parts = sections(documented(asking))
    if "Returns" in parts and issubclass(signature.return_annotation, Answer):
        parts["Returns"] += _OF_EVERY_ANSWER
    asking.__doc__ = docstring_of(parts)
    return asking


def in_place_of(
    ask: Callable[..., Answer],
) -> Callable[[Callable[..., _Found]], Callable[..., _Found]]:
    """Decorates a function that hands its arguments to a question, and returns part of the answer.

    It gets the question's signature and text. Its own docstring has the Returns and Examples.
    """

    def dress(function: Any) -> Any:
        own = sections(function)
        function.__doc__ = docstring_of(
            sections(ask) | {n: own[n] for n in ("Returns", "Examples")}
        )
        returned = inspect.signature(function).return_annotation
        function.__signature__ = inspect.signature(ask).replace(return_annotation=returned)
        return function

    return dress


def study(
    ask: Callable[_Arguments, Answer], name: str, answer: type[Answer] | None = None
) -> Callable[_Arguments, Result]:
    """The same question, giving its answer's report. That report's docstring says what it holds.

    `answer` has that docstring, where the question may give one of several kinds.
    """

    def reporting(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> Result:
        return ask(*arguments, **keywords).report()

    reporting.__name__ = reporting.__qualname__ = name
    reporting.__module__ = ask.__module__
    reporting.__doc__ = (answer or inspect.signature(ask).return_annotation).report.__doc__
    return in_place_of(ask)(reporting)


def options_of(ask: Callable[..., Any], options: dict[str, Any]) -> dict[str, Any]:
    """Checks the options that one question hands on to another."""
    parameters = inspect.signature(ask).parameters.values()
    names = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    for name in options:
        check_choice("An option of this study", name, names)
    return options
