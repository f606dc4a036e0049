"""Which hyperparameters, or which learner? And how few bits will do?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import innermost
from randstab.adapters.preprocessor import Preprocessor
from randstab.adapters.transformed import TransformedModel
from randstab.core.checks import as_list, check_choice
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.result import Setting, Table
from randstab.core.rounding import plain
from randstab.guarantees.table import error_bounds
from randstab.learners.linear.quantized import QuantizedModel
from randstab.reporting.shown import Result
from randstab.selection.select import Choice, select
from randstab.selection.selection import grid
from randstab.studies.options import checked
from randstab.studies.sentences import figure, with_path


def selection_study(
    candidates: Mapping[Any, Any], train: Dataset, test: Dataset, **options: Any
) -> Result:
    """Runs `rs.select`, and gives it as a report.

    Parameters
    ----------
    candidates : dict
        Learners by name. `rs.grid` makes such a dict.
    train : Dataset
        The rows to choose by, and to fit the winner on.
    test : Dataset
        Other rows, for the winner's error. They play no part in choosing.
    **options
        `criterion`, `loss`, `margin`, `epsilon`, `loss_bound`, `most_stable`, `folds`,
        `holdout_size`, `resamples`, `bound`, `delta`, `removals`, `repeats`, `seed` and `n_jobs`,
        as in `rs.select`.

    Returns
    -------
    Result
        What `randstab study=selection` shows.

        - `findings`: `best`, the winner's key as text; and `tied`, how many are tied with the
          best score, the winner included.
        - `metrics`: the winner's `test_error`; and its `score`, which is optimistic.
        - `tables`: `candidates`, which is that of `rs.select`, the lowest score first.
        - `charts`: `scores`; and `front`, the scores against stability.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(200).split()
    >>> rs.selection_study(rs.grid(rs.SVM(), C=[0.01, 10]), train, test).findings
    {'best': 'C=10', 'tied': 1}
    """
    choice = select(candidates, train, test=test, **checked(options, select))
    return with_path(selection_result(choice), choice.path)


def choice_sentence(choice: Choice) -> str:
    how = f"by {choice.selection.criterion}"
    if choice.selection.most_stable:
        how = f"the most stable of those tied {how}"
    return f"Chosen from {len(choice.table)} candidates, {how}: {choice.best}."


def error_sentence(choice: Choice) -> str:
    return (
        f"Its error on the test rows, which played no part in choosing, is {figure(choice.error)}."
    )


def selection_result(choice: Choice) -> Result:
    table = (
        choice.table.reset_index()
        .astype({"candidate": str})
        .sort_values("score", kind="stable", ignore_index=True)
    )
    best = table[table["chosen"]].iloc[0]
    return Result(
        "selection",
        (
            choice_sentence(choice),
            f"{table['tied'].sum() - 1} others are statistically tied with the best score, and the "
            f"choice wins {best['win_rate']:.0%} of the resamples.",
            error_sentence(choice),
        ),
        {
            "test_error": choice.error,
            "score": Estimate(
                float(best["score"]), note="it did the choosing, and so is optimistic"
            ),
        },
        tables={
            "candidates": Table(
                "Candidates, best first",
                table,
                (
                    "candidate",
                    "score",
                    "chosen",
                    "tied",
                    "win_rate",
                    "hypothesis_stability",
                    "on_front",
                    "constant",
                ),
                15,
            )
        },
        charts={"scores": choice._chart(), "front": choice._chart(against_stability=True)},
        findings={"best": best["candidate"], "tied": int(table["tied"].sum())},
        settings=_settings(choice),
        warnings=choice.warnings,
    )


def _settings(choice: Choice) -> tuple[Setting, ...]:
    """Each candidate, with the hyperparameters in which they differ."""
    candidates = choice.selection.candidates
    given = {key: innermost(one).hyperparameters() for key, one in candidates.items()}
    figures = choice.table.filter(["score", "win_rate", "hypothesis_stability"]).astype(float)
    settings = []
    for key, (_, line) in zip(choice.table.index, figures.iterrows(), strict=True):
        values = {
            name: value if isinstance(value, bool | int | float | str) else str(value)
            for name, value in given[key].items()
            if name != "estimator"
            and any(str(one.get(name)) != str(value) for one in given.values())
        }
        tested = {"test_error": choice.error.value} if key == choice.best else {}
        own = line[np.isfinite(line)].to_dict() | tested
        settings.append(Setting({"candidate": str(key)} | values, own))
    return tuple(settings)


def choose_quantized(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    bits: Sequence[int],
    nonzero: Sequence[float],
    criterion: str,
    **options: Any,
) -> Choice:
    """Ties go to the cheaper model, which is listed first."""
    check_choice("criterion", criterion, ("counting", "local_rademacher"))
    candidates = grid(
        algorithm, nonzero=sorted(as_list("nonzero", nonzero)), bits=sorted(as_list("bits", bits))
    )
    criterion = "srm" if criterion == "counting" else criterion
    return select(
        candidates, train, test=test, criterion=criterion, bound="counting", removals=1, **options
    )


def quantized_study(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    bits: Sequence[int] = (1, 2, 4, 8),
    nonzero: Sequence[float] = (0.1, 0.25, 0.5, 1.0),
    criterion: str = "counting",
    delta: float = 0.05,
    independent: bool = True,
    seed: int = 0,
    n_jobs: int = 1,
) -> Result:
    """Chooses a few-bit model's bits and sparsity, and reports its error, bound and cost.

    Every pair of `bits` and `nonzero` is a candidate. Ties go to the one with fewer weights, and
    then fewer bits. The test rows play no part in choosing.

    Parameters
    ----------
    algorithm : learner
        An `rs.QuantizedLinear`, alone or in `rs.Preprocessed`.
    train : Dataset
        The rows to choose by, and to fit on. The target must be two classes.
    test : Dataset
        Other rows, for the winner's error.
    bits : list of int, default=(1, 2, 4, 8)
        The bits to try. A weight is an integer of at most `2^bits - 1` in size.
    nonzero : list of float or int, default=(0.1, 0.25, 0.5, 1.0)
        The limits to try on the weights that are not 0, as shares or counts.
    criterion : {"counting", "local_rademacher"}, default="counting"
        Choose by the counting bound, or by local Rademacher complexity; see `rs.select`.
    delta : float, default=0.05
        The chance, over the draw of the rows, that the bound fails. The candidates share it.
    independent : bool, default=True
        Whether the rows were drawn independently. If not, the bound is only an estimate.
    seed : int, default=0
        Decides r and whatever is sampled.
    n_jobs : int, default=1
        How many workers share the refits; -1 is one for each core. It changes no result.

    Returns
    -------
    Result
        What `randstab study=quantized` shows.

        - `findings`: `best` and `tied`, as in `rs.selection_study`; the winner's `bytes`; and
          its `multiplications` for a row, preprocessing aside.
        - `bounds`: the counting bound on its risk. Its `kind` says whether it is a guarantee.
        - `documents`: `model`, with the integer weights and the `rule` that predicts from them.
        - `metrics`: `test_error`; and `score`, which is optimistic.
        - `tables`, `charts`: `candidates`, and `scores`.

    Examples
    --------
    >>> train, test = rs.Synthetic("two_gaussians")(300).split()
    >>> result = rs.quantized_study(rs.QuantizedLinear(), train, test, bits=[1, 4], nonzero=[1.0])
    >>> result.findings["best"], result.bounds[0].kind, round(result.bounds[0].value, 1)
    ('nonzero=1, bits=1', 'guarantee', 0.3)
    """
    choice = choose_quantized(
        as_algorithm(algorithm),
        train,
        test,
        bits,
        nonzero,
        criterion,
        delta=delta,
        seed=seed,
        n_jobs=n_jobs,
    )
    model: Any = choice.model.model
    transform = None
    if isinstance(model, TransformedModel):
        model, transform = model.model, model.transform
    if not isinstance(model, QuantizedModel) or not isinstance(transform, Preprocessor | None):
        raise ParameterError(
            "This study needs rs.QuantizedLinear (algorithm=quantized), with no ensemble."
        )
    winner, share = choice.selection.candidates[choice.best], delta / len(choice.table)
    bound = replace(
        error_bounds(
            winner, train, test, methods=["counting"], delta=share, independent=independent
        )["counting"],
        delta=delta,
    )
    export = model.export() | ({} if transform is None else {"x": transform.recipe()})
    result = selection_result(choice)
    why = f" ({bound.reasons[0]})" if bound.reasons else ""
    result = replace(
        result,
        study="quantized",
        summary=(
            *result.summary,
            f"The counting bound on its risk is {plain(bound.value, 3)}, with delta split among "
            f"the candidates: {bound.kind}{why}.",
            f"It has {np.count_nonzero(model.weights)} weights in {model.bytes} bytes, and needs "
            f"{model.multiplications} multiplications for a row, preprocessing aside.",
        ),
        tables={
            "candidates": replace(
                result.tables["candidates"],
                shown=("candidate", "score", "chosen", "tied", "win_rate"),
            )
        },
        charts={"scores": result.charts["scores"]},
        findings=result.findings | {"bytes": model.bytes, "multiplications": model.multiplications},
        bounds=(bound,),
        documents={"model": export},
    )
    return with_path(result, choice.path)
