"""The reference of the config keys, from conf/.

A key's meaning is its comment there, or else what the docstring of the file's `_target_` says.
"""

import inspect
import re
from pathlib import Path

from numpydoc.docscrape import NumpyDocString
from reference import heading
from sphinx.util import logging

import randstab as rs

KEY = re.compile(r"( *)(\w+):(?: ([^#]*?))?(?: +# (.*))?")
WIRING = {"name", "_target_", "_args_", "defaults", "takes", "own_ensembles", "when_quick"}
ANYWHERE = {"for_regression": "The class that takes its place on a regression target."}
INTRODUCTION = """\
Choose with ``group=option``, and set a key with ``key=value``. ``null`` is Python's ``None``.
:doc:`../command-line` has the rest. This page is made from the files in ``conf/``.

"""


def page(root: Path) -> str:
    conf = root / "conf"
    text = heading("Config keys") + INTRODUCTION + heading("Every job", "-")
    text += _keys(conf / "config.yaml", "", None)
    for group in ("study", "algorithm", "ensemble", "engine", "data", "experiment"):
        text += heading(group, "-")
        plain = []
        folder = root / "experiments/conf" if group == "experiment" else conf
        for file in sorted((folder / group).glob("*.yaml")):
            choice = f"{'+' if group == 'experiment' else ''}{group}={file.stem}"
            if entry := _entry(file, group):
                text += heading(choice, "~") + entry
            else:
                plain.append(f"``{choice}``")
        if plain:
            text += heading("With no keys of their own", "~") + ", ".join(plain) + "\n\n"
    return text


def _entry(file: Path, group: str) -> str:
    text = file.read_text("utf-8")
    about = [_plain(line) for line in re.findall(r"^# (?!@)(.*)", text, re.MULTILINE)]
    target = None
    if (found := re.search(r"_target_: ([\w.]+)", text)) and group != "experiment":
        target = getattr(rs, found[1].removeprefix("randstab."), None)
        about.append(f"It calls ``{found[1].replace('randstab.', 'rs.')}``.")
    keys = _keys(file, "" if "@package _global_" in text else f"{group}.", target)
    return f"{' '.join(about)}\n\n{keys}" if about or keys else ""


def _keys(file: Path, prefix: str, target: object) -> str:
    lines, section = [], ""
    for line in file.read_text("utf-8").splitlines():
        if not (found := KEY.fullmatch(line)):
            continue
        indent, key, value, comment = found.groups()
        if not indent:
            section = "" if value else f"{key}."
        if key in WIRING or not value or len(indent) > 2 or value.startswith("${"):
            continue
        name = prefix + section + key
        meaning = _plain(comment) if comment else _described(target, key) or ANYWHERE.get(key, "")
        if not meaning and "." not in name and file.stem != "config":
            meaning = "This choice's default for a key of every job."
        if not meaning and file.parent.name != "experiment":
            logging.getLogger(__name__).warning(f"{file}: give {name} a comment")
        lines.append(f"   * - ``{name}``\n     - ``{value}``\n     - {meaning}\n")
    head = ".. list-table::\n   :header-rows: 1\n\n   * - Key\n     - Default\n     - Meaning\n"
    return head + "".join(lines) + "\n" if lines else ""


def _described(target: object, key: str) -> str:
    """A study that only hands an option on leaves its description to the measurement."""
    measurement = getattr(rs, getattr(target, "__name__", "").removesuffix("_study"), None)
    for thing in filter(None, (target, measurement)):
        for parameter in NumpyDocString(inspect.getdoc(thing) or "")["Parameters"]:
            if key in parameter.name.split(", "):
                return "\n       ".join(parameter.desc)
    return ""


def _plain(comment: str) -> str:
    return re.sub(r"([*|`_])", r"\\\1", comment)
