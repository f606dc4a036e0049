"""Parameters that many functions share are described once, and filled into their docstrings."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

_Documented = TypeVar("_Documented", bound=Callable[..., Any])
_SECTION = r"(?m)^(?=\w[\w ]*\n-{3,}$)"


def sections(thing: Any) -> dict[str, str]:
    """A NumPy-style docstring's sections by their titles. The opening's title is empty."""
    opening, *others = re.split(_SECTION, inspect.cleandoc(thing.__doc__ or ""))
    parts = (other.split("\n", 2) for other in others)
    return {"": opening.strip()} | {title: text.strip("\n") for title, _, text in parts}


def docstring_of(parts: Mapping[str, str]) -> str:
    return "\n\n".join(
        f"{title}\n{'-' * len(title)}\n{text}" if title else text for title, text in parts.items()
    )


def shared_parameters(descriptions: str) -> Callable[[_Documented], _Documented]:
    """A decorator that describes each parameter that a docstring leaves out.

    `descriptions` is written as a Parameters section, without the defaults.
    """
    shared = _entries(textwrap.dedent(descriptions).strip())

    def describe(thing: _Documented) -> _Documented:
        parts = sections(thing)
        own = _entries(parts.pop("Parameters", ""))
        entries = [
            own.get(name) or _with_default(shared[name], parameter.default)
            for name, parameter in inspect.signature(thing).parameters.items()
            if name in own or name in shared
        ]
        parameters = "\n".join(dict.fromkeys(entries))
        thing.__doc__ = docstring_of({"": parts.pop(""), "Parameters": parameters, **parts})
        return thing

    return describe


def _entries(section: str) -> dict[str, str]:
    return {
        name.strip(" *"): entry
        for entry in re.split(r"\n(?=\S)", section)
        for name in re.split(r" :|\n", entry)[0].split(",")
    }


def _with_default(entry: str, default: Any) -> str:
    if default is inspect.Parameter.empty:
        return entry
    shown = ", optional" if default is None else f", default={default!r}".replace("'", '"')
    return entry.replace("\n", f"{shown}\n", 1)
