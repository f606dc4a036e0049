"""How few bits will do?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from randstab.adapters.convert import as_algorithm
from randstab.adapters.preprocessor import Preprocessor
from randstab.core.bound import Bound
from randstab.core.checks import as_list, check_choice
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.mapped import MappedModel
from randstab.core.rounding import plain
from randstab.learners.linear.quantized import QuantizedModel
from randstab.questions.answer import Answer, about_all
from randstab.questions.error_bounds import error_bounds
from randstab.questions.question import question, study
from randstab.questions.select import Choice, select
from randstab.reporting.result import Result
from randstab.selection.selection import grid


@dataclass(frozen=True, eq=False, repr=False)
class FewBits(Answer):
    choice: Choice
    model: QuantizedModel
    bound: Bound
    export: dict[str, Any]
    """All that is needed to predict without randstab."""

    def report(self) -> Result:
        """The report.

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
        >>> result = rs.quantized_study(rs.QuantizedLinear(), train, test, bits=[1, 4], nonzero=1.0)
        >>> result.findings["best"], result.bounds[0].kind, round(result.bounds[0].value, 1)
        ('nonzero=1, bits=1', 'guarantee', 0.3)
        """
        chosen = self.choice.report()
        why = f" ({self.bound.reasons[0]})" if self.bound.reasons else ""
        cost = {"bytes": self.model.bytes, "multiplications": self.model.multiplications}
        shown = ("candidate", "score", "chosen", "tied", "win_rate")
        return self._result(
            "quantized",
            (
                *self.choice.sentences(),
                f"The counting bound on its risk is {plain(self.bound.value, 3)}, with delta split "
                f"among the candidates: {self.bound.kind}{why}.",
                f"It has {np.count_nonzero(self.model.weights)} weights in {cost['bytes']} bytes, "
                f"and needs {cost['multiplications']} multiplications for a row, preprocessing "
                "aside.",
            ),
            metrics=chosen.metrics,
            tables={"candidates": replace(chosen.tables["candidates"], shown=shown)},
            charts={"scores": chosen.charts["scores"]},
            findings=chosen.findings | cost,
            bounds=(self.bound,),
            documents={"model": self.export},
            settings=chosen.settings,
        )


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


@question
def few_bits(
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
) -> FewBits:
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
    if isinstance(model, MappedModel):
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
    return FewBits(choice, model, bound, export, **about_all([choice]))


quantized_study = study(few_bits, "quantized_study")
