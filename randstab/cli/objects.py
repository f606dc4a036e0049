"""The other sections of a config as objects, and the call of the study."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import OmegaConf

from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import cautions, nested, takes_gaps
from randstab.adapters.preprocessed import Preprocessed, preprocessed_once
from randstab.audit.audit import audit
from randstab.cli.arguments import conf_folder
from randstab.cli.inputs import Inputs, about_gaps, imputes, read_inputs
from randstab.cli.removals import affordable_removals
from randstab.cli.settings import defaults
from randstab.core.cautions import Caution, Code, unsilenced
from randstab.core.checks import as_list, check_choice
from randstab.core.errors import ParameterError, RandstabError, describe
from randstab.core.losses import SCALE_FREE
from randstab.core.result import NOT_ARGUMENTS, Table
from randstab.questions.sentences import about_dependent_rows
from randstab.refit.cluster import dask_cluster
from randstab.reporting.result import Result
from randstab.selection.criteria import BOUND_CRITERIA
from randstab.selection.selection import grid


def inputs_for(config: dict[str, Any]) -> Inputs | None:
    """None for an experiment that brings its own data."""
    if config["quick"]:
        if config["study"].get("when_quick") is None:
            raise ParameterError("quick is for experiments. To shorten a study, set removals.")
        config["study"] |= config["study"]["when_quick"]
    if config["study"].get("takes") == "nothing":
        return None
    data = dict(config["data"])
    if data["stratify"] is None:
        data["stratify"] = not _needs_independent_rows(config)
    return read_inputs(data, config["seed"] if data["seed"] is None else data["seed"])


def _needs_independent_rows(config: dict[str, Any]) -> bool:
    """A guarantee does. The audit makes a plain split of its own for its promise."""
    study = config["study"]
    for_bounds = "independent" in study and "time_budget" not in study
    by_a_bound = study.get("criterion") in BOUND_CRITERIA
    sets_aside = config["data"]["preprocess"] == "set_aside"
    return for_bounds or by_a_bound or sets_aside or study.get("takes") == "new"


def run_study(config: dict[str, Any], inputs: Inputs | None) -> Result:
    study, takes = build("study", config["study"], _partial_=True), config["study"].get("takes")
    if inputs is None:
        with _engine(config["engine"]):
            return study()
    facts, several = inputs.facts(), takes == "candidates"
    compared = config["study"].get("learners") is not None
    if compared and not several and study.func is not audit:
        raise ParameterError("study.learners is for study=audit and study=selection. Leave it out.")
    if several:
        algorithms = _candidates(config, inputs)
    else:
        sections = _learner_sections(config).items()
        algorithms = {
            name: _algorithm(config | {"algorithm": one}, inputs) for name, one in sections
        }
    within = [one for algorithm in algorithms.values() for one in nested(algorithm)]
    recipe = next((one for one in within if isinstance(one, Preprocessed)), None)
    native = all(map(takes_gaps, algorithms.values()))
    notes = [*inputs.notes, *about_gaps(inputs, config["data"], native, recipe is not None)]
    arguments: tuple[Any, ...]
    if several or compared:
        arguments = algorithms, inputs.train, inputs.test
    elif takes == "source":
        arguments = algorithms[""], inputs.generate or inputs.unspent
    elif takes == "whole":
        arguments = algorithms[""], inputs.unspent
    elif takes == "new" and (inputs.new is not None or config["study"].get("coefficient")):
        arguments = algorithms[""], inputs.unspent, inputs.new
    elif takes:
        arguments = algorithms[""], inputs.train, inputs.test
    else:
        arguments = preprocessed_once(algorithms[""], inputs.train, inputs.test)
    extra = {"grid": config["study"]["grid"]} if "grid" in config["study"] and not several else {}
    if "independent" in config["study"] and not inputs.independent:
        extra["independent"] = False
    if "unlabelled" in config["study"]:
        extra["unlabelled"] = inputs.new
    if study.func is audit and not inputs.given_split:
        extra["whole"] = inputs.unspent
    remarks = [] if study.func is audit else about_dependent_rows(inputs.whole)
    if recipe is None or study.func is not audit:  # which says so itself
        remarks.insert(0, recipe.description if recipe else "Columns were used as given.")
    samples_removals = config["study"].get("removals", 0) is None and not (several or compared)
    if samples_removals and (removals := affordable_removals(config, algorithms[""], inputs.train)):
        extra["removals"] = removals
        remarks.append(
            f"That is slow, so {removals} removals stand for all, with any outlying rows among "
            f"them; removals={len(inputs.train.units)} makes them all."
        )
    with _engine(config["engine"]):
        result = study(*arguments, **extra)
    sizes = f" ({facts['train_rows']} to train, {facts['test_rows']} to test)"
    split = sizes if any(part is inputs.train for part in arguments) or not takes else ""
    kind = "regression" if facts["classes"] is None else f"{len(facts['classes'])} classes"
    opening = (
        f"{_label(config, inputs)} on {inputs.name}: {facts['rows']} rows{split}, "
        f"{facts['columns']} columns, {kind}."
    )
    warnings = (
        *_unread(config),
        *notes,
        *result.warnings,
        *cautions(*algorithms.values()),
    )
    findings = dict(result.findings)
    if (
        facts["classes"] is not None
        and config["loss"] not in (None, *SCALE_FREE)
        and "" in algorithms
        and not several
    ):
        findings["output_scale"] = algorithms[""]._traits.output_scale  # for a sweep to compare
    return replace(
        result,
        findings=findings,
        summary=(" ".join([opening, *remarks]), *result.summary),
        tables=result.tables
        | (
            {"columns": Table("The file's columns", inputs.file.columns, head=0)}
            if inputs.file
            else {}
        ),
        warnings=unsilenced(warnings),
        data=facts
        | {"preprocess": config["data"]["preprocess"] or ("refit" if recipe else "none")},
    )


def _unread(config: dict[str, Any]) -> list[Caution]:
    """A warning, not an error, since one sweep may run several studies."""
    usual, study = defaults(), config["study"]
    keys = ("loss", "margin", "epsilon", "draws", "removals", "memory_budget")
    names = [key for key in keys if config[key] != usual[key] and key not in study]
    if config["data"]["new_path"] and study.get("takes") != "new" and "unlabelled" not in study:
        names.append("data.new_path")
    if study.get("takes") in ("source", "whole"):
        names += [
            f"data.{key}"
            for key in ("test_size", "test_path", "split", "stratify")
            if config["data"][key]
        ]
    return (
        [
            Caution(
                Code.UNUSED_SETTING, f"study={study.get('name')} does not use {', '.join(names)}."
            )
        ]
        if names
        else []
    )


def build(section: str, config: dict[str, Any], **more: Any) -> Any:
    arguments = {key: value for key, value in config.items() if key not in NOT_ARGUMENTS}
    if not arguments.get("_target_"):
        raise ParameterError(f"The {section}'s config needs a _target_: what to call to build it.")
    try:
        made = instantiate(arguments, _convert_="all", _partial_=True)
        if more.pop("_partial_", config.get("_partial_", False)):
            inspect.signature(made)  # fails on an argument that the function does not take
            return made
        return made(**more)
    except RandstabError:
        raise
    except (InstantiationException, TypeError, ValueError) as error:
        cause = error.__cause__ or error
        raise ParameterError(f"Cannot build the {section}. {describe(cause)}") from error


def _target(config: dict[str, Any], inputs: Inputs) -> str:
    section = config["algorithm"]
    regression = inputs.whole.classes is None and section.get("for_regression")
    return regression or section.get("_target_", "")


def _label(config: dict[str, Any], inputs: Inputs) -> str:
    if config["study"].get("learners"):
        return "Several learners"
    ensemble = config["ensemble"]
    around = f" with {ensemble.get('name', 'an ensemble')}" if "_target_" in ensemble else ""
    return _target(config, inputs).rsplit(".")[-1] + around


def _algorithm(config: dict[str, Any], inputs: Inputs) -> Any:
    section = config["algorithm"] | {"_target_": _target(config, inputs)}
    algorithm = as_algorithm(build("algorithm", section), fast=config["fast"])
    mode = config["data"]["preprocess"] or ("refit" if section.get("standardise") else "none")
    impute = imputes(config["data"], takes_gaps(algorithm))
    if mode == "refit":  # it is part of the learner, and so of each member
        algorithm = Preprocessed(algorithm, impute=impute)
    algorithm = _in_ensemble(config, algorithm)
    if mode in ("once", "set_aside"):
        return Preprocessed(algorithm, refit=False, fit_on=inputs.set_aside, impute=impute)
    return algorithm


def _in_ensemble(config: dict[str, Any], algorithm: Any) -> Any:
    if "_target_" not in config["ensemble"]:
        return algorithm
    if config["study"].get("own_ensembles"):
        raise ParameterError(
            f"study={config['study'].get('name')} builds its own ensembles. Set ensemble=none, and "
            "see the study's settings in randstab --help."
        )
    return build("ensemble", config["ensemble"], estimator=algorithm)


def _learner_sections(config: dict[str, Any]) -> dict[str, Any]:
    """Those that the study names. The one that is also `algorithm` keeps its overrides."""
    if (learners := config["study"].get("learners")) is None:
        return {"": config["algorithm"]}
    files = {file.stem: file for file in (conf_folder() / "algorithm").glob("*.yaml")}
    sections = {}
    for name in as_list("study.learners", learners):
        check_choice("Each of study.learners", name, sorted(files))
        chosen = name == config["algorithm"].get("name")
        sections[name] = (
            config["algorithm"] if chosen else OmegaConf.to_object(OmegaConf.load(files[name]))
        )
    return sections


def _candidates(config: dict[str, Any], inputs: Inputs) -> dict[str, Any]:
    """The study's grid, or else the algorithm's own; over several learners if it names them."""
    given = config["study"].get("grid")
    candidates: dict[str, Any] = {}
    for name, section in _learner_sections(config).items():
        values = section.get("grid") if given is None else given
        if not isinstance(values, dict):
            raise ParameterError("Give the values to try, as in 'study.grid={C:[1,10]}'.")
        learner = _algorithm(config | {"algorithm": section}, inputs)
        candidates |= {f"{name} {key}".strip(): one for key, one in grid(learner, **values).items()}
    return candidates


@contextmanager
def _engine(config: dict[str, Any]) -> Iterator[None]:
    if config["name"] == "dask":
        with dask_cluster(config.get("address"), config.get("timeout", 30)):
            yield
    else:
        yield
