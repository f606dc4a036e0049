"""The reference of the Python API: a page for each line of the table in docs/api.md."""

import dataclasses
import inspect
import re
from pathlib import Path

import randstab as rs

WHOLLY_PUBLIC = (
    "Bound",
    "Estimate",
    "Model",
    "ModelStack",
    "RandomizedAlgorithm",
    "Refitter",
    "Result",
)
PARTLY_PUBLIC = {
    "BatchOrder": "sampler",
    "Dataset": "X y targets ids keys groups task classes coding n_features "
    "split take without replace",
}
"""Of the other classes, only the parameters are public."""


def public_members(name: str) -> list[str]:
    """The methods and attributes of a class that programs may use."""
    return (
        members_of(getattr(rs, name))
        if name in WHOLLY_PUBLIC
        else PARTLY_PUBLIC.get(name, "").split()
    )


def members_of(kind: type) -> list[str]:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    names = {*dir(kind), *(field.name for field in fields)}
    return sorted(name for name in names if not name.startswith("_"))


def heading(title: str, line: str = "=") -> str:
    return f"{title}\n{line * len(title)}\n\n"


def pages(root: Path) -> dict[str, str]:
    """Each page's reStructuredText, by its file's name."""
    table = (root / "docs/api.md").read_text("utf-8")
    found = {}
    for title, names in re.findall(r"^\| \[?([\w ]+)[^|]* \| (`.*) \|$", table, re.MULTILINE):
        entries = [_entry(name) for name in re.findall(r"`(\w+)`", names)]
        found[title.lower().replace(" ", "-")] = heading(title) + "".join(entries)
    return found


def _entry(name: str) -> str:
    thing = getattr(rs, name)
    if inspect.ismodule(thing):
        return f".. automodule:: randstab.{name}\n   :members:\n\n"
    if not inspect.isclass(thing):
        return f".. autofunction:: randstab.{name}\n\n"
    members = [member for member in public_members(name) if _has_own_docstring(thing, member)]
    options = f"   :members: {', '.join(members)}\n   :inherited-members:\n" if members else ""
    return f".. autoclass:: randstab.{name}\n{options}\n"


def _has_own_docstring(kind: type, name: str) -> bool:
    """Methods and properties do. The class's docstring describes the other attributes."""
    member = getattr(kind, name, None)
    return (inspect.isroutine(member) or isinstance(member, property)) and bool(member.__doc__)
