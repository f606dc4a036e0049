"""The reference of the Python API: a page for each line of the table in docs/api.md."""

import inspect
import re
from pathlib import Path

import randstab as rs


def heading(title: str, line: str = "=") -> str:
    return f"{title}\n{line * len(title)}\n\n"


def pages(root: Path) -> dict[str, str]:
    """Each page's reStructuredText, by its file's name."""
    table = (root / "docs/api.md").read_text("utf-8")
    pinned = (root / "tests/public_names.txt").read_text("utf-8")
    found = {}
    for title, names in re.findall(r"^\| \[?([\w ]+)[^|]* \| (`.*) \|$", table, re.MULTILINE):
        entries = [_entry(name, pinned) for name in re.findall(r"`(\w+)`", names)]
        found[title.lower().replace(" ", "-")] = heading(title) + "".join(entries)
    return found


def _entry(name: str, pinned: str) -> str:
    thing = getattr(rs, name)
    if inspect.ismodule(thing):
        return f".. automodule:: randstab.{name}\n   :members:\n\n"
    if not inspect.isclass(thing):
        return f".. autofunction:: randstab.{name}\n\n"
    public = re.findall(rf"^rs\.{name}\.(\w+)$", pinned, re.MULTILINE)
    members = [member for member in public if _has_own_docstring(thing, member)]
    options = f"   :members: {', '.join(members)}\n   :inherited-members:\n" if members else ""
    return f".. autoclass:: randstab.{name}\n{options}\n"


def _has_own_docstring(kind: type, name: str) -> bool:
    """Methods and properties do. The class's docstring describes the other attributes."""
    member = getattr(kind, name, None)
    return (inspect.isroutine(member) or isinstance(member, property)) and bool(member.__doc__)
