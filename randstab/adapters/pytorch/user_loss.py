"""A user's loss function, and the form in which it takes outputs and targets."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import vmap
from torch.nn import functional

from randstab.adapters.pytorch.meaning import PROBABILITIES, SCORES, OutputMeaning
from randstab.core.arrays import Array
from randstab.core.coding import Coding
from randstab.core.errors import ParameterError, describe

_LIKELIHOODS = (nn.CrossEntropyLoss, nn.NLLLoss, nn.BCEWithLogitsLoss, nn.BCELoss)
LIKELIHOOD_FUNCTIONS = (
    functional.cross_entropy,
    functional.nll_loss,
    functional.binary_cross_entropy_with_logits,
    functional.binary_cross_entropy,
)
_COLUMNS, _FLAT, _POSITIONS = "shaped like the outputs", "one number a row", "class positions"


def is_likelihood(loss: Any) -> bool:
    """Whether a network that is trained with it gives probabilities."""
    return loss == "log" or isinstance(loss, _LIKELIHOODS) or loss in LIKELIHOOD_FUNCTIONS


class _ReadsWeights(Exception):
    """No other form of targets would help."""


@dataclass(frozen=True, eq=False)
class UserLoss:
    """A loss function, with the form of targets that it was found to take."""

    function: Callable[[Tensor, Tensor], Any]
    coding: Coding
    meaning: OutputMeaning
    targets_are: str
    signed: bool = False
    """Whether classes are -1 and +1, as a hinge takes them, and not 0 and 1."""
    by_vmap: bool = True

    @classmethod
    def tried(
        cls, function: Any, coding: Coding, meaning: OutputMeaning, like: Tensor
    ) -> "UserLoss":
        """The first form of targets that the loss takes. `like` holds some of the module's outputs.

        A loss that broadcasts rows against rows runs too, but does not notice their order.
        """
        if isinstance(function, nn.Module):
            function = deepcopy(function).to(like)
        rows, width = like.shape[1] + 6, like.shape[1]
        rng = torch.Generator().manual_seed(0)
        outputs = (0.1 + 0.8 * torch.rand(rows, width, generator=rng)).to(like)
        targets = some_targets(coding, rows)
        faults = []
        signs = (False, True) if coding.binary and width == 1 else (False,)
        for signed, form in product(signs, _forms(coding, width)):
            user_loss = cls(function, coding, meaning, form, signed)
            try:
                with warnings.catch_warnings(action="ignore"):
                    first, second = (
                        user_loss._of(outputs, one) for one in (targets, np.sort(targets))
                    )
                    if first.isfinite() and not torch.isclose(first, second, rtol=1e-5, atol=0):
                        user_loss = user_loss._for_one_output(like) if width == 1 else user_loss
                        return replace(user_loss, by_vmap=user_loss._maps(like))
                faults.append("Its value does not depend on which target goes with which row")
            except _ReadsWeights as error:
                raise ParameterError(str(error)) from None
            except Exception as error:
                faults.append(describe(error).rstrip("."))
        raise ParameterError(
            f"The loss cannot be used with this module and target. {faults[0]}. It must take "
            f"outputs of shape (rows, {width}) and their targets, and return a tensor with one "
            "number, or one for each row."
        )

    def _for_one_output(self, like: Tensor) -> "UserLoss":
        """How it treats a row of the class 0 tells log-odds from a score or a probability."""
        if self.coding.classes is None or self.targets_are == _POSITIONS:
            return self
        if self.meaning.scale != SCORES:
            return self
        targets = np.array([1.0, -1.0])

        def with_second(value: float) -> float:
            return float(self._of(like.new_tensor([[0.5], [value]]), targets))

        low, zero, high = map(with_second, (-3, 0, 3))
        if self.signed or low == zero == high:
            return replace(self, signed=True)
        aims_at_zero = low > zero
        return replace(self, meaning=OutputMeaning(PROBABILITIES)) if aims_at_zero else self

    def _of(self, outputs: Tensor, targets: Array) -> Tensor:
        loss = self(outputs.clone().requires_grad_(), self.goals(targets, outputs))
        if not loss.requires_grad:
            raise ParameterError("It gives no gradient")
        if self(outputs.detach().clone(), self.goals(targets, outputs)).requires_grad:
            raise _ReadsWeights(
                "The loss reads trainable weights, of your module or its own, and a refit trains "
                "a copy. For a penalty, set alpha, or compute the loss in a LightningModule's "
                "training_step. Freeze any weights that are meant to stay."
            )
        return loss.detach()

    def goals(self, targets: Array, like: Tensor) -> Tensor:
        coding = self.coding
        if self.targets_are == _POSITIONS:
            return torch.tensor(coding.positions(targets), device=like.device)
        if coding.classes is not None and not self.signed:
            targets = coding.positions(targets)
        if like.shape[-1] > 1:
            return torch.tensor(np.eye(like.shape[-1])[targets]).to(like)
        return torch.tensor(targets[:, None] if self.targets_are == _COLUMNS else targets).to(like)

    def __call__(self, outputs: Tensor, goals: Tensor) -> Tensor:
        """One model's loss on one batch."""
        if self.targets_are == _POSITIONS and outputs.shape[1] == 1:  # it wants an output a class
            odds = replace(self.meaning, logits=True).raw(outputs, self.coding)
            outputs = functional.logsigmoid(torch.cat([-odds, odds], 1))
        loss, rows = self.function(outputs, goals), len(outputs)
        if not isinstance(loss, Tensor):
            raise ParameterError(f"It returns a {type(loss).__name__}")
        if loss.numel() != 1 and loss.shape not in ((rows,), (rows, 1), outputs.shape):
            raise ParameterError(f"For {rows} rows it returns the shape {tuple(loss.shape)}")
        return loss.mean()

    def stacked(
        self, outputs: Tensor, goals: Tensor, counts: Tensor, sizes: Sequence[int]
    ) -> Tensor:
        """Each model's loss on its first `counts` rows. `sizes` lists the counts above 0."""
        if len(outputs) == 1 or not self.by_vmap:
            each = zip(outputs.unbind(), goals, counts.tolist(), strict=True)
            return torch.stack(
                [self(own[:n], to[:n]) if n else own[:0].sum() for own, to, n in each]
            )
        losses = outputs.new_zeros(len(outputs))
        for size in sizes:
            # On another model's number of rows a loss may be NaN, which must reach no gradient.
            own = torch.where((counts == size)[:, None, None], outputs, outputs.detach())
            losses = torch.where(counts == size, vmap(self)(own[:, :size], goals[:, :size]), losses)
        return losses

    def _trial(self, like: Tensor) -> Tensor:
        goals = self.goals(some_targets(self.coding, 4), like)
        outputs = torch.linspace(0.2, 0.8, 4).to(like)[:, None].expand(2, 4, like.shape[1])
        return self.stacked(
            outputs, torch.stack([goals, goals]), torch.full((2,), 4).to(like.device), [4]
        )

    def _maps(self, like: Tensor) -> bool:
        try:
            self._trial(like)
        except Exception:  # vmap refuses in many ways
            return False
        return True

    def repeats(self, like: Tensor) -> bool:
        """Whether it neither draws nor keeps state, so that models may share it."""
        before = torch.get_rng_state()
        first, second = self._trial(like)
        return torch.equal(before, torch.get_rng_state()) and torch.allclose(
            first, second, 0, 0, True
        )


def _forms(coding: Coding, width: int) -> Iterator[str]:
    yield from (_POSITIONS, _COLUMNS) if width > 1 else (_COLUMNS, _FLAT)
    if width == 1 and coding.classes is not None:
        yield _POSITIONS


def some_targets(coding: Coding, rows: int) -> Array:
    """Out of order."""
    if coding.classes is None:
        return np.linspace(0.95, 0.05, rows)  # among the trial outputs, or L1 would not notice
    return -np.arange(rows) % coding.n_outputs if coding.multiclass else (-1.0) ** np.arange(rows)
