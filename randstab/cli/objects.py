"""The learners that a config describes."""

import inspect
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import OmegaConf

from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import takes_gaps
from randstab.adapters.preprocessed import Preprocessed
from randstab.cli.arguments import conf_folder
from randstab.cli.inputs import Inputs, imputes
from randstab.core.checks import as_list, check_choice
from randstab.core.errors import ParameterError, RandstabError, describe
from randstab.core.result import NOT_ARGUMENTS
from randstab.selection.selection import grid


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


def target_of(config: dict[str, Any], inputs: Inputs) -> str:
    section = config["algorithm"]
    regression = inputs.whole.classes is None and section.get("for_regression")
    return regression or section.get("_target_", "")


def learners_of(config: dict[str, Any], inputs: Inputs) -> dict[str, Any]:
    """By name. A job with one learner has it under the empty name."""
    sections = _learner_sections(config).items()
    return {name: _algorithm(config | {"algorithm": one}, inputs) for name, one in sections}


def _algorithm(config: dict[str, Any], inputs: Inputs) -> Any:
    section = config["algorithm"] | {"_target_": target_of(config, inputs)}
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
    """The configs of the study's learners. The one that is also `algorithm` keeps its overrides."""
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


def candidates_of(config: dict[str, Any], inputs: Inputs) -> dict[str, Any]:
    """Each of the study's learners over the study's grid, or else over its own."""
    given = config["study"].get("grid")
    candidates: dict[str, Any] = {}
    for name, section in _learner_sections(config).items():
        values = section.get("grid") if given is None else given
        if not isinstance(values, dict):
            raise ParameterError("Give the values to try, as in 'study.grid={C:[1,10]}'.")
        learner = _algorithm(config | {"algorithm": section}, inputs)
        candidates |= {f"{name} {key}".strip(): one for key, one in grid(learner, **values).items()}
    return candidates
