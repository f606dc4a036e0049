"""Every public name explains itself in NumPy's style, with an example that runs."""

import dataclasses
import doctest
import inspect
import re
from functools import cached_property

import pytest
from numpydoc.docscrape import NumpyDocString
from reference import members_of, public_members

import randstab as rs

NAMES = {name: getattr(rs, name) for name in rs.__all__ if name != "bounds"}
NAMES |= {f"bounds.{name}": getattr(rs.bounds, name) for name in rs.bounds.__all__}
MEMBERS = [(owner, name) for owner in NAMES for name in public_members(owner)]
METHODS = {
    f"{owner}.{name}": member
    for owner, name in MEMBERS
    if inspect.isfunction(member := getattr(NAMES[owner], name, None))
}
DOCUMENTED = NAMES | METHODS
FUNCTIONS = {name: thing for name, thing in DOCUMENTED.items() if not inspect.isclass(thing)}
PARTS_OF_A_REPORT = {"warned", "sentences", "remarks", "how_scored", "figures", "how_far"}
PARTS_OF_A_REPORT |= {"most_influential", "wrong_labels"}
"""The audit puts its own report together from these. Users read `report()`."""


def sections(thing):
    return NumpyDocString(inspect.cleandoc(thing.__doc__ or ""))  # its own, not an inherited one


def described(entries):
    return [name.strip(" *") for one in entries if one.desc for name in one.name.split(",")]


def parameters(thing):
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return []
    return [name for name in inspect.signature(thing).parameters if name != "self"]


@pytest.mark.parametrize("name", DOCUMENTED)
def test_it_says_what_it_is_for_and_describes_each_parameter(name):
    found = sections(DOCUMENTED[name])
    assert len(found["Summary"]) == 1
    assert found["Summary"][0].endswith((".", "?"))
    assert sorted(described(found["Parameters"])) == sorted(parameters(DOCUMENTED[name]))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_describes_each_field_of_what_it_returns(name):
    kind, found = inspect.signature(FUNCTIONS[name]).return_annotation, sections(FUNCTIONS[name])
    returned = " ".join(line for one in found["Returns"] + found["Yields"] for line in one.desc)
    assert bool(returned) == (kind not in (None, "None"))
    if dataclasses.is_dataclass(kind) and kind not in NAMES.values() and name in NAMES:
        fields = [name for name in members_of(kind) if name not in PARTS_OF_A_REPORT]
        assert [field for field in fields if not re.search(rf"`{field}[`(]", returned)] == []


@pytest.mark.parametrize("owner", sorted({owner for owner, _ in MEMBERS}))
def test_a_class_describes_each_attribute(owner):
    found = sections(NAMES[owner])
    known = described(found["Parameters"] + found["Attributes"])

    def explains_itself(name):
        member = getattr(NAMES[owner], name, None)
        is_property = isinstance(member, property | cached_property)
        return (is_property or inspect.isfunction(member)) and member.__doc__

    names = [name for kind, name in MEMBERS if kind == owner]
    assert [name for name in names if name not in known and not explains_itself(name)] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", [*DOCUMENTED, "bounds", "RandomizedAlgorithm.usual_task"])
def test_its_example_gives_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text = inspect.cleandoc(eval(f"rs.{name}").__doc__ or "")
    example = doctest.DocTestParser().get_doctest(text, {"rs": rs}, name, None, None)
    assert any(step.want for step in example.examples)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0
