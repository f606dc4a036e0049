"""Calls a study with the inputs that its config declares, and adds what the command knows."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from importlib.util import find_spec
from inspect import signature
from typing import Any

from randstab.adapters.nesting import cautions, nested, takes_gaps
from randstab.adapters.preprocessed import Preprocessed, preprocessed_once
from randstab.cli.experiments import NOT_AT_HAND
from randstab.cli.inputs import Inputs, about_gaps, read_inputs
from randstab.cli.objects import build, candidates_of, learners_of, target_of
from randstab.cli.removals import affordable_removals
from randstab.cli.settings import defaults
from randstab.core.cautions import Caution, Code, unsilenced
from randstab.core.errors import ParameterError
from randstab.core.losses import SCALE_FREE
from randstab.core.result import Table
from randstab.questions.answer import Answer
from randstab.questions.sentences import about_dependent_rows
from randstab.refit.cluster import dask_cluster
from randstab.reporting.result import Result
from randstab.selection.criteria import BOUND_CRITERIA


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
    """Whether the study gives a guarantee. The audit makes a plain split of its own for that."""
    study = config["study"]
    for_bounds = "independent" in study and study.get("takes") != "learners"
    by_a_bound = study.get("criterion") in BOUND_CRITERIA
    sets_aside = config["data"]["preprocess"] == "set_aside"
    return for_bounds or by_a_bound or sets_aside or study.get("takes") == "new"


def run_study(config: dict[str, Any], inputs: Inputs | None) -> Result:
    if str(config["study"].get("_target_")).startswith("experiments.") and not find_spec(
        "experiments"
    ):
        raise ParameterError(NOT_AT_HAND)
    study = build("study", config["study"], _partial_=True)
    if inputs is None:
        return _report(study, config["engine"])
    takes = config["study"].get("takes")
    named = config["study"].get("learners") is not None
    if named and takes not in ("learners", "candidates", "rivals"):
        raise ParameterError(
            "study.learners is for study=audit, compare and selection. Leave it out."
        )
    as_they_are = takes == "rivals" and named and config["study"].get("grid") is None
    over_a_grid = takes in ("candidates", "rivals") and not as_they_are
    learners = (candidates_of if over_a_grid else learners_of)(config, inputs)
    within = (one for learner in learners.values() for one in nested(learner))
    recipe = next((one for one in within if isinstance(one, Preprocessed)), None)
    native = all(map(takes_gaps, learners.values()))
    gaps = about_gaps(inputs.source, config["data"], native, recipe is not None)
    alone = None if over_a_grid else learners.get("")
    arguments = _arguments(config, learners if alone is None else alone, inputs)
    keywords = _keywords(config["study"], inputs)

    remarks = [] if recipe else ["Columns were used as given."]
    if takes != "learners":  # an audit says these itself
        remarks += [recipe.description] if recipe else []
        remarks += about_dependent_rows(inputs.whole)
    rows = inputs.unspent if takes == "whole" else inputs.train
    removes_all = alone is not None and config["study"].get("removals", 0) is None
    plans_itself = config["study"].get("own_ensembles") and len(arguments) == 2
    if removes_all and not plans_itself and (removals := affordable_removals(config, alone, rows)):
        keywords["removals"] = removals
        remarks.append(
            f"That is slow, so {removals} removals stand for all, with any outlying rows among "
            f"them; removals={len(rows.units)} makes them all."
        )

    result = _report(study, config["engine"], *arguments, **keywords)
    split = not takes or any(part is inputs.train for part in arguments)
    findings, tables = dict(result.findings), dict(result.tables)
    if (
        alone is not None
        and inputs.whole.classes is not None
        and config["loss"] not in (None, *SCALE_FREE)
    ):
        findings["output_scale"] = alone._traits.output_scale  # for a sweep to compare
    notes: tuple[Caution, ...] = ()
    if file := inputs.source.file:
        notes = tuple(file.notes)
        tables["columns"] = Table("The file's columns", file.columns, head=0)
    unread = _unread(config, split)
    preprocess = config["data"]["preprocess"] or ("refit" if recipe else "none")
    return replace(
        result,
        summary=(" ".join([_opening(config, inputs, split), *remarks]), *result.summary),
        findings=findings,
        tables=tables,
        warnings=unsilenced(
            [*unread, *notes, *gaps, *result.warnings, *cautions(*learners.values())]
        ),
        data=inputs.facts() | {"preprocess": preprocess},
    )


def _arguments(config: dict[str, Any], learner: Any, inputs: Inputs) -> tuple[Any, ...]:
    """The learner, or several by name, and the rows that the study's `takes` asks for."""
    source = inputs.source
    match config["study"].get("takes"):
        case None:
            return preprocessed_once(learner, inputs.train, inputs.test)
        case "source":
            return learner, source.generate or inputs.unspent
        case "whole" | "rivals":
            return learner, inputs.unspent
        case "whole_or_split" if not inputs.given_split and config["data"]["test_size"] is None:
            return learner, inputs.unspent
        case "whole_or_split" if config["study"].get("own_ensembles"):
            return preprocessed_once(learner, inputs.train, inputs.test)
        case "new" if source.new is not None or config["study"].get("coefficient"):
            return learner, inputs.unspent, source.new
        case _:
            return learner, inputs.train, inputs.test


