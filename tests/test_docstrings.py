import doctest
import inspect

import pytest

import randstab as rs

METHODS = ["hyperparameters", "refit_path", "usual_task"]
DOCUMENTED = {name: getattr(rs, name) for name in rs.__all__}
DOCUMENTED |= {name: getattr(rs.RandomizedAlgorithm, name) for name in METHODS}
DOCUMENTED |= {f"bounds.{name}": getattr(rs.bounds, name) for name in rs.bounds.__all__}
EXAMPLES = {
    name: text
    for name, thing in DOCUMENTED.items()
    if ">>>" in (text := inspect.getdoc(thing) or "")
}


@pytest.mark.parametrize("name", sorted({*EXAMPLES, *METHODS, "as_algorithm", "check_algorithm"}))
def test_an_example_gives_what_it_shows(name):
    example = doctest.DocTestParser().get_doctest(EXAMPLES[name], {"rs": rs}, name, None, None)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0
