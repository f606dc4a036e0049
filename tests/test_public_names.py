"""What programs may rely on. Lines of public_names.txt may be added, never changed or removed.

`python tests/test_public_names.py` prints the lines that are not pinned yet.
"""

import dataclasses
import inspect
from pathlib import Path

from omegaconf import OmegaConf
from samples import sample

import randstab as rs
from randstab.cli.arguments import conf_folder
from randstab.guarantees.table import METHODS
from randstab.selection.criteria import CRITERIA

PINNED = set(Path(__file__).with_name("public_names.txt").read_text("utf-8").splitlines())


def parameters(name, function):
    yield name
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        kind = (
            place
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            else parameter.kind.name.lower()
        )
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        if parameter.name != "self":
            yield f"{name}({kind}: {parameter.name}{default})"


def attributes(name, thing):
    fields = (
        [field.name for field in dataclasses.fields(thing)]
        if dataclasses.is_dataclass(thing)
        else []
    )
    return (f"{name}.{one}" for one in {*dir(thing), *fields} if not one.startswith("_"))


def keys(name, section):
    for key, value in section.items():
        if isinstance(value, dict) and key in ("data", "study", "engine"):
            yield from keys(f"{name}{key}.", value)
        elif key != "defaults":
            yield f"{name}{key}={value}"


def public_lines():
    for module, prefix in ((rs, "rs."), (rs.bounds, "rs.bounds.")):
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.ismodule(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
                yield prefix + name
            else:
                yield from parameters(prefix + name, thing)
    for name in (
        "RandomizedAlgorithm",
        "Refitter",
        "Model",
        "ModelStack",
        "Estimate",
        "Bound",
        "Result",
    ):
        yield from attributes(f"rs.{name}", getattr(rs, name))
    train, test, svm = sample(), sample(seed=1), rs.SVM()
    for name in (
        "X",
        "y",
        "targets",
        "ids",
        "keys",
        "groups",
        "task",
        "classes",
        "coding",
        "n_features",
    ):
        yield f"rs.Dataset.{name}" * hasattr(train, name)
    for name in ("split", "take", "without", "replace"):
        yield from parameters(f"rs.Dataset.{name}", getattr(train, name))
    found = {
        "leave_one_out": rs.leave_one_out(svm, train),
        "stability": rs.stability(svm, train, test),
        "expected_stability": rs.expected_stability(svm, train, resamples=2),
        "error_bounds": rs.error_bounds(svm, train, test, methods="holdout_kl"),
        "select": rs.select({"a": svm}, train),
        "cross_validate": rs.cross_validate(svm, train),
        "bootstrap_error": rs.bootstrap_error(svm, train, resamples=3),
        "bias_variance": rs.bias_variance(svm, train, resamples=3),
        "memorization": rs.memorization(svm, train, test, resamples=4),
        "stability_test": rs.stability_test(svm, train),
        "training_curve": rs.training_curve(rs.MLP(0, steps=1), train, test, draws=1),
        "randomness": rs.randomness(svm, train, test, draws=3),
    }
    for name, result in found.items():
        yield from attributes(f"rs.{name}()", result)
    for name, names in {
        "metric": found["stability"].metrics(),
        "influential_rows": found["stability"].influential_rows,
        "fragile_rows": found["stability"].fragile_rows,
        "select table": found["select"].table,
        "training_curve table": found["training_curve"].to_frame(),
        "randomness table": found["randomness"].to_frame(),
        "method": METHODS,
        "criterion": CRITERIA,
    }.items():
        yield from (f"{name}: {one}" for one in names)
    for file in conf_folder().rglob("*.yaml"):
        if file.stem != "command":
            choice = file.relative_to(conf_folder()).with_suffix("").as_posix()
            yield from keys(f"{choice}: ", OmegaConf.to_container(OmegaConf.load(file)))


def test_no_pinned_name_has_changed_and_every_name_is_pinned():
    lines = set(public_lines())
    lines |= {line.replace("=None)", ")") for line in lines} & PINNED  # it became optional
    assert sorted(PINNED - lines) == []
    assert sorted(lines - PINNED) == []


if __name__ == "__main__":
    print("\n".join(sorted(set(public_lines()) - PINNED)))