def _keywords(study: dict[str, Any], inputs: Inputs) -> dict[str, Any]:
    """The study's arguments that come from the data, and its grid."""
    keywords = {}
    if "grid" in study and study.get("takes") not in ("candidates", "rivals"):
        keywords["grid"] = study["grid"]
    if "independent" in study and not inputs.source.independent:
        keywords["independent"] = False
    if "unlabelled" in study:
        keywords["unlabelled"] = inputs.source.new
    if study.get("takes") == "learners" and not inputs.given_split:
        keywords["whole"] = inputs.unspent
    return keywords


def _report(study: Any, engine: dict[str, Any], /, *arguments: Any, **keywords: Any) -> Result:
    try:
        signature(study).bind(*arguments, **keywords)
    except TypeError as error:
        raise ParameterError(
            f"The study's settings do not suit its function: {error}. Check study.takes, and any "
            "key that you added or deleted."
        ) from None
    workers: AbstractContextManager[Any] = nullcontext()
    if engine["name"] == "dask":
        workers = dask_cluster(engine.get("address"), engine.get("timeout", 30))
    with workers:
        found = study(*arguments, **keywords)
        return found.report() if isinstance(found, Answer) else found


def _opening(config: dict[str, Any], inputs: Inputs, split: bool) -> str:
    """The report's first sentence: which learner ran on which rows."""
    ensemble, whole = config["ensemble"], inputs.whole
    learner = target_of(config, inputs).rsplit(".")[-1]
    if config["study"].get("learners"):
        learner = "Several learners"
    elif "_target_" in ensemble:
        learner += f" with {ensemble.get('name', 'an ensemble')}"
    sizes = f" ({len(inputs.train)} to train, {len(inputs.test)} to test)" if split else ""
    kind = "regression" if whole.classes is None else f"{len(whole.classes)} classes"
    return (
        f"{learner} on {inputs.source.name}: {len(whole)} rows{sizes}, {whole.n_features} columns, "
        f"{kind}."
    )


def _unread(config: dict[str, Any], split: bool) -> list[Caution]:
    """A warning on settings that the study ignores. It is no error: a sweep may mix studies."""
    usual, study = defaults(), config["study"]
    keys = ("loss", "margin", "epsilon", "draws", "removals", "memory_budget")
    names = [key for key in keys if config[key] != usual[key] and key not in study]
    if config["data"]["new_path"] and study.get("takes") != "new" and "unlabelled" not in study:
        names.append("data.new_path")
    if not split and study.get("takes") != "new":
        of_the_split = ("test_size", "test_path", "split", "stratify")
        names += [f"data.{key}" for key in of_the_split if config["data"][key]]
    text = f"study={study.get('name')} does not use {', '.join(names)}."
    return [Caution(Code.UNUSED_SETTING, text)] if names else []
