"""Checking a config's shape and types before anything reads it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from omegaconf import OmegaConf

from randstab.cli.arguments import conf_folder
from randstab.core.cautions import Code
from randstab.core.checks import (
    check_choice,
    check_flag,
    check_integer,
    check_number,
    check_share_or_count,
)
from randstab.core.errors import ParameterError

_SECTIONS = ("data", "algorithm", "ensemble", "engine", "study")


def _kind(kind: Any, called: str) -> Callable[[str, Any], None]:
    def check(name: str, value: Any) -> None:
        if not isinstance(value, kind) or isinstance(value, bool):
            raise ParameterError(f"{name} must be {called}, not {value!r}.")

    return check


def _impute(name: str, value: Any) -> None:
    if value != "always" and not isinstance(value, bool):
        raise ParameterError(f"{name} must be true, false or always, not {value!r}.")


def silenced_codes(value: Any) -> list[str]:
    """The `silence` setting, checked."""
    if not isinstance(value, list):
        raise ParameterError(f"silence must be a list of codes, such as [few-rows], not {value!r}.")
    for code in value:
        check_choice("Each of silence", code, [one.value for one in Code])
    return value


_text = _kind(str, "text")
_mapping = _kind(dict, "a mapping, such as {C:[1,10]}")
_REQUIRED: dict[str, Callable[[str, Any], object]] = {
    "seed": partial(check_integer, at_least=0),
    "margin": partial(check_number, above=0),
    "epsilon": partial(check_number, at_least=0),
    "draws": check_integer,
    "n_jobs": _kind(int, "a whole number"),
    "memory_budget": partial(check_number, above=0),
    "fast": check_flag,
    "overwrite": check_flag,
    "quick": check_flag,
    "silence": lambda name, value: silenced_codes(value),
    "data.impute": _impute,
    "report_ids": check_flag,
    "data.set_aside": check_share_or_count,
    "engine.name": partial(check_choice, options=("local", "dask")),
}
_OPTIONAL: dict[str, Callable[[str, Any], None]] = {
    "loss": _kind(str | dict, "a name"),
    "removals": check_integer,
    "objective": _text,
    "data.seed": partial(check_integer, at_least=0),
    "data.name": _text,
    "data.path": _kind(str | int | float, "a path"),
    "data.test_path": _kind(str | int | float, "a path"),
    "data.new_path": _kind(str | int | float, "a path"),
    "data.task": partial(check_choice, options=("classification", "regression")),
    "data.split": check_integer,
    "data.stratify": check_flag,
    "algorithm.standardise": check_flag,
    "algorithm.name": _text,
    "algorithm._target_": _text,
    "algorithm.for_regression": _text,
    "algorithm.grid": _mapping,
    "ensemble.name": _text,
    "study.name": _text,
    "study.grid": _mapping,
    "study.when_quick": _mapping,
    "study.own_ensembles": check_flag,
    "study.takes": partial(
        check_choice,
        options=(
            "raw",
            "learners",
            "candidates",
            "rivals",
            "source",
            "whole",
            "whole_or_split",
            "new",
            "nothing",
        ),
    ),
}


@cache
def _usual() -> Any:
    return OmegaConf.load(conf_folder() / "config.yaml")


def defaults() -> dict[str, Any]:
    usual: Any = OmegaConf.to_container(_usual())
    return {key: value for key, value in usual.items() if key != "defaults"}


def completed(config: dict[str, Any]) -> dict[str, Any]:
    """The config, checked, with the default of each key that it lacks."""
    usual = defaults()
    config = config | {key: value for key, value in usual.items() if key not in config}
    config["ensemble"] = config.get("ensemble") or {"name": "none"}
    config["engine"] = config.get("engine") or {"name": "local"}
    for section in _SECTIONS:
        if not isinstance(config.get(section), dict):
            raise ParameterError(
                f"Choose the {section}, as in {section}=NAME. See randstab --help."
            )
    config["data"] = {"name": None, **usual["data"], **config["data"]}
    # A key added with + that nothing reads is a slip, and would otherwise pass in silence.
    for key in config:
        check_choice("A setting", key, [*usual, *_SECTIONS[1:]])
    for key in config["data"]:
        check_choice("A setting of data", key, [*usual["data"], "name", "features", "noise"])
    for name, check in (_REQUIRED | _OPTIONAL).items():
        section, _, key = name.rpartition(".")
        value = (config[section] if section else config).get(key)
        if value is not None or name in _REQUIRED:
            check(name, value)
    return config
